package node

import "cordon/internal/ecosystem"

const (
	onInstall = "when the dependencies are installed"
	onAnyUse  = "whenever the package manager is used"
)

var triggers = []ecosystem.Trigger{
	{
		Files: "package.json", When: onInstall, Format: ecosystem.JSON, Scripts: "scripts", Except: `^(?:husky(?: install)?|npx only-allow \w+)$`,
		Keys: "scripts.preinstall scripts.install scripts.postinstall scripts.prepublish scripts.preprepare scripts.prepare scripts.postprepare " +
			"scripts.dependencies scripts.pnpm:devpreinstall pnpm.configdependencies pnpm.dangerouslyallowallbuilds",
	},
	{Files: "package.json", When: "when you commit", Format: ecosystem.JSON, Scripts: "scripts", Keys: "husky.hooks simple-git-hooks githooks pre-commit lint-staged nano-staged config.ghooks"},
	{Files: "package.json", When: onAnyUse, Format: ecosystem.JSON, Keys: "packagemanager", Except: `^\w+@\d[\w.+-]*$`},
	{
		Files: ".npmrc", When: onAnyUse, Format: ecosystem.INI,
		Keys:   "script-shell shell git node-options node-gyp onload-script init-module editor browser viewer pnpmfile global-pnpmfile userconfig globalconfig",
		Except: `^--max[-_]old[-_]space[-_]size=\d+$`,
	},
	{Files: ".yarnrc", When: onAnyUse, Format: ecosystem.INI, Keys: "yarn-path script-shell env.node_options"},
	{Files: ".yarnrc.yml", When: onAnyUse, Format: ecosystem.YAML, Keys: "yarnpath plugins injectenvironmentfiles"},
	{Files: "pnpm-workspace.yaml", When: onAnyUse, Format: ecosystem.YAML, Keys: "scriptshell nodeoptions pnpmfile globalpnpmfile configdependencies dangerouslyallowallbuilds"},
	{Files: "bunfig.toml", When: "whenever Bun is used", Format: ecosystem.TOML, Keys: "preload install.security"},
	{Files: ".pnpmfile.cjs .pnpmfile.mjs .yarn/plugins/* .yarn/plugins/*/* .yarn/releases/*", When: onAnyUse},
	{Files: "binding.gyp", When: onInstall, Added: true, Lines: `[<>^]!|['"]action['"]`},
}
