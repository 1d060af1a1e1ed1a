package oci

import (
	"path"
	"regexp"
	"strings"
)

// Toolchain is a program to look for. VersionFile, under its prefix, has the parts
// of the version in the first group of each match of InFile.
type Toolchain struct {
	Program, VersionFile string
	InFile               *regexp.Regexp
}

// Version reads the content of VersionFile. It is "" if that does not tell.
func (t Toolchain) Version(text []byte) string {
	var parts []string
	for _, match := range t.InFile.FindAllSubmatch(text, 3) {
		parts = append(parts, string(match[1]))
	}
	return strings.Join(parts, ".")
}

// findToolchains looks along the image's PATH, as the shell will.
func (t *tree) findToolchains(toolchains []Toolchain, d *Description) error {
	for _, tool := range toolchains {
		for dir := range strings.SplitSeq(d.Env["PATH"], ":") {
			program := t.program(dir + "/" + tool.Program)
			if program == "" || !path.IsAbs(dir) {
				continue
			}
			prefix := path.Dir(path.Dir(program))
			text, err := t.read(path.Join(prefix, tool.VersionFile))
			if err != nil {
				return err
			}
			d.Prefixes[tool.Program] = prefix
			if version := tool.Version(text); version != "" {
				d.Versions[tool.Program] = version
			}
			break
		}
	}
	return nil
}
