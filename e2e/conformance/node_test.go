package conformance

import (
	"cordon/internal/ecosystem/node"

	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/testbed"
)

func init() {
	fixtures["npm"] = []fixture{
		nodeManager{"yarn", "1.22.22", "yarn", "bin/yarn.js", "yarn.lock", "install --ignore-scripts"}.fixture(),
		nodeManager{"yarn", "4.9.4", "@yarnpkg/cli-dist", "bin/yarn.js", "yarn.lock", "install --mode=update-lockfile"}.fixture(),
		nodeManager{"pnpm", "10.33.0", "pnpm", "bin/pnpm.cjs", "pnpm-lock.yaml", "install --lockfile-only --ignore-scripts"}.fixture(),
		nodeManager{"bun", "1.5.0", "@oven/bun-linux-" + strings.Replace(node.Arch, "arm64", "aarch64", 1), "bin/bun", "bun.lock", "install --lockfile-only --ignore-scripts"}.fixture(),
		nodeManager{name: "npm", lockfile: "package-lock.json", lock: "install --package-lock-only --ignore-scripts"}.fixture(),
	}
}

// nodeManager is this machine's if it has no version.
type nodeManager struct {
	name, version string
	// pkg is its package, and program the script in that.
	pkg, program string
	// lock holds the arguments with which it writes its lockfile.
	lockfile, lock string
}

func (m nodeManager) fixture() fixture {
	return fixture{m.name + m.version, func(s *site, hostile string) project {
		registry := s.Registry()
		registry.Publish("honest", nil, files{"index.js": "module.exports = 42"})
		registry.Publish("hostile", object{"scripts": object{"postinstall": "sh hostile.sh"}}, files{"hostile.sh": hostile})
		manifest := object{"name": "project", "private": true, "scripts": object{"test": "node --test"}, "pnpm": object{"onlyBuiltDependencies": []string{"hostile"}}}
		command := []string{m.name}
		if m.version != "" {
			manifest["packageManager"] = m.name + "@" + m.version
			command = []string{"node", filepath.Join(registry.Copy(m.pkg, m.version), m.program)}
		}
		if m.name == "bun" {
			command, manifest["trustedDependencies"], manifest["scripts"] = command[1:], []string{"hostile"}, object{"test": "bun test --pass-with-no-tests"}
			testbed.Must(s.T, os.Chmod(command[0], 0o700))
		}
		dir := s.T.TempDir()
		locked := func(dependencies object) files {
			manifest["dependencies"] = dependencies
			files{"package.json": manifest.String()}.Write(s.T, dir)
			lock := s.Command(command[0], append(command[1:], strings.Fields(m.lock)...)...)
			lock.Dir, lock.Env = dir, append(slices.Clone(s.Env), "YARN_ENABLE_TELEMETRY=0")
			if m.pkg == "yarn" {
				lock.Env = append(lock.Env, "YARN_REGISTRY="+registry.URL, "YARN_DISABLE_SELF_UPDATE_CHECK=true")
			} else {
				lock.Env = append(lock.Env, "YARN_NPM_REGISTRY_SERVER="+registry.URL, "YARN_UNSAFE_HTTP_WHITELIST=127.0.0.1")
			}
			s.Output(lock).Want(0)
			text, err := os.ReadFile(filepath.Join(dir, m.lockfile))
			testbed.Must(s.T, err)
			return files{"package.json": manifest.String(), m.lockfile: string(text)}
		}
		test := func(want string) files {
			return files{"a.test.js": "require('node:test')('the answer', () => require('assert').equal(require('honest'), " + want + "))\n"}
		}
		p := project{
			manager: m.name, base: locked(object{"honest": "1.0.0"}), tests: test("42"), passes: 1, failing: test("41"),
			addHostile: locked(object{"honest": "1.0.0", "hostile": "1.0.0"}), honest: "honest@1.0.0", hostile: "hostile@1.0.0",
		}
		s.Setenv("npm_config_registry", s.front(registry))
		return p
	}}
}
