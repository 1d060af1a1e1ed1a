package image

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cordon/internal/host/hostpath"
)

// searchPath is the folders of PATH that no pull request can have filled.
type searchPath []string

// all lists the programs of that name, in PATH's order.
func (p searchPath) all(name string) (programs []string) {
	for _, dir := range p {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !hostpath.InCheckout(program) {
			programs = append(programs, program)
		}
	}
	return programs
}

// ask returns what one of the user's own programs prints with this PATH, or "".
func (p searchPath) ask(program string, args []string) string {
	return hostpath.Ask(program, args, "PATH="+strings.Join(p, ":"), "NODE_OPTIONS=", "GOTOOLCHAIN=local")
}

// find returns the real path of the first program on PATH that is, or as a
// version manager's shim leads to, an installation. It is "" if there is none.
func (t toolchain) find(path searchPath) string {
	for _, found := range path.all(t.Program) {
		if program := t.installed(found); program != "" && filepath.Base(filepath.Dir(program)) == "bin" {
			return program
		}
		answer := path.ask(found, t.locate)
		answer = answer[strings.LastIndexByte(answer, '\n')+1:] // A shim may have had its say first.
		for _, candidate := range []string{answer, answer + "/bin/" + t.Program} {
			if program := t.installed(candidate); program != "" && filepath.IsAbs(answer) {
				return program
			}
		}
	}
	return ""
}

// installed resolves a path to the program itself, or "" for anything else: a
// script, or one of the managers that go by the name of the link to them.
func (t toolchain) installed(path string) string {
	program, err := filepath.EvalSymlinks(path)
	if err != nil || !strings.HasPrefix(filepath.Base(program), t.Program) || hostpath.InCheckout(program) {
		return ""
	}
	// Go's parts have names, such as src, that a home folder has too.
	if _, err := os.Stat(filepath.Join(prefixOf(program), t.marker)); err != nil || (t.marker != "" && prefixOf(program) == hostpath.Home()) {
		return ""
	}
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	return program
}
