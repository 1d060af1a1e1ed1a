package settings

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/report"
)

func set(name, value string) (s Settings, err error) {
	err = Keys[slices.IndexFunc(Keys, func(k Key) bool { return k.Name == name })].Set(&s, value)
	return s, err
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		key               string
		want              Settings
		accepted, refused []string
	}{
		{"test", Settings{Test: new("make")}, []string{"make", " make\n"}, []string{"ma\x00ke"}},
		{"workdir", Settings{Workdir: "a/b"}, []string{"a/b", "./a/b/", `a\b`, "a/c/../b"}, []string{"/a", "..", "a/../../b"}},
		{"env", Settings{Env: map[string]string{"A_1": "b=c"}}, []string{"A_1=b=c"}, []string{"A", "=b", "1A=b", "A B=c", "A=\x00"}},
		{"allow", Settings{Allow: []string{"a.test"}}, []string{" a.test "}, []string{"", "a.test,b.test", "a.test b.test", "https://a.test", "a.test:0"}},
		{"allow_build", Settings{AllowBuild: []string{"@npm"}}, []string{"@npm"}, []string{"@npm @go", "a.test/path"}},
		{"trust_packages", Settings{TrustPackages: []string{"@a/*"}}, []string{"@a/*"}, []string{"a, b", "a\u00a0b"}},
		{"cpus", Settings{CPUs: 2}, []string{"2", " 2", "02"}, []string{"0", "-1", "1.5", "two", "1025"}},
		{"processes", Settings{Processes: 16}, []string{"16"}, []string{"15", "65537", "2,048"}},
		{"memory", Settings{MemoryMiB: 1024}, []string{"1G", "1g", "1 GB", "1  GiB", "1\u00a0GB", "1024M", "1.0G"}, []string{"1024", "63M", "1,5G", "1 0G", "-1G", "17T", "1e30G", "NaN G", ""}},
		{"disk", Settings{DiskMiB: 8}, []string{"8M"}, []string{"7M"}},
		{"output", Settings{OutputMiB: 1}, []string{"1M", "1024k"}, []string{"1023k"}},
		{
			"timeout", Settings{Timeout: Duration(90 * time.Minute)},
			[]string{"90m", "90 min", "90\u00a0Mins", "90 minutes", "1h30m", "1 hour 30 min", "1.5 hrs", "5400 seconds"},
			[]string{"90", "0s", "-1m", "1 30m", "1:30", "1,5h", "1 month", ""},
		},
	} {
		for _, value := range c.accepted {
			if got, err := set(c.key, value); err != nil || !cmp.Equal(got, c.want) {
				t.Errorf("%s %q: got %+v, %v", c.key, value, got, err)
			}
		}
		for _, value := range c.refused {
			if got, err := set(c.key, value); err == nil {
				t.Errorf("%s %q was taken for %+v", c.key, value, got)
			}
		}
	}
}

func TestABadVariableIsNotQuoted(t *testing.T) {
	if _, err := set("env", "A B=hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestOverride(t *testing.T) {
	if diff := cmp.Diff(everything, Defaults().Override(everything).Override(Settings{})); diff != "" {
		t.Errorf("a choice was lost:\n%s", diff)
	}
	file := Settings{Test: new("a"), CPUs: 1, Allow: []string{"a"}, Env: map[string]string{"A": "1", "B": "1"}}
	flags := Settings{Test: new(""), CPUs: 2, Allow: []string{"b"}, Env: map[string]string{"B": "2"}}
	want := Settings{Test: new(""), CPUs: 2, Allow: []string{"a", "b"}, Env: map[string]string{"A": "1", "B": "2"}}
	if diff := cmp.Diff(want, file.Override(flags)); diff != "" || file.Env["B"] != "1" {
		t.Errorf("the file's variables are now %v\n%s", file.Env, diff)
	}
}

func TestDefaultLimits(t *testing.T) {
	want := report.Limits{CPUs: min(4, runtime.NumCPU()), MemoryMiB: 4096, DiskMiB: 10240, Processes: 2048, TimeoutS: 900, OutputMiB: 256}
	if diff := cmp.Diff(want, Defaults().Limits()); diff != "" {
		t.Error(diff)
	}
}

func TestTrusts(t *testing.T) {
	s := Settings{TrustPackages: []string{"one", "@corp/*"}}
	for name, want := range map[string]bool{"one": true, "one-more": false, "One": false, "@x/one": false, "@corp/a": true, "@corporate/a": false} {
		if s.Trusts(name) != want {
			t.Errorf("Trusts(%q) is not %v", name, want)
		}
	}
}
