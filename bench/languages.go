//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"cordon/internal/report"
)

// fromRegistry is a workload that both sides install from this machine's own registry, with its settings and download caches.
func (b *bench) fromRegistry(name string, commands ...[]string) *project {
	p := b.project(name, "", func() (files, error) { return readFolder(filepath.Join(workloads, name)) })
	p.commands, p.online, p.passed = commands, true, regexp.MustCompile(`(\d+) passed|Results ?:(?s:.*?)Tests run: (\d+)`)
	return p
}

func (b *bench) languageRows() [][]row {
	repeat := func(name, title string, p *project, limit float64) []row {
		return []row{{name: name, title: title, subject: p.warmCheck(new(true)), against: p.warmBaseline(), target: target{atMost, limit}}}
	}
	python := b.fromRegistry("python", []string{"python3", "-m", "venv", ".venv"}, []string{".venv/bin/pip", "install", "-e", ".[test]"}, []string{".venv/bin/pytest", "tests"})
	return [][]row{
		repeat("warm-no-lockfile", "No lockfile, 200 packages", b.unlocked(b.bundled("vitest", "")), 0.8),
		repeat("warm-python", "Python project seen before", python, 0.5),
		repeat("warm-go", "Go module seen before", b.goModule(), 2),
		repeat("warm-rust", "Rust crate seen before", b.fromRegistry("cargo", []string{"cargo", "test"}), 0.8),
		repeat("warm-java", "Maven project seen before", b.fromRegistry("maven", []string{"mvn", "--batch-mode", "test"}), 0.8),
	}
}

// unlocked is a project less its lockfile. The registry has only the versions that the lockfile names.
func (b *bench) unlocked(locked *project) *project {
	p := b.project(locked.name+"-unlocked", "", func() (files, error) {
		content, err := readFolder(filepath.Join(workloads, locked.name))
		delete(content, "package-lock.json")
		content[".npmrc"] = []byte("legacy-peer-deps=true\n") // It lacks the optional peers too.
		return content, errors.Join(err, locked.prepare())
	})
	p.commands = [][]string{{"npm", "install"}, {"npm", "test"}}
	return p
}

// triageRow takes one round, since each side is twenty runs.
func (b *bench) triageRow(of *project) row {
	const pulls = 20
	p := b.project(of.name+"-inbox", "", func() (files, error) {
		if err := of.prepare(); err != nil {
			return nil, err
		}
		content, err := readFolder(filepath.Join(workloads, of.name))
		lock, _, unread := output(b.command(of.repo(), nil, "git", "show", "main:package-lock.json"))
		content["package-lock.json"] = []byte(lock)
		return content, errors.Join(err, unread)
	})
	triage := &side{name: "cordon", once: true, prepare: func() (trial, error) {
		err := p.checkOnce()
		for pr := 2; pr <= pulls && err == nil; pr++ {
			err = p.open(pr, files{"CHANGES.md": []byte(strconv.Itoa(pr))})
		}
		return b.inFolder(func(dir string) (sample, error) {
			out, took, err := output(b.command(dir, []string{"CORDON_HOME=" + p.home()}, b.cordon, "triage", p.repo(), "--no-audit", "--json"))
			var table struct{ Items []report.Report }
			if err := errors.Join(err, json.Unmarshal([]byte(out), &table)); err != nil || len(table.Items) != pulls {
				return sample{}, fmt.Errorf("%d reports: %w", len(table.Items), err)
			}
			s := timed(took)
			for _, r := range table.Items {
				s.tests, err = r.Tests, errors.Join(err, verify(&r, nil))
			}
			return s, err
		}), err
	}}
	oneByOne := &side{name: "no sandbox", once: true, prepare: func() (trial, error) {
		return func() (sample, error) {
			all := timed(0)
			for range pulls {
				s, err := p.baseline(p.caches())()
				if err != nil {
					return all, err
				}
				all.values[elapsed] += s.values[elapsed]
				all.tests = s.tests
			}
			return all, nil
		}, p.warm()
	}}
	return row{name: "triage-20", title: "Triage of 20 pull requests, 200 packages", subject: triage, against: oneByOne, target: target{atMost, 0.5}}
}
