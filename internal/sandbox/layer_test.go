package sandbox

import (
	"io"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/sandbox/layer"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

// frozen returns the settings of a sandbox that starts with what s has written.
func frozen(t *testing.T, s *Sandbox, skip ...string) Config {
	t.Helper()
	config := s.config
	made, err := layer.Make(config.Store, layer.Record{}, 1<<30, func(w io.Writer) error { return s.Export(t.Context(), w, wire.Export{Skip: skip}) })
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, made.Close()) })
	config.Layers = append([]string{made.Path}, config.Layers...)
	return config
}

func TestLayersGiveBackWhatWasWritten(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		const describe = `find . ~/own -type d -printf '%p %m %u\n' -o -printf '%p %y %m %u %s %l %T@\n' | sed 's/\.[0-9]*$//' | sort; find . -type f | sort | xargs cat | cksum`
		s := create(t, config)
		want(t, s, `mkdir -p a/b/c gone again/sub moved skipped && echo 1 | tee a/b/c/f a/g gone/f again/old again/sub/old moved/f ~/own >skipped/f &&
			seq 300000 >big && ln big twin && ln -s a/g link && chmod 700 a/g && touch empty`, "")
		second := create(t, frozen(t, s, "/workspace/skipped"))
		want(t, s, "rm -r skipped", "")
		_, files := run(t, s, "%s", describe)
		want(t, second, describe, files)

		want(t, second, `stat -c %h twin; rm -r gone again a/g link && mkdir -p again/sub link && touch again/sub/new && perl -e "rename 'moved', 'a/moved' or die" && echo 2 >>a/b/c/f`, "2")
		_, files = run(t, second, "%s", describe)
		third := create(t, frozen(t, second))
		want(t, third, describe, files)
		want(t, third, "cat gone/f again/old again/sub/old moved/f 2>&1 | grep -c 'No such file'", "4")
		if named, _ := filepath.Glob(filepath.Join(third.scratch.Path(), "disk", "*", "*")); len(named) > 0 {
			t.Errorf("the disk has a name on the host, and would outlive a crash: %v", named)
		}

		onImage := create(t, withImage(t, config, v1.Config{}))
		want(t, onImage, "echo kept >a", "")
		want(t, create(t, frozen(t, onImage)), "cat a /etc/hostname", "kept\ncordon")
	})
}

func TestTheDiskIsNotMemory(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		config.Limits.MemoryMiB, config.Limits.DiskMiB = 128, 400
		want(t, create(t, config), "head -c 300M /dev/zero >big && stat -c %s big", "314572800")
	})
}
