//go:build linux

package main

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

const workloads = "bench/workloads"

// project is a workload: a repository whose pull request 1 changes no dependency.
type project struct {
	bench *bench
	name  string
	// commands are the baseline's, after the clone.
	commands [][]string
	// bumped is the direct dependency that later pull requests change.
	bumped string
	// prepare makes the repository, and warm fills the baseline's caches too.
	prepare, warm func() error
	// seen says that cordon has checked it.
	seen bool
	// online gives both sides this machine's settings, and so its registry.
	online bool
	// passed, if not nil, finds the numbers of tests that passed in the baseline's output.
	passed *regexp.Regexp
}

func (p *project) dir() string    { return filepath.Join(p.bench.prepared(), p.name) }
func (p *project) repo() string   { return filepath.Join(p.dir(), "repo") }
func (p *project) caches() string { return filepath.Join(p.dir(), "caches") }

func (p *project) home() string { return filepath.Join(p.bench.scratch, "cordon-"+p.name) }

func (p *project) command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := p.bench.command(dir, env, args...)
	if p.online {
		cmd.Env = append(append(os.Environ(), "CI=true", "CORDON_URL="), env...)
	}
	return cmd
}

// project makes nothing until a row needs it. content also publishes its packages.
func (b *bench) project(name, bumped string, content func() (files, error)) *project {
	p := &project{bench: b, name: name, bumped: bumped, commands: [][]string{{"npm", "ci"}, {"npm", "test"}}}
	p.prepare = sync.OnceValue(func() error {
		if _, err := os.Stat(filepath.Join(p.dir(), "ready")); err == nil {
			return nil
		}
		log.Print("  preparing ", name)
		base, err := content()
		if err == nil {
			err = p.create(base)
		}
		return err
	})
	p.warm = sync.OnceValue(func() error {
		err := p.prepare()
		if err == nil {
			_, err = warmed(p.baseline(p.caches()))
		}
		return err
	})
	return p
}

func (p *project) create(base files) error {
	if err := errors.Join(os.RemoveAll(p.dir()), base.write(p.repo())); err != nil {
		return err
	}
	if err := p.git("init -qb main", "add -A", "commit -qm Start"); err != nil {
		return err
	}
	if err := errors.Join(p.open(1, files{"CHANGES.md": []byte("A pull request.\n")}), p.git("repack -adq")); err != nil {
		return err
	}
	return files{"ready": nil}.write(p.dir())
}

func (p *project) git(lines ...string) error {
	for _, line := range lines {
		args := strings.Fields("git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 -c maintenance.auto=false " + line)
		if _, _, err := output(p.bench.command(p.repo(), nil, args...)); err != nil {
			return err
		}
	}
	return nil
}

// open commits changes on top of main, as a pull request and as a branch to clone.
func (p *project) open(pr int, changes files) error {
	if err := errors.Join(p.git(fmt.Sprintf("checkout -qfB pr-%d main", pr)), changes.write(p.repo())); err != nil {
		return err
	}
	return p.git("add -A", "commit -qm Change", fmt.Sprintf("update-ref refs/pull/%d/head HEAD", pr), "checkout -q main")
}

// bump publishes the bumped package again as a later version, and opens a pull
// request that moves to it.
func (p *project) bump(pr int) error {
	var lock, manifest, own object
	for name, into := range map[string]*object{"package-lock.json": &lock, "package.json": &manifest} {
		text, _, err := output(p.bench.command(p.repo(), nil, "git", "show", "main:"+name))
		if err := errors.Join(err, json.Unmarshal([]byte(text), into)); err != nil {
			return err
		}
	}
	entry := child(lock, "packages", "node_modules/"+p.bumped)
	old := fmt.Sprint(entry["version"])
	tarball, err := os.ReadFile(filepath.Join(p.bench.registry.dir, tarballPath(p.bumped, old)))
	if err != nil {
		return err
	}
	content, err := unpack(tarball)
	if err := errors.Join(err, json.Unmarshal(content["package.json"], &own)); err != nil {
		return err
	}
	version := fmt.Sprintf("%s.%d", old[:strings.LastIndexByte(old, '.')], 1000+pr)
	own["version"] = version
	content["package.json"] = encode(own)
	tarball, err = pack(content)
	if err != nil {
		return err
	}
	if err := p.bench.registry.publish(tarball, entry); err != nil {
		return err
	}
	child(manifest, "dependencies")[p.bumped] = "^" + version
	child(lock, "packages", "", "dependencies")[p.bumped] = "^" + version
	return p.open(pr, files{"package.json": encode(manifest), "package-lock.json": encode(lock)})
}

func child(o object, keys ...string) object {
	for _, key := range keys {
		o, _ = o[key].(object)
	}
	return o
}

// download runs a package manager on a copy of a workload. It alone has this
// machine's settings, and so its registry.
func (b *bench) download(content files, env []string, args ...string) error {
	dir := filepath.Join(b.scratch, "download")
	defer remove(dir)
	if err := content.write(dir); err != nil {
		return err
	}
	cmd := b.command(dir, nil, args...)
	cmd.Env = append(os.Environ(), env...)
	_, _, err := output(cmd)
	return err
}

// bundled is an npm project of the workloads folder. Its lockfile gains download
// addresses, without which npm would ask for every packument even with a warm cache.
func (b *bench) bundled(name, bumped string) *project {
	return b.project(name, bumped, func() (files, error) {
		var lock object
		content, err := readFolder(filepath.Join(workloads, name))
		if err := errors.Join(err, json.Unmarshal(content["package-lock.json"], &lock)); err != nil {
			return nil, err
		}
		cache := filepath.Join(b.work, "downloads/npm")
		if err := b.download(content, nil, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-update-notifier", "--prefer-offline", "--cache", cache); err != nil {
			return nil, err
		}
		for place := range child(lock, "packages") {
			if place == "" {
				continue
			}
			entry := child(lock, "packages", place)
			digest, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(fmt.Sprint(entry["integrity"]), "sha512-"))
			if err != nil || len(digest) != 64 {
				return nil, fmt.Errorf("%s has no SHA-512 digest in the lockfile of %s", place, name)
			}
			id := hex.EncodeToString(digest)
			tarball, err := os.ReadFile(filepath.Join(cache, "_cacache/content-v2/sha512", id[:2], id[2:4], id[4:]))
			if errors.Is(err, fs.ErrNotExist) && entry["optional"] == true { // It is for another platform.
				own := place[strings.LastIndex(place, "node_modules/")+len("node_modules/"):]
				entry["resolved"] = b.registry.url + "/" + tarballPath(own, fmt.Sprint(entry["version"]))
				continue
			}
			if err := errors.Join(err, b.registry.publish(tarball, entry)); err != nil {
				return nil, fmt.Errorf("%s: %w", place, err)
			}
		}
		content["package-lock.json"] = encode(lock)
		return content, nil
	})
}

func (b *bench) goModule() *project {
	p := b.project("go", "", func() (files, error) {
		content, err := readFolder(filepath.Join(workloads, "go"))
		if err != nil {
			return nil, err
		}
		return content, b.download(content, []string{"GOMODCACHE=" + filepath.Join(b.work, "downloads/go"), "GOFLAGS=-modcacherw"}, "go", "mod", "download")
	})
	p.commands = [][]string{{"go", "test", "-v", "-count=1", "./..."}}
	return p
}
