package source

import (
	"bytes"
	"slices"
	"testing"
)

func TestMix(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	d.commit(t, "code", "old", "test/edited", "old", "test/deleted", "old", "test/shape", "a file")
	d.git(t, "switch", "-c", "pr")
	d.git(t, "rm", "-q", "test/deleted", "test/shape")
	d.commit(t, "code", "new", "test/edited", "new", "test/add\ted", "new", "test/shape/within", "a folder")
	r := fetch(t, Request{Target: string(d), Head: "pr"})

	changes := r.Head.ChangesSince(r.Base)
	if want := []Change{
		{Path: "code"}, {Path: "test/add\ted", Added: true}, {Path: "test/edited"}, {Path: "test/shape/within", Added: true},
		{Path: "test/deleted", Deleted: true}, {Path: "test/shape", Deleted: true},
	}; !slices.Equal(changes, want) {
		t.Fatalf("got %+v", changes)
	}
	for code, tests := range map[*Commit]*Commit{r.Base: r.Head, r.Head: r.Base} {
		mixed, err := r.Mix(t.Context(), code, tests, changes[1:])
		must(t, err)
		if got := mixed.ChangesSince(tests); !slices.Equal(got, changes[:1]) {
			t.Errorf("it differs from the commit of its tests in %+v", got)
		}
	}

	// A local repository can give any content the name of another's.
	var honest, forged bytes.Buffer
	forgery := r.Head.Copy()
	forgery.ID = r.Base.ID
	must(t, r.Base.Fingerprint(t.Context(), &honest))
	must(t, forgery.Fingerprint(t.Context(), &forged))
	if bytes.Equal(honest.Bytes(), forged.Bytes()) {
		t.Error("other files under the same ID have the same fingerprint")
	}
}
