//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/report"
)

// compareRow times --compare with a known base against a plain check of the same bug fix.
// The fix edits code and a test file, so it needs both mixtures, which run that one file of the three.
func (p *project) compareRow() row {
	const pr, added = 9000, "refuses an endless order"
	open := sync.OnceValue(func() error {
		content, err := readFolder(filepath.Join(workloads, "vitest"))
		if err := errors.Join(err, p.checkOnce()); err != nil {
			return err
		}
		return p.open(pr, files{
			"src/order.ts": bytes.Replace(content["src/order.ts"], []byte("positive() }"), []byte("positive().max(1e6) }"), 1),
			"test/order.test.ts": fmt.Appendf(content["test/order.test.ts"],
				"\ntest('%s', () => expect(Order.safeParse(order(1e9)).success).toBe(false));\n", added),
		})
	})
	plain := checking{project: p, pr: pr, kept: true, cached: new(true)}
	first := plain
	first.flags = []string{"--compare"}
	known := first
	known.shows = func(r *report.Report) error {
		if c := r.Compare; !c.BaseReused || c.State != report.Told || c.OldTests.State != report.Told || !slices.Equal(c.FailOnBase, []string{added}) {
			return fmt.Errorf("this row needs a reused base and one test that fails on it, and the comparison is %+v", *c)
		}
		return nil
	}
	return row{
		name: "compare", title: "`--compare` with a known base, 200 packages", target: target{atMost, 2.5},
		subject: &side{name: "cordon", prepare: func() (trial, error) {
			err := open()
			if err == nil {
				_, err = first.trial()()
			}
			return known.trial(), err
		}},
		against: &side{name: "plain check", prepare: func() (trial, error) { return plain.trial(), open() }},
	}
}
