package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/archive"
	"cordon/internal/plain"
)

func newCopyCommand(p Process) *cobra.Command {
	s := &session{Process: p}
	cmd := &cobra.Command{
		Use:     "cp [flags] SOURCE DESTINATION",
		Aliases: []string{"copy"},
		Short:   "Copy a file or folder into, out of or between sandboxes",
		Long: `Copy a file or folder into, out of or between sandboxes.

Either side, or both, is NAME:/absolute/path. Write ./a:b for a local name with a
colon. If DESTINATION is a folder, SOURCE goes into it; SOURCE/. copies only a
folder's contents.`,
		Example: "  cordon cp src box:/workspace\n  cordon cp box:/workspace/coverage .",
		Args:    takes(2, 2),
	}
	cmd.Flags().BoolVarP(&s.quiet, "quiet", "q", false, "do not name what is left out")
	return s.define(cmd, func(ctx context.Context, args []string) error {
		from, badSource := parsePlace(args[0])
		to, badDestination := parsePlace(args[1])
		if err := errors.Join(badSource, badDestination); err != nil {
			return err
		} else if from.sandbox+to.sandbox == "" && filepath.VolumeName(args[0])+filepath.VolumeName(args[1]) != "" {
			return errors.New("neither side is in a sandbox, since one letter names a drive; write one as NAME:/absolute/path, or use the sandbox's ID")
		} else if from.sandbox+to.sandbox == "" {
			return errors.New("neither side is in a sandbox; write one as NAME:/absolute/path")
		}
		service, err := s.serviceOf(ctx, cmp.Or(from.sandbox, to.sandbox))
		if err == nil {
			err = s.copy(ctx, service, from, to)
		}
		return failure(err)
	})
}

// place is a path in a sandbox, or on this machine if sandbox is empty.
type place struct{ sandbox, path string }

var inSandbox = regexp.MustCompile(`(?s)^([A-Za-z0-9][\w.-]*):(.*)$`)

func parsePlace(text string) (place, error) {
	match := inSandbox.FindStringSubmatch(text)
	if match == nil || filepath.VolumeName(text) != "" {
		return place{path: filepath.ToSlash(text)}, nil
	} else if !path.IsAbs(match[2]) {
		return place{}, fmt.Errorf("%q: a path in a sandbox must be absolute; for a local file, write ./%[1]s", text)
	}
	return place{match[1], match[2]}, nil
}

// kind returns the type of what a place leads to, or an error that is api.NotFound.
func (p place) kind(ctx context.Context, service *client.Client) (fs.FileMode, error) {
	if p.sandbox != "" {
		entry, err := service.At(p.sandbox, p.path).Stat(ctx)
		return map[string]fs.FileMode{"dir": fs.ModeDir, "other": fs.ModeIrregular}[entry.Type], err
	}
	info, err := os.Stat(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, api.Errorf(api.NotFound, "%s does not exist", p.path)
	} else if err != nil {
		return 0, err
	}
	return info.Mode().Type(), nil
}

// landing applies cp's rule: it returns the folder that gets the copy, and the
// copy's name. The name is "." for a folder's contents alone.
func landing(from, to string, folder, toExists, toFolder bool) (dir, name string, err error) {
	switch {
	case toFolder:
		// The name is the user's own, whatever the sandbox calls it.
		name = path.Base(from)
		if name == ".." || name == "/" {
			name = "."
		}
		return to, name, nil
	case toExists && folder:
		return "", "", fmt.Errorf("cannot copy a folder over the file %s", to)
	case !folder && (strings.HasSuffix(to, "/") || path.Base(to) == "."):
		return "", "", fmt.Errorf("there is no folder %s", to)
	}
	return path.Dir(path.Clean(to)), path.Base(path.Clean(to)), nil
}

func (s *session) copy(ctx context.Context, service *client.Client, from, to place) error {
	source, err := from.kind(ctx, service)
	if err != nil {
		return err
	}
	destination, err := to.kind(ctx, service)
	if err != nil && !api.Is(err, api.NotFound) {
		return err
	}
	dir, name, err := landing(from.path, to.path, source.IsDir(), err == nil, destination.IsDir())
	if err != nil {
		return err
	}
	if from.sandbox == "" {
		return upload(ctx, service, to.sandbox, dir, func(w io.Writer) error { return archive.Pack(w, from.path, name, s.skipped) })
	}
	if from.sandbox == to.sandbox && plain.Within(path.Join(dir, name), path.Clean(from.path)) {
		return fmt.Errorf("cannot copy %s into itself", from.path)
	}
	stream, err := service.At(from.sandbox, from.path).ReadArchive(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	switch {
	case to.sandbox != "":
		return upload(ctx, service, to.sandbox, dir, func(w io.Writer) error { return archive.Repack(w, stream, name, s.skipped) })
	case to.path == "/dev/stdout":
		stdout, flush := guarded(s.Stdout)
		return errors.Join(archive.Content(stdout, stream), flush())
	case destination.IsDir() || destination.IsRegular():
		return archive.Unpack(stream, dir, name, s.skipped)
	}
	// A device or a pipe is written to, and not replaced.
	f, err := os.OpenFile(to.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	device, flush := guarded(f)
	return errors.Join(archive.Content(device, stream), flush(), f.Close())
}

func (s *session) skipped(name, why string) { s.say("left out %s: %s", name, why) }

// upload extracts the tar stream that pack writes into a folder of a sandbox.
func upload(ctx context.Context, service *client.Client, id, dir string, pack func(io.Writer) error) error {
	r, w := io.Pipe()
	defer r.Close()
	packed := make(chan error, 1)
	go func() {
		// An archive is many small writes, and each would be a packet of its own.
		buffer := bufio.NewWriterSize(w, 256<<10)
		err := pack(buffer)
		if err == nil {
			err = buffer.Flush()
		}
		packed <- err
		_ = w.CloseWithError(err)
	}()
	err := service.At(id, dir).WriteArchive(ctx, r)
	select {
	case cause := <-packed:
		return cmp.Or(cause, err)
	default:
		return err
	}
}
