package verdict

import "cordon/internal/report"

func (f *finder) inScan() {
	for _, found := range f.Scan.Findings {
		one := finding{Finding: found, brief: found.Message}
		if found.File != "" {
			one.brief = "in " + report.Quote(found.File) + ", " + found.Message
		}
		f.add(one, "%s", found.Message)
	}
	if len(f.Scan.Gaps) > 0 {
		f.add(unchecked("scan", report.KindAutoRun, report.KindHiddenCode, report.KindDisguisedFile, report.KindWorkflow), "the scan could not read %s", report.List(f.Scan.Gaps))
	}
}

// OfScan judges a pull request of which nothing was run. It has no verdict, and advice only if there is
// something to read. fails says that a finding is a danger, or of a kind that FailOn names.
func OfScan(e Evidence) (d Decision, fails bool) {
	f := &finder{Evidence: e}
	f.inScan()
	f.inDependencies()
	d.Findings = f.sorted()
	gated := f.gate(passed)
	switch dangers, doubts := f.briefs(report.LevelDanger), f.briefs(report.LevelReview); {
	case len(dangers) > 0:
		d.Advice, d.Reason = report.Dangerous, report.List(dangers)
	case gated != passed:
		d.Advice, d.Reason = report.Review, gated.Reason
	case len(doubts) > 0:
		d.Advice, d.Reason = report.Review, report.List(doubts)
	}
	return d, d.Advice == report.Dangerous || gated != passed
}
