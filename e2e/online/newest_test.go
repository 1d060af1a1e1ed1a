package online

import (
	"net/url"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

const msDigest = "sha512-6FlzubTLZG3J2a/NVCAleEhjzq5oxgHyaCU9yYXvcLsvoVaHJq/s5xXI6/XXP6tz7R9xAOtHnSO/tXtF3WRTlA=="

// The cases share a world, and so the Node.js that cordon downloads for these managers.
func TestNewestManagers(t *testing.T) {
	w := world(t)
	const test = "node -r ms -e 0 && echo ran $(cat /tmp/ran)."
	scripted := func(name string) string {
		return string(testbed.Tarball(t, files{"package.json": object{"name": name, "version": "1.0.0", "scripts": object{"postinstall": "echo " + name + " >> /tmp/ran"}}.String()}))
	}

	wants := object{"ms": "2.1.3", "allowed": "file:allowed.tgz", "other": "file:other.tgz"}
	lock := func(ms object) string {
		packages := object{"": object{"dependencies": wants}, "node_modules/ms": ms}
		for _, name := range []string{"allowed", "other"} {
			packages["node_modules/"+name] = object{"version": "1.0.0", "resolved": "file:" + name + ".tgz", "hasInstallScript": true}
		}
		return object{"lockfileVersion": 3, "packages": packages}.String()
	}
	repo := w.Repo(files{
		"package.json": object{
			"packageManager": "npm@12.2.3", "dependencies": wants, "allowScripts": object{"file:allowed.tgz": true},
			"scripts": object{"preinstall": "echo before >> /tmp/ran", "prepare": "echo after >> /tmp/ran", "test": test},
		}.String(),
		"allowed.tgz": scripted("allowed"), "other.tgz": scripted("other"),
		"package-lock.json":   lock(object{"version": "2.1.3", "integrity": msDigest, "resolved": "https://company.invalid/ms/-/ms-2.1.3.tgz"}),
		"npm-shrinkwrap.json": lock(object{"version": "2.0.0"}),
	})
	r := w.Check(report.Passed, repo.Dir)
	testbed.Contains(t, r.Stages[3].OutputTail, "ran before allowed after.")
	for _, d := range r.Dependencies {
		if d.File != "package-lock.json" || d.Name == "ms" && d.Version != "2.1.3" {
			t.Errorf("npm 12 did not install %+v", d)
		}
	}

	for _, version := range []string{"11.8.0", "12.31.0"} {
		r := w.Check(report.Passed, w.Repo(files{
			"package.json": object{"packageManager": "pnpm@" + version, "dependencies": object{"ms": "2.1.3"}, "scripts": object{"postinstall": "echo root >> /tmp/ran", "test": test}}.String(),
			"pnpm-lock.yaml": `lockfileVersion: '9.0'
settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
importers:
  .: {dependencies: {ms: {specifier: 2.1.3, version: 2.1.3}}}
packages:
  ms@2.1.3:
    resolution: {integrity: ` + msDigest + `, tarball: https://company.invalid/feed/ms/-/ms-2.1.3.tgz}
snapshots:
  ms@2.1.3: {}
`,
		}).Dir)
		testbed.Contains(t, r.Stages[3].OutputTail, "ran root.")
	}
}

func TestYarnsOwnRegistryIsNoStrangeSource(t *testing.T) {
	w := world(t)
	w.Output(w.Command("npm", "install", "--prefix", "tools", "--ignore-scripts", "--no-audit", "--no-update-notifier", "yarn@1.22.22")).Want(0)
	defaultOf := func(args ...string) string {
		ask := w.Command(args[0], args[1:]...)
		ask.Env = []string{"HOME=" + w.Dir, testbed.NewWorld(t).Env[0], "npm_config_globalconfig=/nonexistent"}
		address, err := url.Parse(strings.TrimSpace(w.Output(ask).Want(0).Stdout))
		testbed.Must(t, err)
		return address.Host
	}
	from := func(host string) files {
		return files{"yarn.lock": "# yarn lockfile v1\n\nms@2.1.3:\n  version \"2.1.3\"\n  resolved \"https://" + host + "/ms/-/ms-2.1.3.tgz\"\n  integrity " + msDigest + "\n"}
	}
	repo := w.Repo(from(defaultOf("npm", "config", "get", "registry")).With(files{"package.json": object{"dependencies": object{"ms": "2.1.3"}}.String()}))
	repo.OpenPR("1", from(defaultOf(w.Dir+"/tools/node_modules/.bin/yarn", "config", "get", "registry", "--no-default-rc", "--offline")))
	repo.OpenPR("2", from("registry.yarn.invalid"))
	for pr, strange := range map[string]bool{"1": false, "2": true} {
		said := w.Output(w.Command(w.Cordon, "scan", repo.Dir, "--pr", pr, "--no-audit", "--json")).Want(0).Stdout + w.Run(repo.Dir, "--pr", pr, "--plan", "--test", "true").Stdout
		testbed.Equal(t, "a finding and a warning for "+pr, []bool{strings.Contains(said, "tampered-lockfile"), strings.Contains(said, "changes where")}, []bool{strange, strange})
	}
}
