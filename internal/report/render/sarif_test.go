package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"cordon/internal/report"
)

type sarifRead struct {
	Tool struct {
		Driver struct {
			Rules []struct {
				ID               string
				ShortDescription struct{ Text string }
				Properties       map[string]any
			}
		}
	}
	AutomationDetails struct{ ID string }
	Invocations       []struct {
		ExecutionSuccessful        bool
		ToolExecutionNotifications []any
	}
	Results []struct {
		RuleID, Level string
		Message       struct{ Text string }
		Locations     []struct {
			PhysicalLocation struct{ ArtifactLocation struct{ URI string } }
		}
		PartialFingerprints struct{ PrimaryLocationLineHash string }
	}
}

func readSARIF(t rapid.TB, r *report.Report) sarifRead {
	var log struct{ Runs []sarifRead }
	if err := json.Unmarshal([]byte(rendered(t, SARIF, r)), &log); err != nil {
		t.Fatal(err)
	}
	return log.Runs[0]
}

func TestSARIF(t *testing.T) {
	r := fullReport()
	r.Manifest = "package.json"
	r.Dependencies[3].Advisories = r.Dependencies[0].Advisories // It is removed, so this is no result.
	run := readSARIF(t, r)
	var got []string
	prints := map[string]bool{}
	for i, result := range run.Results {
		prints[result.PartialFingerprints.PrimaryLocationLineHash] = true
		got = append(got, fmt.Sprint(result.RuleID, " ", result.Level, " ", run.Tool.Driver.Rules[i].Properties["security-severity"], " ", result.Locations[0].PhysicalLocation.ArtifactLocation.URI))
	}
	if diff := cmp.Diff([]string{
		"GHSA-2222-3333-4444 error 8.0 web%20app/package-lock.json", "new_install_script warning 5.5 package.json", "MAL-2000-1 note 10.0 package-lock.json",
	}, got); diff != "" || len(prints) != 3 {
		t.Errorf("%d fingerprints (-want +got):\n%s", len(prints), diff)
	}
	r.Audit.State, r.Dependencies[0].Version = report.AuditPartial, "9.9.9"
	r.Findings = append(r.Findings, report.Finding{Kind: report.KindHiddenCode, Level: report.LevelDanger, File: "a.js", Line: 7})
	later := readSARIF(t, r)
	for _, result := range later.Results {
		if hash := result.PartialFingerprints.PrimaryLocationLineHash; prints[hash] == (result.RuleID == "hidden-code") || !later.Invocations[0].ExecutionSuccessful {
			t.Errorf("after another version and an incomplete audit, %s has the fingerprint %q in %+v", result.RuleID, hash, later.Invocations)
		}
	}
	for _, state := range []report.AuditState{report.AuditComplete, report.AuditPartial, report.AuditFailed, report.AuditSkipped, ""} {
		run := readSARIF(t, &report.Report{Audit: report.Audit{State: state}})
		call, looked := run.Invocations[0], state == report.AuditComplete
		if call.ExecutionSuccessful != looked || (len(call.ToolExecutionNotifications) == 0) != looked || run.Results == nil {
			t.Errorf("audit %q: %+v", state, run)
		}
		if category := run.AutomationDetails.ID; (category == "") != looked {
			t.Errorf("audit %q has the category %q; only a complete one may close the usual category's alerts", state, category)
		}
	}
}

func TestSARIFKeepsHostileTextInert(t *testing.T) {
	escaped := regexp.MustCompile(`\\([\\\[\]])|\{(\{)|\}(\})`)
	relative := regexp.MustCompile(`^[\w.~%-]+(/[\w.~%-]+)*$`)
	seeded(t, func(t *rapid.T) {
		run := readSARIF(t, hostileReport(t))
		var texts, rules []string
		for _, rule := range run.Tool.Driver.Rules {
			texts, rules = append(texts, rule.ShortDescription.Text), append(rules, rule.ID)
		}
		for _, result := range run.Results {
			texts = append(texts, result.Message.Text)
			if uri := result.Locations[0].PhysicalLocation.ArtifactLocation.URI; !relative.MatchString(uri) || !slices.Contains(rules, result.RuleID) {
				t.Fatalf("rule %q at %q", result.RuleID, uri)
			}
		}
		for _, text := range texts {
			if text == "" || strings.ContainsAny(escaped.ReplaceAllString(text, ""), `[]{}`) || gfmFault("Alert "+escaped.ReplaceAllString(text, "$1$2$3")) != "" {
				t.Fatalf("message %q", text)
			}
		}
	})
}
