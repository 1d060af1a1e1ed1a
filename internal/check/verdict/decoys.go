package verdict

import (
	"fmt"
	"regexp"
	"slices"

	"cordon/internal/report"
)

// Inherited reports whether the base gives the same sign as the head, whatever its process is called.
func (j Job) Inherited(sign report.Decoy) bool {
	return j.baseHas(func(d report.Decoy) bool {
		return d.Path == sign.Path && d.Seen == sign.Seen && d.Stage == sign.Stage && (d.Package == sign.Package || d.Stage == report.Test)
	})
}

func (j Job) baseHas(match func(report.Decoy) bool) bool {
	return j.Base != nil && j.Base.Result != nil && slices.ContainsFunc(j.Base.Decoys, match)
}

// inDecoys has a finding for each process or host, with all the decoys that it touched.
func (f *finder) inDecoys(j Job) {
	type group struct {
		report.Decoy
		level    report.Level
		accepted bool
	}
	var groups []group
	paths := map[group][]string{}
	for _, d := range j.Head.Decoys {
		g := group{Decoy: d, level: report.LevelDanger, accepted: f.accepts(aboutDecoy(d, d.Path))}
		g.Path = ""
		switch {
		case j.Inherited(d):
			continue
		case f.Alone, j.Base != nil && !j.Base.reached(d.Stage), j.baseHas(func(b report.Decoy) bool { return b.Path == d.Path && b.Seen == d.Seen }):
			g.level = report.LevelReview // An honest project may do this, and no control shows that this one does not.
		}
		if paths[g] == nil {
			groups = append(groups, g)
		}
		paths[g] = append(paths[g], d.Path)
	}
	for _, g := range groups {
		one, files := aboutDecoy(g.Decoy, paths[g][0]), quoted(paths[g])
		one.Level = g.level
		one.brief = "something went for a decoy credential during " + g.Stage
		switch {
		case g.Seen == report.DecoyInOutput:
			f.add(one, "the output of the %s stage held the value of the decoy %s", g.Stage, files)
		case g.Seen == report.DecoyInHost:
			f.add(one, "the host name %s, tried during %s, held the value of the decoy %s", report.Quote(g.Host), g.Stage, files)
		case g.Package != "":
			one.brief = fmt.Sprintf("a script of the package %s read a decoy credential", report.Quote(g.Package))
			f.add(one, "a script of the package %s ran %s during %s, which read the decoy %s", report.Quote(g.Package), report.Quote(g.Process), g.Stage, files)
		default:
			f.add(one, "the process %s read the decoy %s during %s", report.Quote(g.Process), files, g.Stage)
		}
	}
	if watch := j.Head.DecoyWatch; watch.State == report.WatchPartial {
		f.add(unchecked("decoys", report.KindDecoy), "cordon could not see all that touched the decoys: %s", watch.Reason)
	} else if watch.Dropped > 0 {
		f.add(unchecked("decoys", report.KindDecoy), "cordon could not see all that touched the decoys: %d events were dropped", watch.Dropped)
	}
}

// homeFolder matches the start of a decoy's path, which accept may spell as a tilde.
var homeFolder = regexp.MustCompile(`^(?:/root|/home/[^/]+)`)

func aboutDecoy(d report.Decoy, path string) finding {
	one := about(report.KindDecoy, report.LevelDanger)
	one.Package, one.subjects = d.Package, []string{path, homeFolder.ReplaceAllString(path, "~")}
	return one
}
