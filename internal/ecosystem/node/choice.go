package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// withheldRegistry stands in for a scope's registry that the base names and may not choose.
const withheldRegistry = "withheld"

var errScopeWithheld = errors.New("the repository names a registry for its scope, and cordon uses that only in a repository that you trust; " +
	"pass --trust, or name the registry in your own .npmrc")

// registryChoice is what says where a project's packages come from, besides npm's settings on the host.
type registryChoice struct {
	// yarn is nil unless the project is Yarn's, which has settings of its own on the host.
	yarn *Yarn
	// pnpm says that the project is pnpm's, which has too.
	pnpm bool
	// base holds the registries of the base's files, as far as they count.
	base npmrc
	// withheld describes those that do not.
	withheld []string
	// ofHead and ofBase hold every registry that those commits name, whether it counts or not.
	ofHead, ofBase npmrc
}

// chooseRegistries reads the base's files. A registry that they may not choose
// is withheld, unless it is the public one, the one that the host would ask anyway, or one that the user has logged in to.
func chooseRegistries(ctx context.Context, project ecosystem.Project, root string, yarn *Yarn) (registryChoice, error) {
	ofHead, err := namedRegistries(ctx, project.Head, root, yarn)
	if _, malformed := errors.AsType[*ecosystem.FileError](err); err != nil && !malformed {
		return registryChoice{}, err // A malformed file is for the manager to refuse.
	}
	ofBase, err := namedRegistries(ctx, project.Base, root, yarn)
	c, named := registryChoice{yarn: yarn, ofHead: ofHead, ofBase: ofBase}, maps.Clone(ofBase)
	// A repository's file never reads the host's variables, or it could send them anywhere.
	maps.DeleteFunc(named, func(_, value string) bool { return strings.Contains(value, "${") })
	if project.BaseChoosesRegistry || len(named) == 0 {
		c.base = named
		return c, err
	}
	own, _ := c.usual() // If the host's files cannot be read, the install says so.
	public := publicHosts(ctx)
	c.base = npmrc{}
	for _, key := range slices.Sorted(maps.Keys(named)) {
		address, invalid := url.Parse(named[key])
		same := strings.TrimSuffix(named[key], "/") == strings.TrimSuffix(cmp.Or(own[key], own["registry"]), "/")
		if invalid != nil || address.Host == "" || same || public(hostOf(address)) {
			continue
		} else if address.Scheme == "https" && own.authorization(address.JoinPath("/")) != "" {
			c.base[key] = named[key]
			continue
		}
		what := fmt.Sprintf("the registry %.200s", address.Host)
		if scope, scoped := strings.CutSuffix(key, ":registry"); scoped {
			what += " for " + scope
			// Anyone may have taken the scope's name in the default registry.
			c.base[key] = cmp.Or(own[key], withheldRegistry)
		}
		c.withheld = append(c.withheld, what)
	}
	return c, err
}

// namedRegistries returns the registries in a tree's files, even with an error about one of the files.
func namedRegistries(ctx context.Context, tree ecosystem.Tree, root string, yarn *Yarn) (npmrc, error) {
	if tree == nil {
		return nil, nil
	}
	text, err := readNpmrc(ctx, tree, root)
	if err != nil {
		return nil, err
	}
	var more npmrc
	if yarn != nil {
		more, err = yarn.namedRegistries(ctx, tree)
	} else {
		more, err = pnpmRegistries(ctx, tree, root)
	}
	named := plain.Merge(parseNpmrc(text), more)
	maps.DeleteFunc(named, func(key, _ string) bool { return !isRegistryKey(key) })
	return named, err
}

// explain excuses a package that was not found, if the base names its registry with a variable.
func (c registryChoice) explain(stage, output string) string {
	own, _ := c.registries()
	for _, key := range slices.Sorted(maps.Keys(c.ofBase)) {
		if stage == "install" && strings.Contains(c.ofBase[key], "${") && own[key] == "" && strings.Contains(output, "404") {
			return fmt.Sprintf("the base sets %s with a variable, which cordon does not fill in for a repository; set it in your own .npmrc", key)
		}
	}
	return ""
}

// pnpmRegistries says in npm's words which registries pnpm's own settings name.
func pnpmRegistries(ctx context.Context, tree ecosystem.Tree, root string) (npmrc, error) {
	settings, err := ReadYAML(ctx, tree, path.Join(root, PnpmWorkspace), MaxManifestSize)
	return registriesIn(settings), err
}

func registriesIn(settings map[string]any) npmrc {
	registries := Field[map[string]any](settings, "registries")
	rc := npmrc{"registry": cmp.Or(Field[string](registries, "default"), Field[string](settings, "registry"))}
	for scope := range registries {
		rc[scope+":registry"] = Field[string](registries, scope)
	}
	maps.DeleteFunc(rc, func(_, value string) bool { return value == "" })
	return rc
}

// settings returns those that rank as a project's .npmrc.
func (c registryChoice) settings() (npmrc, error) {
	rc, err := npmrc{}, error(nil)
	if c.yarn != nil {
		rc, err = c.yarn.hostSettings()
	} else if c.pnpm {
		rc, err = pnpmHostSettings()
	}
	return plain.Merge(rc, c.base), err
}

// pnpmHostSettings reads the files in which pnpm keeps its own registries and logins.
func pnpmHostSettings() (npmrc, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return npmrc{}, nil // With no home there are none.
	}
	text, _ := os.ReadFile(filepath.Join(config, "pnpm/config.yaml"))
	settings, _ := DecodeYAML(plain.Decode(text)) // pnpm would refuse it too, and npm's settings remain.
	rc := registriesIn(settings)
	err = errors.Join(rc.addFile(filepath.Join(config, "pnpm/rc")), rc.addFile(filepath.Join(config, "pnpm/auth.ini")))
	return rc, err
}

// usual returns all the settings, without asking npm.
func (c registryChoice) usual() (npmrc, error) {
	rc, err := c.settings()
	if err != nil {
		return nil, err
	}
	return usualSettings(rc)
}

// registries returns the registries among them.
func (c registryChoice) registries() (npmrc, error) {
	rc, err := c.usual()
	maps.DeleteFunc(rc, func(key, _ string) bool { return !isRegistryKey(key) })
	return rc, err
}

// upstream asks npm for the rest of the host's settings.
func (c registryChoice) upstream(ctx context.Context) (*upstream, error) {
	rc, err := c.settings()
	if err == nil {
		rc, err = hostConfig(ctx, rc)
	}
	if err != nil {
		return nil, err
	}
	return rc.upstream()
}
