package node

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// prefetches leaves half of the mirror's connections to what the guest asks for.
const prefetches = 16

// digests returns the integrity of each package that this platform takes from a registry.
func digests(entries []Locked) map[mirror.Download]string {
	all := map[mirror.Download]string{}
	for _, entry := range entries {
		if _, ok := FromRegistry(entry.Package, entry.Source); (ok || entry.Source == "") && entry.Valid() && !entry.Elsewhere && !entry.Bundled {
			all[mirror.Download(entry.Package)] = entry.Digest
		}
	}
	return all
}

// archive reports whether the lockfile pins a package by SHA-512. A weaker digest names nothing in the cache.
func (g *registry) archive(pkg Package) (mirror.Archive, bool) {
	a := mirror.Archive{Download: mirror.Download(pkg)}
	up, err := g.upstream()
	if err != nil {
		return a, false
	}
	base, err := up.registryOf(pkg.Name)
	if err != nil {
		return a, false
	}
	a.Registry, a.Private = base.String(), up.private(pkg.Name)
	for digest := range strings.FieldsSeq(g.digests[a.Download]) {
		text, ok := strings.CutPrefix(digest, "sha512-")
		if sum, err := base64.StdEncoding.DecodeString(text); ok && err == nil && len(sum) == sha512.Size {
			a.Digest = string(sum)
			return a, true
		}
	}
	return a, false
}

func (g *registry) fetcher(pkg Package) mirror.Fetch {
	return func(ctx context.Context) (*http.Response, error) { return g.tarball(ctx, pkg) }
}

// cachedTarball is tarball by way of the cache.
func (g *registry) cachedTarball(ctx context.Context, pkg Package) (*http.Response, error) {
	if a, ok := g.archive(pkg); ok {
		return g.mirror.Archive(ctx, a, g.fetcher(pkg))
	}
	return g.tarball(ctx, pkg)
}

func (g *registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	mirror.ReadOnly(g.serve).ServeHTTP(w, r)
}

// Prefetch implements ecosystem.Prefetcher. Even with no cache it is of use, since
// asking npm for its settings takes as long as booting a sandbox.
func (g *registry) Prefetch(ctx context.Context, installed *ecosystem.Mirror) {
	var group errgroup.Group
	group.SetLimit(prefetches)
	for download, digest := range g.digests {
		if ctx.Err() != nil {
			break
		} else if installed != nil && digest != "" && installed.Digests[download] == digest {
			continue
		}
		if a, ok := g.archive(Package(download)); ok {
			group.Go(func() error { g.mirror.Prefetch(ctx, a, g.fetcher(Package(download))); return nil })
		}
	}
	_ = group.Wait() // Nothing returns an error.
}
