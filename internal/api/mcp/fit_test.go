package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/report"
)

func TestALargeReportKeepsItsVerdictAndStages(t *testing.T) {
	r := &report.Report{
		Verdict: report.Failed, Dependencies: make([]report.Dependency, 5000),
		Stages: slices.Repeat([]report.Stage{{OutputTail: "first" + strings.Repeat("\x01€", 20_000) + "last"}}, 4),
	}
	text := fit(api.Check{Report: r})
	var got struct {
		Report    report.Report
		Truncated bool
		Cut       []string
	}
	if err := json.Unmarshal(text, &got); err != nil || len(text) > maxResult {
		t.Fatalf("%d bytes: %v", len(text), err)
	}
	if tail := got.Report.Stages[3].OutputTail; got.Report.Verdict != report.Failed || !strings.HasPrefix(tail, "first") || !strings.HasSuffix(tail, "last") {
		t.Errorf("verdict %q, and the tail %q", got.Report.Verdict, tail)
	}
	if !got.Truncated || len(got.Cut) != 2 || !strings.HasSuffix(got.Cut[0], "of 5000") {
		t.Errorf("truncated is %t, and cut %q", got.Truncated, got.Cut)
	}
}

func TestPagesAddUpToTheFile(t *testing.T) {
	for unit, encoding := range map[string]string{"": asText, "a": asText, "a😀": asText, "\x01": asText, "\"\n": asText, "\x00": asBase64, "\x80": asBase64} {
		file, got := bytes.Repeat([]byte(unit), 70_000), []byte{}
		for p := (page{Truncated: true}); p.Truncated; {
			rest := file[p.NextOffset:]
			p = pageOf(rest[:min(len(rest), pageSize+1)], p.NextOffset, false)
			part := []byte(p.Content)
			if p.Encoding == asBase64 {
				part, _ = base64.StdEncoding.DecodeString(p.Content)
			}
			if got = append(got, part...); p.Encoding != encoding || len(encode(p)) > maxResult {
				t.Fatalf("%q: a page of %d bytes in %s", unit, len(encode(p)), p.Encoding)
			}
		}
		if !bytes.Equal(got, file) {
			t.Errorf("%q: the pages differ from the file", unit)
		}
	}
}
