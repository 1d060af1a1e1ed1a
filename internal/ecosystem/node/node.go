// Package node holds what the package managers of Node.js share: package.json,
// .npmrc and the registry's protocol. Of a repository's files it lets only the
// base's choose a registry, and none of them a credential.
package node

import (
	"context"
	"regexp"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

const ecosystemName = "npm"

// Ecosystem describes Node.js, with these package managers.
func Ecosystem(managers ...ecosystem.Planner) *ecosystem.Ecosystem {
	return &ecosystem.Ecosystem{
		Name: ecosystemName, Manifest: "package.json", InstallReads: readByInstalls, Claim: claim, Managers: managers, Amend: amend,
		Triggers: triggers, Popular: popular,
		OSV: "npm", Versions: ecosystem.SemVer,
		Tests: testFiles, CAVariable: "NODE_EXTRA_CA_CERTS",
		Tools: []ecosystem.Tool{
			{Name: "node", Line: "node --version", Users: "Node projects", Apt: "nodejs", Dnf: "nodejs", Pacman: "nodejs"},
			{Name: "npm", Line: "npm --version", Users: "Node projects", Apt: "npm", Dnf: "npm", Pacman: "npm"},
			{Name: "headers", Line: `ls -d "$NODE_PREFIX/include/node/node.h"`, Users: "native addons", Apt: "libnode-dev", Dnf: "nodejs-devel", Pacman: "nodejs"},
		},
		MissingTool: regexp.MustCompile(`gyp ERR! stack Error: (?:not found: (\w+)|Could not find any (Python))` +
			`|(?s:GetCompilerPredefines.*\nFileNotFoundError: [^\n]*'([\w./+-]{1,80})')`),
		HostRegistry: func(ctx context.Context, _ *mirror.Mirror) ([]string, error) {
			rc, err := hostConfig(ctx, nil)
			return []string{rc["registry"]}, err
		},
		RegistryEnv: func(address string) map[string]string {
			return map[string]string{"npm_config_registry": address, "npm_config_replace_registry_host": "always"}
		},
	}
}

func claim(ctx context.Context, project ecosystem.Project) (ecosystem.Claim, error) {
	manifest, err := ReadManifest(ctx, project.Head, project.Dir)
	switch {
	case err != nil || manifest == nil && !project.Has(PnpmWorkspace):
		return ecosystem.NoClaim, err
	case manifest != nil && manifest.HasTest():
		return ecosystem.Declared, nil
	}
	members, _ := Workspaces(ctx, project, project.Dir) // Planning will say what is wrong.
	if tested, _ := AnyHasTest(ctx, project.Head, members); tested {
		return ecosystem.Declared, nil
	}
	if chosen, _ := Choose(ctx, project); chosen.Name == "bun" && HasTestFile(project) {
		return ecosystem.Conventional, nil
	}
	return ecosystem.Untested, nil
}
