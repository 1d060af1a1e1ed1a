package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"

	"gopkg.in/ini.v1"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// npmrc is npm's configuration. The values of a list are joined by line breaks.
type npmrc map[string]string

const maxNpmrcSize = 1 << 20

func (rc npmrc) parse(text []byte) error {
	file, err := ini.LoadSources(ini.LoadOptions{
		KeyValueDelimiters: "=", AllowShadows: true, AllowDuplicateShadowValues: true,
		SkipUnrecognizableLines: true, IgnoreContinuation: true, UnescapeValueDoubleQuotes: true,
	}, text)
	if err != nil {
		return errors.New("it is not a valid .npmrc") // The library's error would quote a line, secret or not.
	}
	for _, key := range file.Section("").Keys() {
		values := key.ValueWithShadows()
		if name, isList := strings.CutSuffix(key.Name(), "[]"); isList {
			rc[name] = strings.Join(values, "\n")
		} else if len(values) > 0 {
			rc[name] = values[len(values)-1]
		}
	}
	return nil
}

func readProjectNpmrc(ctx context.Context, tree ecosystem.Tree, dir string) (npmrc, error) {
	rc := npmrc{}
	_, err := ecosystem.Read(ctx, tree, path.Join(dir, ".npmrc"), maxNpmrcSize, rc.parse)
	return rc, err
}

func isRegistryKey(key string) bool {
	return key == "registry" || (strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry"))
}

// hostConfig returns npm's configuration on the host, with project at the rank
// of a project's .npmrc. npm gives its defaults and says where its files are,
// but it prints no credential, so the files are read here.
func hostConfig(ctx context.Context, project npmrc) (npmrc, error) {
	ask := exec.CommandContext(ctx, "npm", "config", "list", "--json", "--global", "--logs-max=0", "--no-update-notifier")
	ask.Dir = "/" // Away from the .npmrc of any checkout.
	answer, err := ask.Output()
	var public map[string]any
	if err == nil {
		err = json.Unmarshal(answer, &public)
	}
	if err != nil {
		return nil, fmt.Errorf("`npm config list` failed on the host: %w", err)
	}
	rc := npmrc{}
	for key, value := range public {
		if text, ok := value.(string); ok {
			rc[key] = text
		}
	}
	for _, file := range []string{rc["globalconfig"], rc["userconfig"]} {
		if err := rc.addFile(file); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
	}
	maps.Copy(rc, project)
	rc.addEnvironment(os.Environ())
	return rc, nil
}

var variable = regexp.MustCompile(`\$\{([^${}?]+)\??\}`)

// addFile reads one of the host's own files, in which ${NAME} is a variable.
func (rc npmrc) addFile(name string) error {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	file := npmrc{}
	if err := file.parse(plain.Decode(text)); err != nil {
		return err
	}
	expand := func(s string) string {
		return variable.ReplaceAllStringFunc(s, func(use string) string { return os.Getenv(variable.FindStringSubmatch(use)[1]) })
	}
	for key, value := range file {
		rc[expand(key)] = expand(value)
	}
	return nil
}

const envPrefix = "npm_config_"

func (rc npmrc) addEnvironment(environ []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" || !strings.HasPrefix(strings.ToLower(name), envPrefix) {
			continue
		}
		key := name[len(envPrefix):]
		if !strings.HasPrefix(key, "//") {
			key = strings.ToLower(strings.ReplaceAll(key, "_", "-"))
		}
		rc[key] = value
	}
}
