package rest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestFiles(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{DiskMiB: 8})
	read := func(path string) string {
		body := sure(r.At(id, path).ReadFile(ctx))
		defer body.Close()
		return string(sure(io.ReadAll(body)))
	}
	write := func(path, content string) error {
		return errOf(r.At(id, path).WriteFile(ctx, strings.NewReader(content)))
	}

	noise := string(sure(io.ReadAll(io.LimitReader(rand.Reader, 1<<20+1))))
	for path, content := range map[string]string{"noise": noise, "d/empty": "", "d/a b+%2F&#?é\n": "\ufeffa\r\n\x00", "d/-$(x)'/f": "{", "/tmp/f": "x"} {
		testbed.Must(t, write(path, content))
		same(t, path, read(path), content)
		testbed.Contains(t, r.exec(id, api.Exec{Args: []string{"sha256sum", "--", path}}).Stdout, fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	}
	r.sh(id, "ln -s empty d/link; mkfifo d/pipe; chmod 750 d/empty")
	testbed.Must(t, write("d/link", "through"))
	var listing []string
	for _, e := range sure(r.At(id, "d").Dir(ctx)).Items {
		listing = append(listing, fmt.Sprint(e.Name, " ", e.Type, " ", e.UID, e.Target))
	}
	same(t, "the folder", listing, []string{"-$(x)' dir 1000", "a b+%2F&#?é\n file 1000", "empty file 1000", "link symlink 1000empty", "pipe other 1000"})
	kept := sure(r.At(id, "d/empty").Stat(ctx))
	same(t, "a replaced file", []any{kept.Path, kept.Mode, kept.Size}, []any{"/workspace/d/empty", "0750", int64(7)})

	refused(t, errOf(r.At(id, "missing").Dir(ctx)), api.NotFound, "missing")
	refused(t, errOf(r.At(id, "missing").ReadFile(ctx)), api.NotFound, "missing")
	refused(t, errOf(r.At(id, "noise").Dir(ctx)), api.Invalid, "path:")
	for _, path := range []string{"d", "d/pipe", "/dev/zero", "/proc/self/environ", "noise/below"} {
		refused(t, errOf(r.At(id, path).ReadFile(ctx)), api.Invalid, "path:")
		refused(t, write(path, "x"), api.Invalid, "path:")
	}
	refused(t, write("/usr/bin/new", "x"), api.Invalid, "read-only")

	archive := sure(r.At(id, "d").ReadArchive(ctx))
	defer archive.Close()
	testbed.Must(t, r.At(id, "copy").WriteArchive(ctx, archive))
	same(t, "a copied folder", r.sh(id, "rm d/pipe; diff -r --no-dereference d copy/d && stat -c '%a %U' copy/d/empty"), "750 user")
	refused(t, r.At(id, "copy").WriteArchive(ctx, bytes.NewReader(testbed.Layer(t, testbed.File("../out", 0o644, "")))), api.Invalid, "leads out")
	refused(t, r.At(id, "copy").WriteArchive(ctx, strings.NewReader(noise[:2000])), api.Invalid, "tar archive")

	if _, err := r.At(id, "noise").WriteFile(ctx, io.MultiReader(strings.NewReader(noise[1:]), iotest.ErrReader(io.ErrClosedPipe))); err == nil {
		t.Error("half an upload passed")
	}
	refused(t, write("noise", strings.Repeat(noise, 24)), api.DiskFull, "disk_mib")
	same(t, "after two failed writes", read("noise"), noise)
	eventually(t, "no part of them is left", func() bool { return r.sh(id, "echo $(ls -A)") == "copy d noise" })
	same(t, "a command that fills the disk", r.exec(id, api.Exec{Cmd: "cat /dev/zero >big"}).Limit, report.LimitDisk)
	r.sh(id, "rm big")
	testbed.Must(t, write("again", noise))
}
