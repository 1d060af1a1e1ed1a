package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/report/render"
	"cordon/internal/server"
)

func newListCommand(p Process) *cobra.Command {
	var (
		s                      = &session{Process: p}
		labels                 []string
		format                 string
		running, stopped, json bool
	)
	cmd := &cobra.Command{Use: "ls [flags]", Aliases: []string{"list", "ps"}, Short: "List sandboxes", Args: takes(0, 0)}
	f := cmd.Flags()
	f.Var(labelFilter(&labels), "label", "list only those with this `KEY[=VALUE]`")
	f.BoolVar(&running, "running", false, "list only those that run")
	f.BoolVar(&stopped, "stopped", false, "list only those that are paused")
	f.BoolVarP(&s.quiet, "quiet", "q", false, "print only names")
	f.BoolVar(&json, "json", false, "print them as the REST API describes them")
	f.Var(oneOf(&format, "json"), "format", "`json`: print them as microsandbox does")
	return s.define(cmd, func(ctx context.Context, _ []string) error {
		all, err := s.list(ctx, labels)
		if err != nil {
			return failure(err)
		}
		all = slices.DeleteFunc(all, func(box api.Sandbox) bool { return running != stopped && running != (box.Status == api.Running) })
		switch {
		case json:
			return failure(s.printJSON(append([]api.Sandbox{}, all...)))
		case format == "json":
			rows := []map[string]any{}
			for _, box := range all {
				status := map[bool]string{true: "Running", false: "Paused"}[box.Status == api.Running]
				rows = append(rows, map[string]any{"name": nameOf(box), "status": status, "created_at": box.CreatedAt, "image": box.Template})
			}
			return failure(s.printJSON(rows))
		case s.quiet:
			for _, box := range all {
				fmt.Fprintln(s.Stdout, nameOf(box))
			}
			return nil
		}
		rows := [][]string{{"NAME", "STATUS", "IMAGE", "EGRESS", "CREATED", "SAVED", "LABELS"}}
		for _, box := range all {
			var labels []string
			for _, key := range slices.Sorted(maps.Keys(box.Labels)) {
				labels = append(labels, strings.TrimSuffix(key+"="+box.Labels[key], "="))
			}
			rows = append(rows, []string{
				nameOf(box), string(box.Status), box.Template, string(box.Egress.Mode), box.CreatedAt.Local().Format(time.DateTime),
				diskSize(box.SavedBytes), strings.Join(labels, ","),
			})
		}
		return failure(s.printTable(rows))
	})
}

// labelFilter refuses an empty key, which must not come to mean every sandbox.
func labelFilter(into *[]string) eachValue {
	return repeated(func(text string) error {
		*into = append(*into, text)
		if text == "" || text[0] == '=' {
			return errors.New("write KEY or KEY=VALUE")
		}
		return nil
	})
}

func (s *session) list(ctx context.Context, labels []string) ([]api.Sandbox, error) {
	service, err := s.keeper(ctx)
	if errors.Is(err, server.ErrNoService) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return service.List(ctx, "", labels...)
}

// printJSON passes the text through plain, since JSON leaves some controls as they are.
func (s *session) printJSON(value any) error {
	return render.JSON(plain.NewWriter(s.Stdout), value)
}

func (s *session) printTable(rows [][]string) error {
	table := tabwriter.NewWriter(s.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = plain.Line(cell, 256)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
