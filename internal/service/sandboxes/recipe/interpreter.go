package recipe

import (
	"archive/tar"
	"embed"
	"errors"
	"io"

	"cordon/internal/api"
)

// InterpreterName is the template that E2B's code interpreter SDK asks for. A sandbox of it, or of one built from it, has InterpreterProgram.
const (
	InterpreterName    = "code-interpreter-v1"
	InterpreterProgram = "/usr/local/lib/cordon/interpreter/server.py"
)

//go:embed interpreter/*.py interpreter/*.js interpreter/*.java interpreter/*.R
var interpreter embed.FS

// InterpreterFiles writes the archive that Interpreter copies from.
func InterpreterFiles(w io.Writer) error {
	archive := tar.NewWriter(w)
	return errors.Join(archive.AddFS(interpreter), archive.Close())
}

// Interpreter builds that template on base, from the archive with an ID.
func Interpreter(files string) api.BuildTemplate {
	run := func(line string) api.TemplateStep {
		return api.TemplateStep{Kind: "RUN", Args: []string{"sh", "-c", line}}
	}
	return api.BuildTemplate{Name: InterpreterName, MemoryMiB: 2048, Steps: []api.TemplateStep{
		run("python3 -m pip install --no-cache-dir --quiet 'ipython>=8,<10' 'matplotlib>=3.8,<3.11' pandas pillow e2b-charts"),
		run("! command -v npm || npm install --global --ignore-scripts --no-audit --no-fund sucrase@3"),
		{Kind: "COPY", Args: []string{"interpreter", "/usr/local/lib/cordon/interpreter/"}, Files: files, Mode: 0o755},
		{Kind: "RUN", User: "user", Args: []string{"python3", "-c", "import matplotlib.pyplot"}}, // It lists the fonts once.
	}}
}
