package oci

import (
	"bytes"
	"path"
	"regexp"
	"strings"
)

// toolchains says where, under each program's prefix, its version is. The groups
// of the pattern are the version's parts.
var toolchains = map[string]struct {
	file    string
	pattern *regexp.Regexp
}{
	"node": {"include/node/node_version.h", regexp.MustCompile(`NODE_MAJOR_VERSION (\d+)\s+#define NODE_MINOR_VERSION (\d+)\s+#define NODE_PATCH_VERSION (\d+)`)},
	"go":   {"VERSION", regexp.MustCompile(`^go(\d[\w.]*)`)},
}

// findToolchains looks along the image's PATH, as the shell will.
func (t *tree) findToolchains(d *Description) error {
	for name, version := range toolchains {
		for dir := range strings.SplitSeq(d.Env["PATH"], ":") {
			program := t.program(dir + "/" + name)
			if program == "" || !path.IsAbs(dir) {
				continue
			}
			prefix := path.Dir(path.Dir(program))
			text, err := t.read(path.Join(prefix, version.file))
			if err != nil {
				return err
			}
			d.Prefixes[name] = prefix
			if parts := version.pattern.FindSubmatch(text); parts != nil {
				d.Versions[name] = string(bytes.Join(parts[1:], []byte(".")))
			}
			break
		}
	}
	return nil
}
