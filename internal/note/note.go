// Package note sums a report up in three sentences. It reads the report's facts
// and quotes none of the pull request's text. It never decides the verdict.
package note

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/report"
)

// Template writes the note from a template.
func Template(r *report.Report) report.Note {
	return report.Note{By: "template", Text: outcome(r) + " " + network(r) + " " + isolation(r)}
}

func outcome(r *report.Report) string {
	verdict := map[report.Verdict]string{
		report.Passed: "The check passed", report.Failed: "The check failed", report.Inconclusive: "The check is inconclusive",
	}[r.Verdict]
	stopped := slices.IndexFunc(r.Stages, func(s report.Stage) bool {
		return s.Status == report.StageFailed || s.Status == report.StageTimedOut
	})
	switch t := r.Tests; {
	case stopped >= 0 && r.Stages[stopped].Limit != "":
		return fmt.Sprintf("%s: the %s stage ran into the %s limit.", verdict, r.Stages[stopped].Name, r.Stages[stopped].Limit)
	case t != nil:
		return fmt.Sprintf("%s: the tests report %d passed, %d failed and %d skipped.", verdict, t.Passed, t.Failed, t.Skipped)
	case stopped >= 0:
		return fmt.Sprintf("%s: the %s stage did not succeed.", verdict, r.Stages[stopped].Name)
	case r.Stages[len(r.Stages)-1].Status == report.StageOK:
		return verdict + ": the test command succeeded, with no counts that cordon can read."
	}
	return verdict + ": the tests never started."
}

func network(r *report.Report) string {
	var stages []string
	refused := r.Refused()
	for _, d := range refused {
		if !slices.Contains(stages, d.Stage) {
			stages = append(stages, d.Stage)
		}
	}
	switch {
	case r.NetworkDropped > 0:
		return "The code tried more destinations than the report has room for."
	case len(refused) == 0:
		return "No network destination was refused."
	case len(refused) == 1:
		return fmt.Sprintf("The code tried to reach 1 destination during %s, and was refused.", stages[0])
	}
	return fmt.Sprintf("The code tried to reach %d destinations during %s, and was refused.", len(refused), strings.Join(stages, " and "))
}

func isolation(r *report.Report) string {
	proofs := "No stage ran in a sandbox"
	stages := r.Stages
	for _, job := range r.Jobs {
		stages = slices.Concat(stages, job.Stages)
	}
	for _, s := range stages {
		if s.Proof == nil {
			continue
		}
		if proofs = "Isolation was proved before each stage"; s.Proof.State != report.Filtered {
			proofs = fmt.Sprintf("Isolation could not be proved for the %s stage", s.Name)
			break
		}
	}
	switch {
	case r.Canary.Found:
		return proofs + ", and the canary was found, so the fetch's credential may be exposed."
	case !slices.Contains(r.Canary.Searched, "env"):
		return proofs + ", and the canary search was not completed."
	}
	return proofs + ", and the canary was not found."
}
