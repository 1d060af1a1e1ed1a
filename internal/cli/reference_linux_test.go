package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/settings"
	"cordon/internal/testbed"
)

var update = flag.Bool("update", false, "write docs/flags.md from the declarations")

const referenceIntro = `<!-- Generated: go test ./internal/cli -run TestFlagsDocument -update -->
# Flags, variables and keys

Every flag is also a variable: '--no-audit' is 'CORDON_NO_AUDIT', and '--github-token' is 'GITHUB_TOKEN'. Give secrets
as variables, which other users cannot see. A flag wins over its variable, and both over 'cordon.yaml'. Repeat a flag
marked … for more values; its variable takes one on each line.

The variables of a command marked † start with its name, as in 'CORDON_RUN_MEMORY' or 'CORDON_VOLUME_CREATE_SIZE',
except for 'CORDON_URL', 'CORDON_API_KEY' and 'CORDON_HOME'.

## Commands

|Command|Purpose|
|-|-|
`

const keysIntro = `
## Keys of cordon.yaml

Each is also a flag of 'check', with dashes for underscores, and a field of the API. Those marked ‡ hold for the whole
check, so no job can have its own. Only the file has ['jobs' and 'services'](configure.md).

|Key|Meaning|
|-|-|
`

func row(first, second string) string {
	return "|" + first + "|" + strings.NewReplacer("|", `\|`, "*", `\*`, `\`, `\\`).Replace(second) + "|\n"
}

func flagRow(f *pflag.Flag, name string) string {
	arg, usage := pflag.UnquoteUsage(f)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + "`,`" + name
	}
	if f.NoOptDefVal == "" {
		name += " " + arg
	}
	name = "`" + name + "`"
	if repeatable(f) {
		name += "…"
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return row(name, strings.TrimSuffix(usage, "; prefer the variable"))
}

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if sub.HasSubCommands() {
			all = append(all, leaves(sub)...)
		} else if !sub.Hidden {
			all = append(all, sub)
		}
	}
	return all
}

func reference() string {
	var commands, keys, flags strings.Builder
	var rows, daggered []string
	users := map[string][]string{}
	all := leaves(newRoot(Process{}))
	// check comes first, and the others that have no variables of their own follow it.
	slices.SortStableFunc(all, func(a, b *cobra.Command) int {
		return strings.Compare(a.Annotations[ownVariables], b.Annotations[ownVariables])
	})
	for _, cmd := range all {
		name, mark := strings.TrimPrefix(cmd.CommandPath(), "cordon "), ""
		if cmd.Annotations[ownVariables] != "" {
			daggered, mark = append(daggered, name), "†"
		}
		commands.WriteString(row("`"+strings.Replace(strings.ReplaceAll(name+strings.TrimPrefix(cmd.Use, cmd.Name()), "|", `\|`), " [flags]", "", 1)+"`"+mark, cmd.Short))
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			i := slices.IndexFunc(settings.Keys, func(key settings.Key) bool { return key.Name == strings.ReplaceAll(f.Name, "-", "_") })
			switch text := flagRow(f, "--"+f.Name); {
			case f.Hidden:
			case f.Name == "json" || f.Name == "quiet":
				users[f.Name] = append(users[f.Name], name)
			case name == "check" && i >= 0:
				text = flagRow(f, settings.Keys[i].Name+":")
				if settings.Keys[i].WholeCheck {
					text = "|" + strings.Replace(text[1:], "|", "‡|", 1)
				}
				keys.WriteString(text)
			case users[text] == nil:
				rows = append(rows, text)
				fallthrough
			default:
				users[text] = append(users[text], name)
			}
		})
	}
	// Flags that the same commands share make one table, unless they are few.
	var headings []string
	tables := map[string]string{}
	for _, text := range rows {
		names := users[text]
		if others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(daggered, name) }); len(names)-len(others) == len(daggered) {
			names = slices.Concat(others, []string{"every command marked †"})
		}
		heading := strings.Join(names, ", ")
		if tables[heading] == "" {
			headings = append(headings, heading)
		}
		tables[heading] += text
	}
	few := "\n### Others\n\n|Commands|Flag|Meaning|\n|-|-|-|\n" +
		"|" + strings.Join(users["json"], ", ") + row("`--json`", "print JSON") +
		"|" + strings.Join(users["quiet"], ", ") + row("`-q`,`--quiet`", "print less; a list has only names")
	for _, heading := range headings {
		if strings.Count(tables[heading], "\n") > 2 {
			fmt.Fprintf(&flags, "\n### %s\n\n|Flag|Meaning|\n|-|-|\n%s", heading, tables[heading])
			continue
		}
		for line := range strings.Lines(tables[heading]) {
			few += "|" + heading + line
		}
	}
	code := strings.NewReplacer("'", "`")
	return code.Replace(referenceIntro) + commands.String() + code.Replace(keysIntro) + keys.String() + "\n## Flags\n" + flags.String() + few
}

func TestFlagsDocument(t *testing.T) {
	path, want := filepath.Join(testbed.Root(t), "docs/flags.md"), reference()
	if *update {
		testbed.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	testbed.Must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("docs/flags.md is stale; run `go test ./internal/cli -run TestFlagsDocument -update`:\n%s", diff)
	}
}
