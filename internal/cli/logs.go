package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
)

type logsOptions struct {
	session
	// tail is negative for every line.
	tail                             int
	since, until                     time.Time
	grep                             *regexp.Regexp
	sources                          []string
	follow, timestamps, showID, json bool
}

func newLogsCommand(p Process) *cobra.Command {
	o := &logsOptions{session: session{Process: p}, tail: -1}
	cmd := &cobra.Command{Use: "logs [flags] NAME", Short: "Print what a sandbox's commands printed lately", Args: takes(1, 1)}
	moment := func(text string) (time.Time, error) { return msb.Moment(text, time.Now()) }
	f := cmd.Flags()
	f.BoolVarP(&o.follow, "follow", "f", false, "go on until the sandbox ends")
	f.Var(parsed(&o.tail, func(text string) (int, error) {
		if n, err := strconv.Atoi(text); err == nil && n >= 0 {
			return n, nil
		}
		return 0, errors.New("write a whole number")
	}), "tail", "start with only the last `N` lines")
	f.Var(parsed(&o.since, moment), "since", "start at this `TIME`: RFC 3339, or how long ago, as in 5m")
	f.Var(parsed(&o.until, moment), "until", "end at this `TIME`")
	f.Var(parsed(&o.grep, regexp.Compile), "grep", "print only lines that match this `REGEXP`")
	f.Var(repeated(func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			if err := oneOf(&text, "stdout", "stderr", "output", "system", "all").Set(text); err != nil {
				return err
			}
			o.sources = append(o.sources, text)
		}
		return nil
	}), "source", "a `LIST` of stdout, stderr, output (a terminal's), system or all (default: the first three)")
	f.BoolVar(&o.timestamps, "timestamps", false, "start each line with its time")
	f.BoolVar(&o.showID, "show-id", false, "start each line with its command's number")
	f.BoolVar(&o.json, "json", false, "print each line as a JSON object")
	f.Bool("no-color", false, "print no colours, as is always so")
	f.Var(eachValue{set: func(when string) error {
		if when != "auto" && when != "never" {
			return errors.New("logs are always plain text; use auto or never")
		}
		return nil
	}}, "color", "`never` or auto, likewise")
	refuse(f, refusal{"color-sessions", "logs are always plain text; --show-id tells commands apart"})
	return o.define(cmd, func(ctx context.Context, args []string) error { return failure(o.run(ctx, args[0])) })
}

func (o *logsOptions) run(ctx context.Context, name string) error {
	service, err := o.serviceOf(ctx, name)
	if err != nil {
		return err
	}
	box, err := service.Get(ctx, name) // Its name may pass to another meanwhile.
	if err != nil {
		return err
	}
	show := func(line api.Output) error {
		if !o.wants(line) {
			return nil
		}
		return o.print(line)
	}
	follow := o.follow && (o.until.IsZero() || o.until.After(time.Now()))
	if follow && !o.until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, o.until)
		defer cancel()
	}
	if o.tail < 0 {
		err = service.Output(ctx, box.ID, follow, show)
	} else {
		err = o.fromTail(ctx, service, box.ID, follow, show)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}

// fromTail reads the lines so far by themselves, since only their end tells where the tail begins.
func (o *logsOptions) fromTail(ctx context.Context, service *client.Client, id string, follow bool, show func(api.Output) error) error {
	var (
		lines []api.Output
		last  time.Time
		// atLast counts the lines that have that time.
		atLast int
	)
	err := service.Output(ctx, id, false, func(line api.Output) error {
		if line.Time.After(last) {
			last, atLast = line.Time, 1
		} else if line.Time.Equal(last) {
			atLast++
		}
		if o.wants(line) {
			lines = append(lines, line)
			lines = lines[max(0, len(lines)-o.tail):]
		}
		return nil
	})
	for _, line := range lines {
		err = cmp.Or(err, o.print(line))
	}
	if err != nil || !follow {
		return err
	}
	err = service.Output(ctx, id, true, func(line api.Output) error {
		if atLast == 0 || line.Time.After(last) {
			return show(line)
		} else if line.Time.Equal(last) {
			atLast--
		}
		return nil
	})
	if api.Is(err, api.NotFound) {
		return nil // The sandbox ended between the two calls.
	}
	return err
}

func (o *logsOptions) wants(line api.Output) bool {
	source := slices.Contains(o.sources, "all") || slices.Contains(o.sources, line.Source) || (o.sources == nil && line.Source != "system")
	return source && !line.Time.Before(o.since) && (o.until.IsZero() || line.Time.Before(o.until)) &&
		(o.grep == nil || o.grep.MatchString(plain.Text(line.Text)))
}

func (o *logsOptions) print(line api.Output) error {
	line.Text = strings.TrimSuffix(plain.Text(line.Text), "\n")
	if o.json {
		return json.NewEncoder(o.Stdout).Encode(line)
	}
	prefix := ""
	if o.timestamps {
		prefix = line.Time.UTC().Format("2006-01-02T15:04:05.000Z ")
	}
	if o.showID {
		prefix += fmt.Sprintf("[%d] ", line.Command)
	}
	_, err := fmt.Fprintln(o.Stdout, prefix+strings.ReplaceAll(line.Text, "\n", "\n"+prefix))
	return err
}
