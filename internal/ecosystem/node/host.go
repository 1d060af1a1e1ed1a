package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/plain"
)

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
	// npm also leaves out a path that looks like a secret, as one with a UUID does.
	rc := npmrc{"userconfig": "~/.npmrc"}
	for key, value := range public {
		if text, ok := value.(string); ok {
			rc[key] = text
		}
	}
	rc.addEnvironment(os.Environ())
	for _, file := range []string{rc.path("globalconfig"), rc.path("userconfig")} {
		if err := rc.addFile(file); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
	}
	maps.Copy(rc, project)
	rc.addEnvironment(os.Environ())
	return rc, nil
}

// defaultHost returns the host of npm's own default registry, or nothing if npm does not say.
func defaultHost(ctx context.Context) string {
	ask := exec.CommandContext(ctx, "npm", "config", "get", "registry", "--global", "--logs-max=0", "--no-update-notifier",
		"--userconfig=/nonexistent/user", "--globalconfig=/nonexistent/global")
	ask.Dir = "/"
	ask.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(strings.ToLower(pair), envPrefix) })
	answer, _ := ask.Output()
	address, err := url.Parse(strings.TrimSpace(string(answer)))
	if err != nil {
		return ""
	}
	return hostOf(address)
}

// path returns a setting that names a file.
func (rc npmrc) path(key string) string {
	if rest, ok := strings.CutPrefix(rc[key], "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return rc[key]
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
	expand := func(s string) string {
		return variable.ReplaceAllStringFunc(s, func(use string) string { return os.Getenv(variable.FindStringSubmatch(use)[1]) })
	}
	for key, value := range parseNpmrc(plain.Decode(text)) {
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

// usualSettings reads npm's settings where npm usually keeps them, because asking it
// would take longer than all the rest of finding a kept install. The lockfile's
// digests, and not this, are what decide the packages.
func usualSettings(project npmrc) (npmrc, error) {
	rc := npmrc{"userconfig": "~/.npmrc"}
	rc.addEnvironment(os.Environ())
	node, _ := exec.LookPath("node")
	node, _ = filepath.EvalSymlinks(node)
	user := npmrc{}
	if err := user.addFile(rc.path("userconfig")); err != nil {
		return nil, err
	}
	maps.Copy(user, rc)
	prefix := cmp.Or(user.path("prefix"), os.Getenv("PREFIX"), filepath.Dir(filepath.Dir(node)))
	all := npmrc{}
	for _, file := range []string{"/etc/npmrc", cmp.Or(user.path("globalconfig"), filepath.Join(prefix, "etc", "npmrc"))} {
		_ = all.addFile(file) // If it is npm's and cannot be read, the install says so.
	}
	for _, settings := range []npmrc{user, project, rc} {
		maps.Copy(all, settings)
	}
	return all, nil
}
