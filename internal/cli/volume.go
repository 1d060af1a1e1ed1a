package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
	"cordon/internal/server"
)

// likeAHostPath matches what other tools would take for a folder to share.
var likeAHostPath = regexp.MustCompile(`^([.~]|[^:]*[/\\]|[A-Za-z]:(\\|/.*:/))`)

func addVolumeFlags(f *pflag.FlagSet, into *map[string]string) {
	mount := repeated(func(text string) error {
		name, path, _ := strings.Cut(text, ":")
		path, options, _ := strings.Cut(path, ":")
		switch {
		case likeAHostPath.MatchString(text):
			return errors.New("not supported: a sandbox shares no file with the host; name a volume, or use --copy or `cordon cp`")
		case name == "" || !strings.HasPrefix(path, "/"):
			return errors.New("write NAME:PATH, with an absolute path")
		case options != "" && options != "rw" && options != "ro":
			return errors.New("not supported: a volume takes no option but ro and rw")
		case (*into)[path] != "":
			return fmt.Errorf("%s has a volume already", path)
		case options == "ro":
			name += ":ro"
		}
		*into = plain.Merge(*into, map[string]string{path: name})
		return nil
	})
	f.VarP(mount, "volume", "v", "mount a volume, as `NAME:PATH`; only one sandbox may write to it, and others add :ro")
	f.Var(mount, "mount-named", "`NAME:PATH`, likewise")
}

func newVolumeCommand(p Process) *cobra.Command {
	return group("volume", "vol", "Keep files that outlive sandboxes",
		"  cordon volume create data --size 2G\n  cordon run -v data:/data -- touch /data/kept", newVolumeCreate(p), newVolumeList(p),
		newRemoveSaved(p, "volume", "Remove volumes that no sandbox has, with their files",
			func(c *client.Client) client.Collection[api.Volume] { return c.Volumes }))
}

func newVolumeCreate(p Process) *cobra.Command {
	s, req := &session{Process: p}, api.CreateVolume{}
	cmd := &cobra.Command{Use: "create [flags] NAME", Short: "Create an empty volume", Args: takes(1, 1)}
	cmd.Flags().Var(parsed(&req.SizeMiB, msb.MiB), "size", "hold at most this `SIZE` (default 1G)")
	cmd.Flags().BoolVarP(&s.quiet, "quiet", "q", false, "do not say what was done")
	return s.define(cmd, func(ctx context.Context, args []string) error {
		service, err := s.connect(ctx)
		req.Name = args[0]
		if err != nil {
			return failure(err)
		}
		made, err := service.CreateVolume(ctx, req)
		return failure(s.sayUnless(err, "created %s, which holds up to %s", made.Name, diskSize(made.SizeMiB<<20)))
	})
}

func newVolumeList(p Process) *cobra.Command {
	s, format, json := &session{Process: p}, "", false
	cmd := &cobra.Command{Use: "ls [flags]", Aliases: []string{"list"}, Short: "List volumes, and what they hold", Args: takes(0, 0)}
	f := cmd.Flags()
	f.BoolVarP(&s.quiet, "quiet", "q", false, "print only names")
	f.BoolVar(&json, "json", false, "print them as the REST API describes them")
	f.Var(oneOf(&format, "json"), "format", "`json`, likewise")
	return s.define(cmd, func(ctx context.Context, _ []string) error {
		all := []api.Volume{}
		service, err := s.keeper(ctx)
		if err == nil {
			all, err = service.Volumes.List(ctx)
		}
		if err != nil && !errors.Is(err, server.ErrNoService) {
			return failure(err)
		} else if json || format == "json" {
			return failure(s.printJSON(all))
		}
		rows := [][]string{{"NAME", "USED", "SIZE", "CREATED", "SANDBOXES"}}
		for _, v := range all {
			rows = append(rows, []string{v.Name, diskSize(v.UsedBytes), diskSize(v.SizeMiB << 20), v.CreatedAt.Local().Format(time.DateTime), strings.Join(v.Sandboxes, ",")})
			if s.quiet {
				fmt.Fprintln(s.Stdout, plain.Line(v.Name, 256))
			} else if v.Error != "" {
				s.warn("%s", v.Error)
			}
		}
		if s.quiet {
			return nil
		}
		return failure(s.printTable(rows))
	})
}
