package node

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// YarnSettings is one folder's .yarnrc and .yarnrc.yml.
type YarnSettings struct {
	Dir     string
	Classic map[string]string
	Modern  map[string]any

	// secrets names the variables from which the folder's files take credentials.
	secrets []string
}

var yarnSecret = regexp.MustCompile(`\$\{(\w*(?i:token|auth|pass|secret|key|_pat|_user|ident)\w*)\}`)

// readYarnSettings reads root and each folder above it, as Yarn does.
func readYarnSettings(ctx context.Context, tree ecosystem.Tree, root string) (all []YarnSettings, err error) {
	for dir := range ecosystem.Upward(root) {
		s := YarnSettings{Dir: dir}
		for _, name := range []string{".npmrc", ".yarnrc", ".yarnrc.yml"} {
			_, err := ecosystem.Read(ctx, tree, path.Join(dir, name), maxNpmrcSize, func(text []byte) (err error) {
				for _, m := range yarnSecret.FindAllSubmatch(text, 100) {
					s.secrets = append(s.secrets, string(m[1]))
				}
				return s.parse(name, text)
			})
			if err != nil {
				return nil, err
			}
		}
		all = append(all, s)
	}
	return all, nil
}

var yarnrcLine = regexp.MustCompile(`^("[^"]*"|[^\s"#]\S*?):?\s+("(?:[^"\\]|\\.)*"|[^\s#]+)`)

func (s *YarnSettings) parse(name string, text []byte) (err error) {
	switch name {
	case ".yarnrc.yml":
		s.Modern, err = DecodeYAML(text)
	case ".yarnrc":
		s.Classic = map[string]string{}
		for _, line := range npmrcLines(text) {
			if strings.HasPrefix(line, "<<<<<<<") {
				return errors.New("a line is not a setting")
			} else if m := yarnrcLine.FindStringSubmatch(line); m != nil {
				s.Classic[unquote(m[1])] = unquote(m[2])
			}
		}
	}
	return err
}

// YarnPlugins returns the paths of the plugins that a .yarnrc.yml loads.
func YarnPlugins(settings map[string]any) (paths []string) {
	for _, plugin := range Field[[]any](settings, "plugins") {
		bare, _ := plugin.(string)
		paths = append(paths, cmp.Or(bare, Field[string](plugin, "path")))
	}
	return paths
}

// asNpmrc says in npm's words what the settings say of registries. A credential
// goes only to a registry that the same file names, or a repository's file could
// choose where it goes.
func (s YarnSettings) asNpmrc(modern bool, expand func(string) string) npmrc {
	rc := npmrc{}
	get := func(fields any, key string) string { return expand(Field[string](fields, key)) }
	login := func(server string, fields any) {
		address, err := url.Parse(strings.TrimSuffix(server, "/") + "/")
		if err != nil || address.Host == "" {
			return
		}
		ident := get(fields, "npmAuthIdent")
		if strings.Contains(ident, ":") {
			ident = base64.StdEncoding.EncodeToString([]byte(ident))
		}
		if token := get(fields, "npmAuthToken"); token != "" || ident != "" {
			rc[credentialKey(address)+":_authToken"], rc[credentialKey(address)+":_auth"] = token, ident
		}
	}
	if modern {
		server := get(s.Modern, "npmRegistryServer")
		rc["registry"], rc["https-proxy"] = server, get(s.Modern, "httpsProxy")
		rc["cafile"] = cmp.Or(get(s.Modern, "httpsCaFilePath"), get(s.Modern, "caFilePath"))
		login(server, s.Modern)
		for server, fields := range Field[map[string]any](s.Modern, "npmRegistries") {
			login(server, fields)
		}
		scopes := Field[map[string]any](s.Modern, "npmScopes")
		for _, scope := range slices.Sorted(maps.Keys(scopes)) {
			rc["@"+scope+":registry"] = get(scopes[scope], "npmRegistryServer")
			login(rc["@"+scope+":registry"], scopes[scope])
		}
	} else {
		maps.Copy(rc, s.Classic)
	}
	maps.DeleteFunc(rc, func(_, value string) bool { return value == "" })
	return rc
}

var yarnVariable = regexp.MustCompile(`\$\{(\w+)(?::?-([^}]*))?\}`)

// yarnExpand fills in ${NAME} and ${NAME:-fallback}.
func yarnExpand(text string) string {
	return yarnVariable.ReplaceAllStringFunc(text, func(use string) string {
		m := yarnVariable.FindStringSubmatch(use)
		return cmp.Or(os.Getenv(m[1]), m[2])
	})
}

// withFallbacks is yarnExpand for a repository's file, which never reads the host's
// variables. One with no fallback stays as it is.
func withFallbacks(text string) string {
	return yarnVariable.ReplaceAllStringFunc(text, func(use string) string { return cmp.Or(yarnVariable.FindStringSubmatch(use)[2], use) })
}

// yarnVariables maps the settings that say where packages come from to the variables that outrank them.
var yarnVariables = map[string]string{
	"npmRegistryServer": "YARN_NPM_REGISTRY_SERVER", "npmAuthToken": "YARN_NPM_AUTH_TOKEN", "npmAuthIdent": "YARN_NPM_AUTH_IDENT",
}

// hostSettings reads the user's own file and variables for this Yarn.
func (y *Yarn) hostSettings() (npmrc, error) {
	name := ".yarnrc"
	if y.Modern {
		name += ".yml"
	}
	var s YarnSettings
	file := npmrc{"": "~/" + name}.path("")
	text, err := os.ReadFile(file)
	if err == nil {
		err = s.parse(name, plain.Decode(text))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	s.Classic = plain.Merge(s.Classic, map[string]string{"registry": cmp.Or(os.Getenv("YARN_REGISTRY"), s.Classic["registry"])})
	fields := map[string]any{}
	maps.Copy(fields, s.Modern)
	for key, variable := range yarnVariables {
		fields[key] = cmp.Or(os.Getenv(variable), Field[string](fields, key))
	}
	s.Modern = fields
	return s.asNpmrc(y.Modern, yarnExpand), nil
}

// namedRegistries says in npm's words what a tree's files for this Yarn say of registries.
func (y *Yarn) namedRegistries(ctx context.Context, tree ecosystem.Tree) (npmrc, error) {
	all, err := readYarnSettings(ctx, tree, y.Root)
	rc := npmrc{}
	for _, s := range slices.Backward(all) {
		maps.Copy(rc, s.asNpmrc(y.Modern, withFallbacks))
	}
	return rc, err
}
