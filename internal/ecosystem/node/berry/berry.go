// Package berry plans the check of a project that modern Yarn, version 2 or
// later, manages. It reads the pull request's files, and trusts none of them with
// more than choosing what the sandbox runs.
package berry

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// Plan takes a project whose yarn.lock, or pin, is modern Yarn's.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	yarn, err := node.FindYarn(ctx, project)
	if err != nil || yarn == nil || !yarn.Modern {
		return nil, err
	}
	lock, err := readLockfile(ctx, project.Head, yarn.Root)
	if err != nil {
		return nil, err
	}
	recipe, err := yarn.Recipe(ctx, lock.packages, func(ctx context.Context, tree ecosystem.Tree) ([]node.Locked, error) {
		lock, err := readLockfile(ctx, tree, yarn.Root)
		return lock.packages, err
	})
	if err != nil {
		return nil, err
	}
	version, exact := release(yarn.Pin, lock)
	if !exact {
		yarn.Pin.Hash = ""
		if yarn.Pin.Version != "" && !node.Satisfies(version, yarn.Pin.Version) {
			recipe.Warn("The project asks for Yarn %.40s, and cordon ran %.40s, the nearest in the registry.", yarn.Pin.Version, version)
		}
	}
	node.Provide(recipe, node.Package{Name: "@yarnpkg/cli-dist", Version: version}, yarn.Pin.Hash)
	var packed []string
	for _, git := range recipe.Install.Git {
		packed = append(packed, git.Name)
	}
	yarn.PacksGit(recipe, packed)

	recipe.Guest.Env["YARN_ENABLE_TELEMETRY"] = "false"
	// Yarn drops YARN_IGNORE_PATH before it runs a script, which may call it again.
	recipe.Guest.Env["YARN_YARN_PATH"] = node.ManagerDir + "/bin/yarn.js"
	if version == "4" || node.Satisfies(version, ">=4") {
		// It asks the registry about every package at each install, the build's too.
		recipe.Guest.Env["YARN_ENABLE_HARDENED_MODE"] = "false"
	}
	two := strings.HasPrefix(version, "2")
	plugins, err := replaceSettings(recipe, yarn, two)
	if err != nil {
		return nil, err
	}
	if len(plugins) > 0 {
		recipe.Warn("The project's Yarn plugins were off during the install, and on afterwards: %.500s.", strings.Join(plugins, ", "))
	}
	node.AddExplanation(recipe, differences{version, exact, len(plugins) > 0, packed}.explain)

	frozen, skip := "yarn install --immutable", " --mode=skip-build"
	if two {
		skip = " --skip-builds"
	}
	install := frozen + skip
	if !yarn.Locked {
		// The empty file marks the top of the project.
		install = "touch yarn.lock && YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install" + skip
	}
	recipe.Install.Command = node.InRoot(project, yarn.Root, install)
	// A second install finds everything in the cache, and builds what the first did not.
	recipe.Build.Command = node.InRoot(project, yarn.Root, frozen+" --inline-builds")
	yarn.Reusable(recipe, lock.packages)
	return recipe, nil
}

//go:embed plugin.js
var plugin []byte

// settingsName is the file that the install stage reads in place of .yarnrc.yml.
const settingsName = ".cordon.yarnrc.yml"

// withheld lists the settings that choose a host, or run the project's code.
var withheld = []string{
	"yarnPath", "plugins", "enableConstraintsChecks", "injectEnvironmentFiles",
	"npmRegistryServer", "npmRegistries", "npmScopes", "npmAlwaysAuth", "npmAuthToken", "npmAuthIdent",
	"httpProxy", "httpsProxy", "networkSettings", "unsafeHttpWhitelist",
	"caFilePath", "httpsCaFilePath", "httpsCertFilePath", "httpsKeyFilePath",
}

// replaceSettings gives the install stage copies of the project's settings without
// those withheld, which variables cannot all override. It returns the plugins left out.
func replaceSettings(recipe *ecosystem.Recipe, yarn *node.Yarn, two bool) (plugins []string, err error) {
	maps.Copy(recipe.Install.Env, map[string]string{
		"YARN_RC_FILENAME": settingsName, "YARN_NPM_REGISTRY_SERVER": strings.TrimSuffix(node.MirrorURL, "/"),
		"YARN_UNSAFE_HTTP_WHITELIST": node.MirrorHost, "YARN_PLUGINS": ecosystem.ToolDir + "/yarn/plugin.js",
		"YARN_HTTP_RETRY": "0", "YARN_HTTP_TIMEOUT": "900000", // The mirror retries, and keeps the time.
	})
	node.AddFile(recipe, "yarn/plugin.js", plugin)
	for i, folder := range yarn.Settings {
		if folder.Modern == nil {
			continue
		}
		kept := maps.Clone(folder.Modern)
		maps.DeleteFunc(kept, func(key string, value any) bool { return value == nil || slices.Contains(withheld, key) })
		plugins = append(plugins, node.YarnPlugins(folder.Modern)...)
		if len(plugins) > 0 && !two {
			recipe.Install.Env["YARN_ENABLE_STRICT_SETTINGS"] = "false" // A plugin's own settings are unknown without it.
		}
		text, err := json.Marshal(kept)
		if err != nil {
			return nil, err
		}
		// Relative paths count from the file's folder, so it has to be there.
		name, target := fmt.Sprint("yarn/settings-", i), ecosystem.Quote("./"+path.Join(folder.Dir, settingsName))
		node.AddFile(recipe, name, text)
		recipe.Install.Setup = node.Then(recipe.Install.Setup, node.InRoot(yarn.Project, ".", "cp "+ecosystem.ToolDir+"/"+name+" "+target))
		recipe.Install.Cleanup = node.Then(recipe.Install.Cleanup, node.InRoot(yarn.Project, ".", "rm "+target))
	}
	return plugins, nil
}

// differences is how cordon's install is not the project's own.
type differences struct {
	version           string
	exact, hasPlugins bool
	git               []string
}

var (
	needsPlugin = regexp.MustCompile(`isn't supported by any (?:of the )?available|Unrecognized or legacy configuration`)
	// Yarn prints the lines that it would write. These come from the release alone.
	releaseDiffers = regexp.MustCompile(`YN0028: .*\+ +(?:version: \d+\s|cacheKey: |resolution: .*builtin<)`)
	notPacked      = regexp.MustCompile(`YN00(?:58|18): (?:│ )?(@?[^@\s]+)@`)
)

func (d differences) explain(stage, output string) string {
	rewritten := strings.Contains(output, "YN0028")
	switch m := notPacked.FindStringSubmatch(output); {
	case stage != "install":
	case d.hasPlugins && (rewritten || needsPlugin.MatchString(output)):
		return "the install may need the project's Yarn plugins, which cordon leaves out; to load them, use --install 'YARN_RC_FILENAME=.yarnrc.yml yarn install --immutable'"
	case !d.exact && (releaseDiffers.MatchString(output) || needsPlugin.MatchString(output)):
		return fmt.Sprintf("the project was set up with another Yarn than %s, which cordon ran; pin a release that the registry has with packageManager", d.version)
	case m != nil && slices.Contains(d.git, m[1]):
		return fmt.Sprintf("Yarn could not build the git dependency %s as the lockfile has it with only the registry in reach", m[1])
	}
	return ""
}
