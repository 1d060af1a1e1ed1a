package sandboxes

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"cordon/internal/api"
)

// maxArgument is the longest argument or variable that Linux gives a program.
const maxArgument = 128<<10 - 1

func vetExec(req api.Exec) error {
	if (req.Cmd == "") == (len(req.Args) == 0) {
		return api.Errorf(api.Invalid, "cmd: give a shell line, or args in its place")
	}
	return cmp.Or(vetText("cmd", req.Cmd), vetText("args", req.Args...), vetText("cwd", req.Cwd), vetEnv(req.Env))
}

// vetEnv quotes no value, and no name that might be one.
func vetEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || len(name) > 256 || strings.ContainsAny(name, "=\x00") {
			return api.Errorf(api.Invalid, "env: a variable's name has 1 to 256 bytes, and no = or NUL")
		} else if err := vetText("env."+name, name+"="+value); err != nil {
			return err
		}
	}
	return nil
}

func vetText(field string, texts ...string) error {
	for _, text := range texts {
		switch {
		case strings.Contains(text, "\x00"):
			return api.Errorf(api.Invalid, "%s: it has a NUL byte", field)
		case !utf8.ValidString(text): // It would reach the guest as some other text.
			return api.Errorf(api.Invalid, "%s: it is not UTF-8", field)
		case len(text) > maxArgument:
			return api.Errorf(api.Invalid, "%s: it is longer than %d bytes", field, maxArgument)
		}
	}
	return nil
}
