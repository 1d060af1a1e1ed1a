package conformance

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func init() { fixtures["pypi"] = []fixture{{"uv", pythonProject}} }

// wheel packs a package of one module.
func wheel(s *site, name, code string) []byte {
	var packed bytes.Buffer
	archive, info := zip.NewWriter(&packed), name+"-1.0.0.dist-info/"
	testbed.Must(s.T, archive.AddFS(fstest.MapFS{
		name + ".py":      {Data: []byte(code)},
		info + "METADATA": {Data: []byte("Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0.0\n")},
		info + "WHEEL":    {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")},
		info + "RECORD":   {},
	}))
	testbed.Must(s.T, archive.Close())
	return packed.Bytes()
}

// pythonProject has an index in the older form, of HTML, and a requirements file as PowerShell saves one. uv comes from conda-forge.
func pythonProject(s *site, hostile string) project {
	index := http.NewServeMux()
	for name, code := range map[string]string{"honest": "N = 42\n", "hostile": fmt.Sprintf("import os\nos.system(%q)\n", hostile)} {
		content, file := wheel(s, name, code), name+"-1.0.0-py3-none-any.whl"
		index.HandleFunc("/simple/"+name+"/", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<html><a href="../../packages/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256(content))
		})
		index.HandleFunc("/packages/"+file, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
	}
	s.Setenv("UV_DEFAULT_INDEX", s.front(index)+"/simple")
	s.CondaForge()
	test := func(module, body string) string {
		return "import unittest, " + module + "\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        " + body + "\n"
	}
	requirements, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# Pinned\r\n\r\nHonest == 1.0.0 ; python_version >= '3'\r\n")
	testbed.Must(s.T, err)
	return project{
		manager: "unittest", honest: "honest@1.0.0", hostile: "hostile@1.0.0", passes: 1, unlocked: true,
		base:       files{"pyproject.toml": "", "requirements.txt": requirements},
		tests:      files{"test_a.py": test("honest", "self.assertEqual(honest.N, 42)")},
		failing:    files{"test_a.py": test("honest", "self.assertEqual(honest.N, 41)")},
		addHostile: files{"requirements.txt": "honest==1.0.0\nhostile==1.0.0\n", "test_b.py": test("hostile", "pass")},
		more: func(t *testing.T, base *report.Report) {
			testbed.Contains(t, strings.Join(base.Engine.Toolchains, ", "), "python 3.", "uv 0.")
			// The user's own packages are not shown with the interpreter.
			s.check(t, report.Passed, "--test", `python -c "import sys, glob; assert not glob.glob(sys.base_prefix + '/lib/*/site-packages/*')"`)
		},
	}
}
