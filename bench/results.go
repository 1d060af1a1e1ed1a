//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// row compares one quantity of two sides, or bounds that of one.
type row struct {
	name, title      string
	subject, against *side
	// quantity is the time, if it is empty.
	quantity string
	target   target
	// unlike says that the two sides run different tests.
	unlike bool
}

type status string

const (
	met      status = "met"
	missed   status = "missed"
	measured status = "measured"
	failed   status = "failed"
	notRun   status = "not run"
)

type results struct {
	Schema  int      `json:"schema"`
	Machine string   `json:"machine"`
	Rounds  int      `json:"rounds"`
	Rows    []result `json:"rows"`
}

type result struct {
	Name     string   `json:"name"`
	Title    string   `json:"title"`
	Quantity string   `json:"quantity"`
	Unit     string   `json:"unit"`
	Sides    []figure `json:"sides"`
	Ratio    *summary `json:"ratio"`
	Target   string   `json:"target"`
	Status   status   `json:"status"`
	Reason   string   `json:"reason,omitempty"`
}

// figure is all that one side measured.
type figure struct {
	Name   string             `json:"name"`
	Values map[string]summary `json:"values"`
}

func (s *side) figure() figure {
	f := figure{s.name, map[string]summary{}}
	for name, samples := range s.values {
		f.Values[name] = summarize(samples)
	}
	return f
}

func (r row) sides() []*side {
	if r.against == nil {
		return []*side{r.subject}
	}
	return []*side{r.subject, r.against}
}

// broken returns the first side that has failed, or nil.
func (r row) broken() *side {
	for _, s := range r.sides() {
		if s.err != nil {
			return s
		}
	}
	return nil
}

func unit(quantity string) string { return cmp.Or(units[quantity], "ms") }

func (r row) result() result {
	quantity := cmp.Or(r.quantity, elapsed)
	res := result{Name: r.name, Title: r.title, Quantity: quantity, Unit: unit(quantity), Status: failed}
	if r.target.relation != "" {
		suffix := "×"
		if r.against == nil {
			suffix = " " + res.Unit
		}
		res.Target = fmt.Sprintf("%s %g%s", r.target.relation, r.target.limit, suffix)
	}
	if s := r.broken(); s != nil {
		res.Reason = fmt.Sprintf("%s: %v", s.name, s.err)
		if s.peer {
			res.Status = notRun
		}
		if s != r.subject {
			res.Sides = []figure{r.subject.figure()}
		}
		return res
	}
	if r.against != nil && !r.unlike {
		if err := sameCounts(r.subject.tests, r.against.tests); err != nil {
			res.Reason = err.Error()
			return res
		}
	}
	for _, s := range r.sides() {
		res.Sides = append(res.Sides, s.figure())
	}
	judged := res.Sides[0].Values[quantity]
	if r.against != nil {
		judged = ratio(judged, res.Sides[1].Values[quantity])
		res.Ratio = &judged
	}
	switch {
	case res.Target == "":
		res.Status = measured
	case r.target.met(judged.Median):
		res.Status = met
	default:
		res.Status = missed
	}
	return res
}

// format gives the median, to three figures, and the range.
func (s summary) format(unit string) string {
	scale := 1.0
	if unit == " ms" && s.Median >= 1000 {
		scale, unit = 1000, " s"
	}
	places := int(min(2, max(0, 2-math.Floor(math.Log10(math.Abs(s.Median)/scale)))))
	return fmt.Sprintf("%.*f%s (%.*f–%.*f)", places, s.Median/scale, unit, places, s.Min/scale, places, s.Max/scale)
}

func (all results) print(w io.Writer, steps bool) {
	fmt.Fprintf(w, "%s. Median (least–most); rounds: %d.\n\n", all.Machine, all.Rounds)
	fmt.Fprintln(w, "| Row | Measure | Measured | Against | Ratio | Target | Result |\n|---|---|---|---|---|---|---|")
	for _, r := range all.Rows {
		cells := []string{"`" + r.Name + "`", r.Title, "", "", "", r.Target, string(r.Status)}
		for i, f := range r.Sides {
			cells[2+i] = f.Name + ": " + f.Values[r.Quantity].format(" "+r.Unit)
		}
		if r.Ratio != nil {
			cells[4] = r.Ratio.format("×")
		}
		if r.Reason != "" {
			cells[6] += ": " + strings.ReplaceAll(strings.Join(strings.Fields(r.Reason), " "), "|", `\|`)
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
	if !steps {
		return
	}
	fmt.Fprintln(w, "\n| Row | Side | Medians |\n|---|---|---|")
	for _, r := range all.Rows {
		for _, f := range r.Sides {
			var parts []string
			for _, name := range slices.Sorted(maps.Keys(f.Values)) {
				parts = append(parts, fmt.Sprintf("%s %.0f %s", name, f.Values[name].Median, unit(name)))
			}
			if len(parts) > 1 {
				fmt.Fprintf(w, "| `%s` | %s | %s |\n", r.Name, f.Name, strings.Join(parts, ", "))
			}
		}
	}
}

// machine names the hardware and each program that is there to be compared.
func (b *bench) machine() string {
	parts := []string{fmt.Sprintf("%d cores", runtime.NumCPU())}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); model != nil {
		parts[0] += " of " + string(model[1])
	}
	for _, ask := range [][]string{
		{"Linux ", "uname", "-r"}, {"", b.cordon, "version"}, {"Node.js ", "node", "-v"}, {"npm ", "npm", "-v"},
		{"", "go", "env", "GOVERSION"}, {"", "bwrap", "--version"}, {"", "podman", "--version"},
	} {
		if out, _, err := output(b.command(b.scratch, nil, ask[1:]...)); err == nil {
			line, _, _ := strings.Cut(out, "\n")
			parts = append(parts, ask[0]+line)
		}
	}
	return strings.Join(parts, ", ")
}
