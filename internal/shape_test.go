package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

const maxMethods = 40

// eachSourceFile parses the program's files, without the tests.
func eachSourceFile(t *testing.T, visit func(*token.FileSet, string, *ast.File)) {
	positions := token.NewFileSet()
	testbed.Must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err == nil {
			visit(positions, path, file)
		}
		return err
	}))
}

func TestConditionsChangeNothingOutside(t *testing.T) {
	eachSourceFile(t, func(positions *token.FileSet, _ string, file *ast.File) {
		ast.Inspect(file, func(node ast.Node) bool {
			var first ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				first = node.Init
			case *ast.SwitchStmt:
				first = node.Init
			}
			if assign, ok := first.(*ast.AssignStmt); first != nil && (!ok || assign.Tok != token.DEFINE) {
				t.Errorf("%s: make this a statement of its own, above the condition", positions.Position(first.Pos()))
			}
			return true
		})
	})
}

func TestTypesStaySmall(t *testing.T) {
	methods := map[string]int{}
	eachSourceFile(t, func(_ *token.FileSet, path string, file *ast.File) {
		for _, decl := range file.Decls {
			method, ok := decl.(*ast.FuncDecl)
			if !ok || method.Recv == nil {
				continue
			}
			for node := range ast.Preorder(method.Recv.List[0].Type) {
				if name, ok := node.(*ast.Ident); ok {
					methods[filepath.Dir(path)+"."+name.Name]++
					break
				}
			}
		}
	})
	for name, count := range methods {
		if count > maxMethods {
			t.Errorf("%s has %d methods, over %d: split it by job", name, count, maxMethods)
		}
	}
}
