package verdict

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/report"
)

// excuse withdraws the blame for a failure when the stage was kept from something.
func (r Run) excuse(stage *report.Stage, failure Outcome) Outcome {
	if why := cmp.Or(r.hostsFault(stage), r.projectsNeed(stage)); why != "" {
		outcome := unknown("%s (%s)", why, failure.Reason)
		if len(r.Trouble.Registry) > 0 {
			return outcome.then(nextRegistry)
		} else if r.hostsFault(stage) == "" && missingLibrary(stage) != "" {
			return outcome.then(nextProgram)
		}
		return outcome
	}
	if r.lacked(stage) {
		return unknown("%s", failure.Reason)
	}
	const advice = "if that is a download you trust, list it under"
	key := map[string]string{report.Install: "allow", report.Build: "allow_build"}[stage.Name]
	switch {
	case stage.Limit != "":
	case key != "" && r.refused(stage.Name) != "":
		return unknown("%s after cordon refused it %s; %s %s", failure.Reason, r.refused(stage.Name), advice, key)
	case stage.Name == report.Test && r.refused(report.Build) != "":
		// Install scripts that send statistics are too common to excuse failing tests.
		return failed("%s; the build went on without %s, and %s allow_build", failure.Reason, r.refused(report.Build), advice)
	}
	return failure
}

// hostsFault names a failure of something outside the sandbox, or is empty.
func (r Run) hostsFault(stage *report.Stage) string {
	down := r.hosts(func(d report.Decision) bool { return d.Unreachable })
	switch t := r.Trouble; {
	case len(t.Registry) > 0: // Even for a later stage: an install goes on without an optional package.
		return report.List(t.Registry)
	case stage.Limit == report.LimitTime && len(t.Unanswered) > 0:
		return "the registry had not answered for " + report.List(t.Unanswered)
	case down != "":
		return "this machine could not reach " + down
	case t.FullDisk != "":
		return fmt.Sprintf("the disk of %s is full; make room, or set CORDON_HOME", t.FullDisk)
	}
	return ""
}

// projectsNeed names something that the project needs and the sandbox lacked, or is empty.
func (r Run) projectsNeed(stage *report.Stage) string {
	switch {
	case stage.Limit != "":
		return ""
	case missingLibrary(stage) != "":
		return fmt.Sprintf("the %s stage needs the system library %s, which the sandbox does not have", stage.Name, missingLibrary(stage))
	case len(r.Trouble.DeadServices) > 0:
		return report.List(r.Trouble.DeadServices)
	case !r.Settings.WantsHistory() && strings.Contains(stage.OutputTail, "fatal: No names found, cannot describe anything"):
		return "git describe found no tags in the sandbox; set `history: true` or pass --history"
	}
	return r.Trouble.Known
}

func (r Run) refused(stage string) string {
	return r.hosts(func(d report.Decision) bool { return d.Stage == stage && !d.Allowed })
}

// hosts lists those of the decisions that match.
func (r Run) hosts(match func(report.Decision) bool) string {
	var hosts []string
	for _, d := range r.Network {
		if match(d) && !slices.Contains(hosts, d.Host) {
			hosts = append(hosts, d.Host)
		}
	}
	return report.List(hosts)
}

// libraryMissing matches how the loader, the linker, a C compiler and pkg-config say that a library is not there.
var libraryMissing = regexp.MustCompile(`(lib[\w.+-]{1,60}\.so[\d.]*): cannot open shared object file|(?:cannot find|unable to find library) -l([\w.+-]{1,60})|` +
	`fatal error: ([\w./+-]{1,60}\.h(?:pp)?): No such file[^\n]*\n[^\n]*#\s*include <|Package '?([\w.+-]{1,60})'?,? (?:was not found in the pkg-config|required by '[^']*', not found)|` +
	"The system library `([\\w.+-]{1,60})` required by crate|(pg_config|mysql_config|mariadb_config)(?: executable)? not found")

func missingLibrary(stage *report.Stage) string {
	if match := libraryMissing.FindStringSubmatch(stage.OutputTail); match != nil {
		return strings.Join(match[1:], "")
	}
	return ""
}

// offline matches how runtimes say that a look-up or a connection failed.
var offline = regexp.MustCompile(`(?i)ENOTFOUND|EAI_AGAIN|ECONNREFUSED|connection refused|name or service not known|name resolution|no such host|UnknownHost|dns error|fetch failed|Connect(?:ion)?Error`)

// unlessOffline is for a run with no base to show which tests fail for want of a network.
func (r Run) unlessOffline(failure Outcome) Outcome {
	refused := r.refused(report.Test)
	if refused == "" || r.Tests == nil {
		return failure
	}
	count := 0
	for _, f := range r.Tests.Failures {
		if offline.MatchString(f.Message) {
			count++
		}
	}
	if count > 0 {
		failure.Reason += fmt.Sprintf("; %d could not reach %s, since tests have no network; leave those out with a `test` command of your own", count, refused)
	}
	if count > 0 && count >= r.Tests.Failed {
		failure.Verdict = report.Inconclusive
	}
	return failure
}
