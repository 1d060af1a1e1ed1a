package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/report"
)

// reconsider withdraws the blame for a failure when the stage was kept from something.
func (x *execution) reconsider(name string, err error) error {
	if !isBlame(err) {
		return err
	}
	stage := x.stage(name)
	if excuse := cmp.Or(x.hostsFault(stage), x.projectsNeed(stage)); excuse != "" {
		return fmt.Errorf("%s (%s)", excuse, err.Error())
	}
	const advice = "if that is a download you trust, list it under"
	key := map[string]string{report.Install: "allow", report.Build: "allow_build"}[name]
	refused := func(stage string) string {
		return x.hosts(func(d report.Decision) bool { return d.Stage == stage && !d.Allowed })
	}
	switch {
	case stage.Limit != "":
	case key != "" && refused(name) != "":
		return fmt.Errorf("%s after cordon refused it %s; %s %s", err.Error(), refused(name), advice, key)
	case name == report.Test && refused(report.Build) != "":
		// Install scripts that send statistics are too common to excuse failing tests.
		return blamef("%s; the build went on without %s, and %s allow_build", err.Error(), refused(report.Build), advice)
	}
	return err
}

// hostsFault names a failure of something outside the sandbox, or is empty.
func (x *execution) hostsFault(stage *report.Stage) string {
	// Even for a later stage: an install goes on without an optional package.
	if problems := x.mirror.Problems(); len(problems) > 0 {
		return listed(problems)
	}
	if stage.Limit == report.LimitTime && len(x.unanswered) > 0 {
		return "the registry had not answered for " + listed(x.unanswered)
	}
	if down := x.hosts(func(d report.Decision) bool { return d.Unreachable }); down != "" {
		return "this machine could not reach " + down
	}
	if x.Store.Full() {
		return fmt.Sprintf("the disk of %s is full; make room, or set CORDON_HOME", x.Store.Home())
	}
	return ""
}

// projectsNeed names something that the project needs and the sandbox lacked, or is empty.
func (x *execution) projectsNeed(stage *report.Stage) string {
	switch {
	case stage.Limit != "":
	case len(x.deadServices) > 0:
		return listed(x.deadServices)
	case !x.settings.WantsHistory() && strings.Contains(stage.OutputTail, "fatal: No names found, cannot describe anything"):
		return "git describe found no tags in the sandbox; set `history: true` or pass --history"
	case x.recipe.Explain != nil:
		return x.recipe.Explain(stage.Name, stage.OutputTail)
	}
	return ""
}

// hosts lists those of the decisions that match.
func (x *execution) hosts(match func(report.Decision) bool) string {
	var hosts []string
	for _, d := range x.report.Network {
		if match(d) && !slices.Contains(hosts, d.Host) {
			hosts = append(hosts, d.Host)
		}
	}
	return listed(hosts)
}
