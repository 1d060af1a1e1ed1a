// Package audit compares two commits' dependencies, and asks deps.dev and OSV
// what is known of them. It trusts neither a lockfile nor an answer's form, and
// calls a package clean only when every source has answered for it.
package audit

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"
)

// DefaultTimeout is a little more than OSV allows itself for one query.
const DefaultTimeout = 45 * time.Second

// Options says whom an audit asks.
type Options struct {
	// DepsDevURL, OSVURL and OSVExportURL are base addresses. Empty means the public service.
	DepsDevURL, OSVURL, OSVExportURL string
	// OfflineDir, if set, holds OSV's data, and an audit asks neither service.
	OfflineDir string
	// CacheDir, if set, is where answers are kept.
	CacheDir string
	// Timeout bounds the look-ups together. Zero means DefaultTimeout.
	Timeout time.Duration
}

// Validate finds the mistakes that can be found without asking anyone.
func (o Options) Validate() error {
	for flag, address := range map[string]string{"--depsdev-url": o.depsDev().base, "--osv-url": o.osv().base, "--osv-export-url": o.osvExport().base} {
		if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return fmt.Errorf("%s takes an http or https address", flag)
		}
	}
	if o.Timeout < 0 {
		return errors.New("--audit-timeout takes a time such as 90s")
	}
	if o.OfflineDir != "" {
		if _, err := os.ReadDir(o.OfflineDir); err != nil {
			return fmt.Errorf("--osv-offline takes a folder of OSV's data: %w", err)
		}
	}
	return nil
}

func (o Options) timeout() time.Duration { return cmp.Or(o.Timeout, DefaultTimeout) }

func (o Options) depsDev() service {
	return service{"deps.dev", strings.TrimRight(cmp.Or(o.DepsDevURL, "https://api.deps.dev"), "/")}
}

func (o Options) osv() service {
	return service{"OSV", strings.TrimRight(cmp.Or(o.OSVURL, "https://api.osv.dev"), "/")}
}

func (o Options) osvExport() service {
	return service{"OSV's export", strings.TrimRight(cmp.Or(o.OSVExportURL, "https://osv-vulnerabilities.storage.googleapis.com"), "/")}
}
