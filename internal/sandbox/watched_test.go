package sandbox

import (
	"archive/tar"
	"errors"
	"io"
	"slices"
	"testing"

	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

func TestReadsAreSeenByAnyName(t *testing.T) {
	t.Parallel()
	state, err := store.Open(t.TempDir())
	testbed.Must(t, err)
	base, err := image.Base()
	testbed.Must(t, err)
	const key, absent = "/home/user/key", "/home/user/absent"
	s := create(t, Config{
		Engine: gvisor.Engine{Programs: testbed.Programs(t)}, Store: state, Image: base, Network: hostnet.System{},
		Limits: report.Limits{CPUs: 1, MemoryMiB: 512, DiskMiB: 32, Processes: 64}, Watched: []string{key, absent},
	})
	testbed.Must(t, s.Plant(t.Context(), base.Home, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		_ = archive.WriteHeader(&tar.Header{Name: "key", Mode: 0o600, Size: 6})
		_, err := io.WriteString(archive, "secret")
		return errors.Join(err, archive.Close())
	}))
	_, err = s.Search(t.Context(), wire.NewNeedle("the agent reads every file for this", 4))
	testbed.Must(t, err)
	if reads, observed := s.DrainReads(); !observed || reads.List != nil || !slices.Equal(reads.Unwatched, []string{absent}) {
		t.Fatalf("before any command: %+v, %t", reads, observed)
	}

	for _, c := range []struct{ line, process, pkg string }{
		{line: `ls -laR ~ && stat ~/key && echo more >>~/key && echo own >own && cat own /etc/passwd`},
		{line: `cat ~/key ~/key`, process: "cat /home/user/key /home/user/key"},
		{line: `cd ~ && head ../user/./key`, process: "head ../user/./key"},
		{line: `ln -s ~/key soft && cp soft copy`, process: "cp soft copy"},
		{line: `ln ~/key hard && wc hard`, process: "wc hard"},
		{line: `mv ~/key moved && tail moved && mv moved ~/key`, process: "tail moved"},
		{line: `tar -cf /tmp/all -C /home user`, process: "tar -cf /tmp/all -C /home user"},
		{line: `exec 3>>~/key; cat /proc/self/fd/3`, process: "cat /proc/self/fd/3"},
		// It renames itself, and then calls openat2.
		{line: `echo '$0 = "x"; ($p, $how) = ("hard", "\0" x 24); syscall(437, -100, $p, $how, 24) > 0 or die' | perl`, process: "perl"},
		{line: `npm_package_name=local sh -c 'env -i cat hard'`, process: "cat hard", pkg: "local"},
		// Neither another name nor an orphan gets a dependency off.
		{
			line:    `mkdir -p node_modules/@a/b && cd node_modules/@a/b && npm_package_name=x sh -c '(cd /workspace; npm_package_name=y setsid cat hard &) | wc'`,
			process: "cat hard", pkg: "@a/b",
		},
	} {
		exit, output := run(t, s, "%s", c.line)
		var want []engine.Read
		if c.process != "" {
			want = []engine.Read{{Path: key, Process: c.process, Package: c.pkg}}
		}
		if reads, _ := s.DrainReads(); exit.Code != 0 || !slices.Equal(reads.List, want) || reads.Dropped != 0 {
			t.Errorf("%s: exit code %d, %+v\n%s", c.line, exit.Code, reads, output)
		}
	}

	// Each character of the argument takes six in the log.
	run(t, s, "%s", `perl -e 'for (1..200) { fork or open(F, "hard"), exit; wait }' "$(printf '<%.0s' $(seq 300))"`)
	if reads, _ := s.DrainReads(); reads.Dropped == 0 || len(reads.List)+reads.Dropped != 200 {
		t.Errorf("of 200 reads, %d are listed and %d dropped", len(reads.List), reads.Dropped)
	}
	run(t, s, `echo own >~/key && cat ~/key`)
	testbed.Must(t, s.Delete())
	if reads, _ := s.DrainReads(); len(reads.List)+reads.Dropped != 0 {
		t.Errorf("a file in the decoy's place gave %+v", reads)
	}
}
