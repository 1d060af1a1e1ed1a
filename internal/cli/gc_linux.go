package cli

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cordon/internal/host/store"
	"cordon/internal/plain"
)

func newGCCommand(p Process) *cobra.Command {
	var home string
	var bounds store.Bounds
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove what dead checks left behind, and bound the caches",
		Long: `Remove what dead checks left behind, and bound the caches.

The least recently used entries go first. Nothing that a running check uses is
removed, so it is safe at any time.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			sayIfLocalOnly(p, "gc")
			state, err := store.Open(home)
			if err != nil {
				return err
			}
			collection, err := state.Collect(bounds)
			printCollection(p, collection, bounds.DryRun)
			if err != nil {
				return &exit{exitFailed, fmt.Errorf("could not remove everything: %w", err)}
			}
			return nil
		},
	}
	f := cmd.Flags()
	limitFlag(f, &bounds.MaxBytes, plain.Size, "max-size", "10G", "0", "the `SIZE` that the caches may keep")
	limitFlag(f, &bounds.MaxAge, parseAge, "max-age", "30d", "0", "remove what has not been used for this `TIME`")
	f.BoolVar(&bounds.DryRun, "dry-run", false, "print what would be removed, and remove nothing")
	f.StringVar(&home, "home", "", homeUsage)
	return cmd
}

func printCollection(p Process, c store.Collection, dryRun bool) {
	removed, total := "removed", "Freed %s; the caches hold %s.\n"
	if dryRun {
		removed, total = "would remove", "Would free %s; the caches would hold %s.\n"
	}
	row := func(what string, e store.Entry) {
		fmt.Fprintf(p.Stdout, "%-12s %9s  %s\n", what, units.BytesSize(float64(e.Bytes)), plain.Line(e.Path, 4096))
	}
	var freed int64
	for _, e := range c.Removed {
		row(removed, e)
		freed += e.Bytes
	}
	for _, e := range c.InUse {
		row("in use", e)
	}
	fmt.Fprintf(p.Stdout, total, units.BytesSize(float64(freed)), units.BytesSize(float64(c.KeptBytes)))
}

var daysText = regexp.MustCompile(`^(\d+) ?(?:(d)(?:ays?)?|(w)(?:eeks?)?)$`)

func parseAge(text string) (time.Duration, error) {
	tidy := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if match := daysText.FindStringSubmatch(tidy); match != nil {
		unit := map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour}[match[2]+match[3]]
		count, _ := strconv.ParseInt(match[1], 10, 64) // Too many digits give the largest number.
		return min(time.Duration(count), math.MaxInt64/unit) * unit, nil
	}
	if age, err := time.ParseDuration(tidy); err == nil && age >= 0 {
		return age, nil
	}
	return 0, fmt.Errorf("%q is not a length of time; write it with its unit, as in 12h, 30d or 2w, or 0", text)
}
