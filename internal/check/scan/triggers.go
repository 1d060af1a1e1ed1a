package scan

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

const (
	onOpen    = "when the folder is opened in an editor"
	onCommit  = "from a git hook"
	onAgent   = "when a coding agent starts or works in the folder"
	onEnter   = "when a shell enters the folder"
	onInstall = "when the dependencies are installed"
	// taskFiles hold VS Code's tasks, which count only if they run when the folder is opened.
	taskFiles      = ".vscode/tasks.json *.code-workspace"
	editorFiles    = ".vscode/settings.json *.code-workspace"
	containerFiles = "devcontainer.json .devcontainer.json"
	agentFiles     = ".claude/settings.json .claude/settings.local.json .gemini/settings.json .qwen/settings.json .cursor/hooks.json .windsurf/hooks.json " +
		".codex/hooks.json .github/hooks/*.json .kiro/hooks/*"
	mcpFiles = ".mcp.json .*/mcp.json .kiro/settings/mcp.json .gemini/settings.json .zed/settings.json opencode.json opencode.jsonc " + editorFiles
	// editorKeys name a program, or what a terminal starts with.
	editorKeys = "terminal.integrated.env terminal.integrated.profiles terminal.integrated.shell* terminal.integrated.automation* task.allowautomatictasks " +
		"security.workspace *.path *.*executablepath *.*.executablepath *.nodepath *.runtime *.prettierpath *.*interpreterpath *.alternatetools " +
		"*.server.path *.*.overridecommand *.*commandline chat.tools.*autoapprove chat.tools.*.autoapprove emeraldwalk.runonsave"
)

// general has the triggers that belong to no ecosystem of cordon's.
var general = []ecosystem.Trigger{
	{Files: taskFiles, When: onOpen, Format: ecosystem.JSON, Keys: "tasks"},
	{
		Files: editorFiles, When: onOpen, Format: ecosystem.JSON, Keys: editorKeys + strings.ReplaceAll(" "+editorKeys, " ", " settings."),
		Except: `^(?:\$\{workspaceFolder\}/|\./)?\.?venv/bin/python3?$`,
	},
	{Files: ".zed/settings.json", When: onOpen, Format: ecosystem.JSON, Keys: "lsp.*.binary formatter.external languages.*.formatter.external terminal.shell"},
	{Files: ".idea/startup.xml .idea/watchertasks.xml .nvim.lua .nvimrc .exrc .lazy.lua", When: onOpen},
	{Files: ".dir-locals.el", When: onOpen, Lines: `\(\s*eval\b`},
	{Files: containerFiles, When: "on your own machine, before the dev container starts", Format: ecosystem.JSON, Keys: "initializecommand"},
	{
		Files: containerFiles, When: "in the dev container", Format: ecosystem.JSON, Usual: true,
		Keys: "oncreatecommand updatecontentcommand postcreatecommand poststartcommand postattachcommand",
	},
	{Files: containerFiles, When: "with the dev container, and can open your machine to it", Format: ecosystem.JSON, Keys: "mounts workspacemount runargs privileged capadd"},
	{Files: ".gitpod.yml", When: "when a workspace starts", Format: ecosystem.YAML, Keys: "tasks.*.before tasks.*.init tasks.*.command", Usual: true},
	{Files: ".envrc .autoenv .autoenv.zsh", When: onEnter, Format: ecosystem.Shell},
	{Files: "mise.toml .mise.toml mise.local.toml .config/mise.toml mise/config.toml", When: onEnter, Format: ecosystem.TOML, Keys: "hooks watch_files env._.source"},
	{Files: "flake.nix shell.nix", When: onEnter, Lines: `\bshellHook\b`},
	{Files: ".husky/* .githooks/* githooks/* git-hooks/* .git-hooks/* .hooks/* .lefthook/*/*", When: onCommit, Format: ecosystem.Shell},
	{Files: ".huskyrc* .simple-git-hooks.* .lintstagedrc* lint-staged.config.* .overcommit.yml", When: onCommit},
	{
		Files: "lefthook*.yml .lefthook*.yml lefthook*.yaml .lefthook*.yaml", When: onCommit, Format: ecosystem.YAML,
		Keys: "*.commands.*.run *.scripts *.jobs.*.run *.jobs.*.script *.jobs.*.group rc remotes extends lefthook",
	},
	{Files: ".pre-commit-config.yaml .pre-commit-config.yml", When: onCommit, Format: ecosystem.YAML, Keys: "repos.*.repo repos.*.hooks.*.entry", Except: `^(?:local|meta)$`},
	{Files: "config .gitconfig", When: "when git is used in that folder", Lines: `(?i)^\s*(?:\[core\]\s*)?(?:fsmonitor|hookspath|sshcommand|smudge|textconv)\s*=`},
	{
		Files: agentFiles, When: onAgent, Format: ecosystem.JSON,
		Keys: "hooks.*.*.hooks.*.command hooks.*.*.hooks.*.url hooks.*.*.command hooks.*.*.bash hooks.*.*.powershell then.command " +
			"statusline.command *helper awsauthrefresh awscredentialexport env enableallprojectmcpservers enabledmcpjsonservers permissions.defaultmode",
	},
	{
		Files: mcpFiles, When: onAgent, Format: ecosystem.JSON,
		Keys: "mcpservers.*.command mcpservers.*.args mcpservers.*.env mcpservers.*.url servers.*.command servers.*.args servers.*.url " +
			"context_servers mcp.servers settings.mcp mcp.*.command",
	},
	{Files: ".codex/config.toml", When: onAgent, Format: ecosystem.TOML, Keys: "mcp_servers notify hooks"},
	{Files: "composer.json", When: onInstall, Format: ecosystem.JSON, Scripts: "scripts", Keys: "scripts.pre-* scripts.post-* config.allow-plugins"},
	{Files: "gemfile *.gemspec extconf.rb podfile", When: onInstall, Lines: "\\b(?:system|exec|spawn|popen|Net::HTTP)\\b|%x\\W|`(?:[^g`]|g[^i`])[^`]*`\\s*$"},
	{Files: "*.csproj *.vbproj *.fsproj *.vcxproj directory.build.props directory.build.targets", When: "when the project is built", Lines: `<Exec\s|<P\w+BuildEvent>`},
}

// trigger is one that is ready for use.
type trigger struct {
	ecosystem.Trigger
	files         [][]string
	except, lines func() *regexp.Regexp
}

var allTriggers = sync.OnceValue(func() (all []trigger) {
	declared := slices.Clone(general)
	for _, e := range catalog.All {
		declared = append(declared, e.Triggers...)
	}
	for _, t := range declared {
		one := trigger{Trigger: t, except: pattern(cmp.Or(t.Except, `^$`)), lines: pattern(t.Lines)}
		for files := range strings.FieldsSeq(t.Files) {
			one.files = append(one.files, strings.Split(files, "/"))
		}
		all = append(all, one)
	}
	return all
})

// triggersOf ignores letter case, as the file systems of macOS and Windows do.
func triggersOf(name string) (found []trigger) {
	parts := strings.Split(strings.ToLower(name), "/")
	for _, t := range allTriggers() {
		if slices.ContainsFunc(t.files, func(end []string) bool { return len(parts) >= len(end) && matchParts(end, parts[len(parts)-len(end):]) }) {
			found = append(found, t)
		}
	}
	return found
}

// holdsTriggers reports whether tools look for settings in a folder of that name.
func holdsTriggers(name string) bool {
	base := strings.ToLower(path.Base(name))
	return base == ".devcontainer" || slices.ContainsFunc(allTriggers(), func(t trigger) bool {
		return slices.ContainsFunc(t.files, func(end []string) bool { return len(end) > 1 && end[0] == base })
	})
}

// watched reports whether a file, though unchanged, can make a change to another file run by itself.
// It is to be asked of the files whose home holds a change.
func watched(name string) bool {
	return slices.ContainsFunc(triggersOf(name), func(t trigger) bool { return t.Format != "" })
}

// home is the folder that the commands in a file of settings run in.
func home(name string) string {
	dir := path.Dir(name)
	if holdsTriggers(dir) {
		return path.Dir(dir)
	}
	return dir
}
