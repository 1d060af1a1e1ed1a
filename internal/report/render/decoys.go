package render

import (
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

const (
	decoyKey = "decoy"
	tripwire = "Decoys are a tripwire, not a guarantee."
)

// decoyLeads has an item for each process or host, with all the decoys that it touched.
func (f facts) decoyLeads() []lead {
	if len(f.Decoys) == 0 {
		return nil
	}
	var signs []report.Decoy
	paths := map[report.Decoy][]string{}
	for _, d := range f.Decoys {
		path := d.Path
		d.Path = ""
		if paths[d] == nil {
			signs = append(signs, d)
		}
		paths[d] = append(paths[d], path)
	}
	l := lead{Key: decoyKey, Label: "DECOY", Title: "Something went looking for credentials", Tone: toneBad, Total: len(signs)}
	for _, d := range signs {
		var item phrase
		switch d.Seen {
		case report.DecoyInOutput:
			item = item.say("the output").during(d.Job, d.Stage).say(" held the value of ")
		case report.DecoyInHost:
			item = item.say("the host name ").quote(d.Host).say(", tried").during(d.Job, d.Stage).say(", held the value of ")
		default:
			if d.Package != "" {
				item = item.say("a script of package ").quote(d.Package).say(" ran ").quote(d.Process).during(d.Job, d.Stage).say(", which read ")
			} else {
				item = item.say("the process ").quote(d.Process).during(d.Job, d.Stage).say(" read ")
			}
		}
		for i, path := range paths[d][:min(len(paths[d]), 8)] {
			if i > 0 {
				item = item.say(", ")
			}
			item = item.quote(path)
		}
		l.Items = append(l.Items, item)
	}
	return []lead{l}
}

// decoys says how well they were watched. It is empty if no sandbox started.
func (f facts) decoys() remark {
	w := f.DecoyWatch
	said := remark{"None was seen to be touched.", toneGood}
	switch {
	case slices.ContainsFunc(f.Decoys, func(d report.Decoy) bool { return !d.InBase }):
		said = remark{"TOUCHED.", toneBad}
	case len(f.Decoys) > 0 && w.State == report.WatchFull && w.Dropped == 0:
		said = remark{"Touched only as the base does too.", toneNeutral}
	case len(f.Decoys) > 0:
		said = remark{"Touched as the base does too.", toneUnsure}
	case w.State == "":
		return remark{}
	case w.State == report.WatchOff:
		return remark{"Turned off.", toneNeutral}
	case w.State != report.WatchFull || w.Dropped != 0:
		said.Tone = toneUnsure
	}
	said.Text = strings.Join(slices.Concat([]string{said.Text}, f.decoyGaps(), []string{tripwire}), " ")
	return said
}

// decoyGaps says what the watch may have missed.
func (f facts) decoyGaps() (gaps []string) {
	w := f.DecoyWatch
	if !slices.Contains([]report.WatchState{"", report.WatchOff, report.WatchFull}, w.State) {
		gaps = append(gaps, "Reads may have gone unseen"+prefixed(", because ", plain.Line(w.Reason, 300))+".")
	}
	if w.Dropped != 0 {
		gaps = append(gaps, report.Count(w.Dropped, "event was", "events were")+" dropped.")
	}
	return gaps
}
