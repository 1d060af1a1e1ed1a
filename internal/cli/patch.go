package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/archive"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
)

// patch changes a new sandbox's files before any command of the user's runs.
type patch struct {
	flag  string
	apply change
}

type change func(ctx context.Context, service *client.Client, id string) error

// scriptFolder is on the PATH of nearly every image.
const scriptFolder = "/usr/local/bin"

func (o *createOptions) addPatchFlags(f *pflag.FlagSet) {
	add := func(flag, usage string, parse func(string) (change, error)) {
		f.Var(repeated(func(text string) error {
			apply, err := parse(text)
			o.patches = append(o.patches, patch{flag, apply})
			return err
		}), flag, usage)
	}
	add("copy", "copy a file or folder in, as `SOURCE:PATH`", o.copyPatch(""))
	add("copy-file", "likewise, where `SOURCE:PATH` must be a file", o.copyPatch("file"))
	add("copy-dir", "likewise, where `SOURCE:PATH` must be a folder", o.copyPatch("folder"))
	add("mkdir", "make the folder `PATH` in the sandbox", func(dir string) (change, error) {
		return func(ctx context.Context, service *client.Client, id string) error {
			return service.At(id, dir).WriteArchive(ctx, bytes.NewReader(make([]byte, 1024))) // An empty archive.
		}, checkGuestPath(dir)
	})
	add("rm", "remove `PATH` from the sandbox", func(file string) (change, error) {
		return func(ctx context.Context, service *client.Client, id string) error {
			result, err := service.Exec(ctx, id, api.Exec{Args: []string{"rm", "-rf", "--", file}, User: "0:0", Cwd: "/"})
			if err == nil && result.ExitCode != 0 {
				err = fmt.Errorf("could not remove %s: %s", file, result.Stderr)
			}
			return err
		}, checkGuestPath(file)
	})
	add("script", "put a shell script on PATH, as `NAME=BODY`; \\n ends a line", scriptPatch("=", func(body string) ([]byte, error) {
		return []byte(msb.Script(body, cmp.Or(o.shell, "/bin/sh"))), nil
	}))
	add("script-raw", "likewise, with exactly the text of `NAME=BODY`", scriptPatch("=", func(body string) ([]byte, error) { return []byte(body), nil }))
	add("script-path", "likewise, from a file, as `NAME:FILE`", scriptPatch(":", readScript))
}

// readScript undoes what an editor on Windows adds, with which Linux would not find the interpreter.
func readScript(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if text := plain.Decode(content); bytes.HasPrefix(text, []byte("#!")) {
		if first, _, _ := bytes.Cut(text, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) || !bytes.HasPrefix(content, []byte("#!")) {
			content = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		}
	}
	return content, err
}

func checkGuestPath(file string) error {
	if !path.IsAbs(file) {
		return errors.New("it takes an absolute path in the sandbox")
	}
	return nil
}

func (o *createOptions) copyPatch(kind string) func(string) (change, error) {
	return func(text string) (change, error) {
		colon := strings.LastIndex(text, ":/")
		if colon < 1 {
			return nil, errors.New("write SOURCE:PATH, with an absolute path in the sandbox")
		}
		source, to := text[:colon], text[colon+1:]
		info, err := os.Stat(source)
		if err != nil {
			return nil, err
		} else if kind != "" && info.IsDir() != (kind == "folder") {
			return nil, fmt.Errorf("%s is not a %s", source, kind)
		}
		dir, name := path.Split(to)
		if info.IsDir() {
			dir, name = to, "."
		} else if name == "" {
			name = info.Name()
		}
		return func(ctx context.Context, service *client.Client, id string) error {
			return upload(ctx, service, id, dir, func(w io.Writer) error { return archive.Pack(w, source, name, o.skipped) })
		}, nil
	}
}

func scriptPatch(separator string, content func(string) ([]byte, error)) func(string) (change, error) {
	return func(text string) (change, error) {
		name, rest, found := strings.Cut(text, separator)
		if !found || strings.Trim(name, ".") == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("it must start with a file's name and %q", separator)
		}
		return func(ctx context.Context, service *client.Client, id string) error {
			program, err := content(rest) // Only now is --shell known.
			if err != nil {
				return err
			}
			return upload(ctx, service, id, scriptFolder, func(w io.Writer) error { return archive.Program(w, name, program) })
		}, nil
	}
}
