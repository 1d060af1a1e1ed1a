package node

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// publicHosts returns a test for the hosts of the public registry, which are npm's default and Yarn's.
// Each manager is asked once, and only if it must be.
func publicHosts(ctx context.Context) func(host string) bool {
	npm, yarn := sync.OnceValue(func() string { return defaultHost(ctx) }), sync.OnceValue(func() string { return yarnHost(ctx) })
	return func(host string) bool {
		return host != "" && (host == npm() || looksLikeYarn.MatchString(host) && host == yarn())
	}
}

var (
	// looksLikeYarn spares a company's host the question.
	looksLikeYarn = regexp.MustCompile(`yarn`)
	yarnDefault   = regexp.MustCompile(`\bYARN_REGISTRY = ['"]([^'"]+)`)
)

// yarnHost reads the default out of the last release of Yarn 1, which few machines have installed. Nothing of it is run.
func yarnHost(ctx context.Context) string {
	dir, err := os.MkdirTemp("", "cordon-yarn-")
	if err != nil {
		return ""
	}
	defer func() { _ = os.RemoveAll(dir) }()
	pack := exec.CommandContext(ctx, "npm", "pack", "yarn@1.22.22", "--pack-destination", dir, "--ignore-scripts", "--prefer-offline", "--fetch-retries=0", "--logs-max=0", "--no-update-notifier")
	pack.Dir = "/"
	_ = pack.Run() // Then there is no file.
	packed, err := os.Open(filepath.Join(dir, "yarn-1.22.22.tgz"))
	if err != nil {
		return ""
	}
	defer packed.Close()
	unzipped, err := gzip.NewReader(packed)
	for archive := tar.NewReader(unzipped); err == nil; {
		var file *tar.Header
		file, err = archive.Next()
		if err != nil || file.Name != "package/lib/cli.js" {
			continue
		}
		source, _ := io.ReadAll(io.LimitReader(archive, 16<<20))
		if m := yarnDefault.FindSubmatch(source); m != nil {
			if address, err := url.Parse(string(m[1])); err == nil {
				return hostOf(address)
			}
		}
	}
	return ""
}

// asInBase returns the entries, with the base's address for each that has only moved from one public host to the other.
func asInBase(head []Locked, base map[Package]string, public func(string) bool) []Locked {
	head = slices.Clone(head)
	for i, entry := range head {
		now, fromRegistry := FromRegistry(entry.Package, entry.Source)
		was, wasFromRegistry := FromRegistry(entry.Package, base[entry.Package])
		if fromRegistry && wasFromRegistry && now.Host != was.Host && now.Scheme == "https" && now.Path == was.Path && public(hostOf(now)) && public(hostOf(was)) {
			head[i].Source = base[entry.Package]
		}
	}
	return head
}
