package compare

import (
	"cmp"
	"slices"

	"cordon/internal/report"
)

// Join puts the comparisons of named jobs together. sum is nil before the first.
func Join(sum *report.Compare, job string, one *report.Compare) *report.Compare {
	first := sum == nil
	if first {
		sum = report.NewCompare(report.NotNeeded, "")
		sum.BaseReused = true
	}
	sum.Base, sum.BaseReused = cmp.Or(sum.Base, one.Base), sum.BaseReused && one.BaseReused
	sum.Destinations = append(sum.Destinations, one.Destinations...)
	for i, list := range one.Lists() {
		to := sum.Lists()[i].Names
		for _, name := range *list.Names {
			*to = append(*to, job+": "+name)
		}
	}
	for i, p := range one.Parts() {
		to, from := sum.Parts()[i], *p
		if from.Reason != "" {
			from.Reason = "job " + job + ": " + from.Reason
		}
		mixed := !first && (to.State == report.Unavailable) != (from.State == report.Unavailable)
		if first || slices.Index(worsening, from.State) > slices.Index(worsening, to.State) {
			*to = from
		}
		if mixed {
			to.State = report.CouldNotTell
		}
	}
	return sum
}

var worsening = []report.CompareState{report.NotNeeded, report.Told, report.CouldNotTell, report.Unavailable}

// Finish sums the parts' states up, and counts and bounds the lists.
func Finish(c *report.Compare) {
	c.State, c.Reason = report.Told, ""
	for _, p := range slices.Backward(c.Parts()) {
		if p.State == report.CouldNotTell || p.State == report.Unavailable {
			c.State, c.Reason = p.State, p.Reason
		}
	}
	c.NewDestinations = []string{}
	for _, d := range c.Destinations {
		c.NewDestinations = append(c.NewDestinations, d.Host)
	}
	slices.Sort(c.NewDestinations)
	c.NewDestinations = slices.Compact(c.NewDestinations)
	c.Destinations = c.Destinations[:min(len(c.Destinations), report.MaxCompared)]
	for _, list := range c.Lists() {
		// Runners that work in parallel print in no fixed order.
		slices.Sort(*list.Names)
		*list.Count = len(*list.Names)
		*list.Names = append([]string{}, (*list.Names)[:min(*list.Count, report.MaxCompared)]...)
	}
}
