package catalog

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// An ecosystem is named by importing its folder, or by comparing with one of its descriptor's words.
func TestNoOtherPackageNamesAnEcosystem(t *testing.T) {
	var words []string
	for _, e := range All {
		words = append(words, e.Name, e.OSV, e.Manifest, e.Preset())
	}
	shared, read := []string{"catalog", "mirror", "testout", "toolchain"}, 0
	for _, dir := range []string{"api", "check", "cli", "server", "service", "sandbox/policy"} {
		testbed.Must(t, filepath.WalkDir(filepath.Join("../..", dir), func(name string, _ fs.DirEntry, err error) error {
			// That file lists deps.dev's systems, which are more than cordon's.
			if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, "audit/version.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			testbed.Must(t, err)
			read++
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok {
					text, _ := strconv.Unquote(literal.Value)
					folder, imports := strings.CutPrefix(text, "cordon/internal/ecosystem/")
					if slices.Contains(words, text) || (imports && !slices.Contains(shared, folder)) {
						t.Errorf("%s names %q; take it from the ecosystem's descriptor", name, text)
					}
				}
			}
			return nil
		}))
	}
	if read == 0 {
		t.Error("found no files to read")
	}
}
