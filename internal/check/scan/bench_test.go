package scan

import (
	"strings"
	"testing"
)

// BenchmarkLargeFiles has inputs that could cost more than their size.
func BenchmarkLargeFiles(b *testing.B) {
	for name, s := range map[string]struct{ path, start, unit string }{
		"code":        {"a.js", "", "const a = require('a').exec(b)\n"},
		"decoders":    {"a.js", "", "eval(atob(a));"},
		"nested JSON": {"package.json", "", "["},
		"nested YAML": {flow, "", "["},
		"nested TOML": {"Cargo.toml", "a=", "{a="},
		"TOML keys":   {"Cargo.toml", "", "a."},
		"nested sh":   {".envrc", "", "$("},
		"pipes":       {".envrc", "", "curl a|"},
		"steps":       {flow, "jobs:\n a:\n  steps:\n", "  - run: a ${{ github.head_ref }}\n"},
		"scripts":     {"package.json", `{"scripts": {`, `"prepare": "npm run a",`},
		"blanks":      {"a.js", "", gap + "a"},
	} {
		text := s.start + strings.Repeat(s.unit, (maxSettingsFile-100)/len(s.unit))
		if name == "scripts" {
			text += "}}"
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Files([]File{{Path: s.path, After: []byte(text)}})
			}
		})
	}
}
