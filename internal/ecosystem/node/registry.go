package node

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/sandbox/policy"
)

const (
	// MirrorHost is the registry's name in the guest.
	MirrorHost = "npm" + policy.InternalDomain
	// MirrorURL is its address there.
	MirrorURL = "http://" + MirrorHost + "/"

	// A package's list of versions is held in memory, so both its size and the
	// number held at once are bounded.
	maxPackumentSize = 128 << 20
	maxPackuments    = 8
)

// registry answers the two questions that an install asks: a package's versions,
// and one version's tarball.
type registry struct {
	mirror   *mirror.Mirror
	upstream func() (*upstream, error)
	// locked maps the paths of the lockfile's download addresses to packages.
	locked  map[string]Package
	digests map[mirror.Download]string
	slots   chan struct{}
}

func (g *registry) serve(w http.ResponseWriter, r *http.Request) {
	asked := strings.TrimPrefix(r.URL.Path, "/")
	pkg, locked := g.locked[r.URL.Path]
	if name, file, ok := strings.Cut(asked, "/-/"); ok && !locked {
		pkg = Package{name, strings.TrimSuffix(strings.TrimPrefix(path.Base(file), path.Base(name)+"-"), ".tgz")}
	}
	switch {
	case pkg.Valid():
		if response, err := g.cachedTarball(r.Context(), pkg); err != nil { //nolint:bodyclose // Relay closes it.
			g.mirror.Miss()
			g.mirror.Fail(w, r, pkg.Name, g.mirror.Lost(mirror.Download(pkg), err))
		} else {
			g.mirror.Record(mirror.Download(pkg))
			g.mirror.Relay(w, r, pkg.Name, response)
		}
	case validName(asked):
		if err := g.servePackument(w, r, asked); err != nil {
			g.mirror.Miss()
			g.mirror.FailList(w, r, asked, err)
		}
	default:
		http.NotFound(w, r)
	}
}

// get fetches an address, taken relative to the package's registry.
func (g *registry) get(ctx context.Context, pkg, address, accept string) (*http.Response, error) {
	up, err := g.upstream()
	if err != nil {
		return nil, err
	}
	base, err := up.registryOf(pkg)
	if err != nil {
		return nil, err
	}
	target, err := base.Parse(address)
	if err != nil {
		return nil, errors.New("the registry gave a download address that is not valid") // It may be a signed one.
	}
	return g.mirror.Get(ctx, mirror.Request{
		Package: pkg, Registry: base, URL: target, Accept: accept, Access: up.access, Private: up.private(pkg),
		Owns: func(address *url.URL) bool {
			_, ok := cutName("/"+strings.TrimPrefix(strings.TrimPrefix(address.Path, base.Path), "/"), pkg)
			return ok
		},
	})
}

// archiveAt makes sure of an archive. A gateway's sign-in page comes with status
// 200 too, and would pass for a lockfile with the wrong digest.
func (g *registry) archiveAt(ctx context.Context, name, address string) (*http.Response, error) {
	response, err := g.get(ctx, name, address, "")
	if err != nil {
		return nil, err
	}
	const tarMagicEnd = 262
	body := bufio.NewReader(response.Body)
	start, _ := body.Peek(tarMagicEnd)
	if !bytes.HasPrefix(start, []byte("\x1f\x8b")) && (len(start) < tarMagicEnd || !bytes.HasSuffix(start, []byte("ustar"))) {
		_ = response.Body.Close()
		return nil, errors.New("the registry's answer is not a package's archive")
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

// tarball tries the usual place, and then wherever the registry itself says. One that keeps
// its archives elsewhere may answer the guess with anything, such as a redirect to a page.
func (g *registry) tarball(ctx context.Context, pkg Package) (*http.Response, error) {
	response, usualErr := g.archiveAt(ctx, pkg.Name, pkg.tarballPath())
	if usualErr == nil || ctx.Err() != nil {
		return response, usualErr
	}
	absent := errors.Is(usualErr, mirror.ErrNotFound) || errors.Is(usualErr, mirror.ErrWithheld)
	var address string
	err := g.withPackument(ctx, pkg.Name, abbreviated, func(_ object, versions map[string]object) error {
		var dist struct{ Tarball string }
		_ = json.Unmarshal(versions[pkg.Version]["dist"], &dist)
		address = dist.Tarball
		return nil
	})
	switch {
	case !absent && (address == "" || strings.HasSuffix(address, "/"+pkg.tarballPath())):
		return nil, usualErr
	case err != nil:
		return nil, err
	case address == "":
		return nil, mirror.ErrNotFound
	}
	response, err = g.archiveAt(ctx, pkg.Name, address)
	if errors.Is(err, mirror.ErrNotFound) {
		err = fmt.Errorf("version %s is listed, but %w", pkg.Version, mirror.ErrLost)
	}
	return response, err
}

const abbreviated = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*"

type object = map[string]json.RawMessage

// withPackument fetches a package's list of versions, and hands it to use.
func (g *registry) withPackument(ctx context.Context, name, accept string, use func(whole object, versions map[string]object) error) error {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	response, err := g.get(ctx, name, strings.Replace(name, "/", "%2f", 1), accept)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var whole object
	var versions map[string]object
	err = json.NewDecoder(io.LimitReader(response.Body, maxPackumentSize)).Decode(&whole)
	if err == nil {
		if whole["time"] != nil && whole["versions"] == nil {
			return mirror.ErrNotFound // Unpublished.
		}
		err = json.Unmarshal(whole["versions"], &versions)
	}
	if err != nil {
		return fmt.Errorf("the registry's answer is not a list of versions of at most %d MiB", maxPackumentSize>>20)
	}
	return use(whole, versions)
}

// servePackument points every download at the mirror. The registry's own
// addresses stay on the host, since some carry a credential.
func (g *registry) servePackument(w http.ResponseWriter, r *http.Request, name string) error {
	accept := "application/json"
	if strings.Contains(r.Header.Get("Accept"), "install-v1") {
		accept = abbreviated
	}
	return g.withPackument(r.Context(), name, accept, func(whole object, versions map[string]object) (err error) {
		for version, manifest := range versions {
			var dist struct {
				Tarball   string `json:"tarball"`
				Integrity string `json:"integrity,omitempty"`
				Shasum    string `json:"shasum,omitempty"`
				// pnpm's trustPolicy goes by these, and by who published.
				Signatures   json.RawMessage `json:"signatures,omitempty"`
				Attestations *struct {
					Provenance json.RawMessage `json:"provenance,omitempty"`
				} `json:"attestations,omitempty"`
			}
			pkg := Package{name, version}
			if json.Unmarshal(manifest["dist"], &dist) != nil || !pkg.Valid() {
				delete(versions, version)
				continue
			}
			// Fields such as _resolved record where the registry got the file.
			maps.DeleteFunc(manifest, func(key string, _ json.RawMessage) bool {
				return strings.HasPrefix(key, "_") && key != "_hasShrinkwrap" && key != "_npmUser"
			})
			dist.Tarball = pkg.InMirror()
			manifest["dist"], err = json.Marshal(dist)
			if err != nil {
				return err
			}
		}
		answer := map[string]any{"versions": versions}
		for _, key := range []string{"name", "dist-tags", "time", "modified"} {
			if whole[key] != nil {
				answer[key] = whole[key]
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // Fails only if the guest hangs up.
		return nil
	})
}

// useRegistry gives a recipe the mirror's handler for a lockfile, and its inventory the same registries.
func useRegistry(recipe *ecosystem.Recipe, head []Locked, choice registryChoice) {
	open := func(ctx context.Context, m *mirror.Mirror) *registry {
		return &registry{
			mirror: m, locked: map[string]Package{}, slots: make(chan struct{}, maxPackuments),
			upstream: sync.OnceValues(func() (*upstream, error) { return choice.upstream(ctx) }),
		}
	}
	recipe.Inventory.Registry = func(ctx context.Context, m *mirror.Mirror) ecosystem.Registry {
		return newInquiry(ctx, open(ctx, m), head, choice.ofHead, choice.ofBase)
	}
	recipe.Mirror.Origin = func() (string, error) {
		registries, err := choice.registries()
		return fmt.Sprintf("npm %q", registries), err
	}
	recipe.Mirror.Digests = digests(head)
	recipe.Mirror.Handler = func(ctx context.Context, m *mirror.Mirror) http.Handler {
		g := open(ctx, m)
		for _, entry := range head {
			if address, ok := FromRegistry(entry.Package, entry.Source); ok {
				g.locked[address.Path] = entry.Package
			}
		}
		g.digests = recipe.Mirror.Digests
		return g
	}
}
