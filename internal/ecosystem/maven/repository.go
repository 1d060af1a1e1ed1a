package maven

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

const mirrorHost = "maven.cordon.internal"

// guestSettings sends every repository's requests to the mirror.
const guestSettings = `<settings>
  <localRepository>` + repository + `</localRepository>
  <mirrors><mirror><id>cordon</id><mirrorOf>*</mirrorOf><url>http://` + mirrorHost + `/</url></mirror></mirrors>
</settings>
`

// proxy serves a Maven repository. The guest names an artifact's file, and never an address.
type proxy struct {
	mirror *mirror.Mirror
	// servers has the main one last. The others are private.
	servers func() ([]mirror.Server, error)
	// stock says that the only one is Maven's own default, and so public.
	stock bool
}

var requestPath = regexp.MustCompile(`^(?:/\w[\w.+~-]*){2,}$`)

// artifactAt names the artifact of a file. One that lists the versions has none.
func artifactAt(file string) (d mirror.Download) {
	parts := strings.Split(path.Dir(file[1:]), "/")
	if n := len(parts); n >= 3 && (!strings.HasPrefix(path.Base(file), "maven-metadata") || strings.HasSuffix(parts[n-1], "-SNAPSHOT")) {
		d.Version, parts = parts[n-1], parts[:n-1]
	}
	d.Name = strings.Join(parts[:len(parts)-1], ".") + ":" + parts[len(parts)-1]
	return d
}

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) {
	if len(r.URL.Path) > 1000 || !requestPath.MatchString(r.URL.Path) {
		http.NotFound(w, r)
		return
	}
	d := artifactAt(r.URL.Path)
	response, err := p.get(r.Context(), d.Name, r.URL.Path[1:]) //nolint:bodyclose // Relay closes it.
	switch {
	case err != nil && checksum.MatchString(r.URL.Path):
		http.NotFound(w, r) // Maven goes on without one.
	case err != nil:
		p.mirror.Fail(w, r, d.Name, err)
	default:
		if path.Ext(r.URL.Path) == ".jar" {
			p.mirror.Record(d)
		}
		p.mirror.Relay(w, r, d.Name, response)
	}
}

var checksum = regexp.MustCompile(`\.(?:sha\d+|md5)$`)

// get asks each repository in turn.
func (p *proxy) get(ctx context.Context, name, file string) (response *http.Response, err error) {
	servers, err := p.servers()
	missing := mirror.ErrNotFound
	for i, server := range servers {
		request := server.Request(name, &url.URL{Path: file})
		request.Private = i < len(servers)-1
		response, err = p.mirror.Get(ctx, request)
		if errors.Is(err, mirror.ErrWithheld) {
			missing = err
		} else if !errors.Is(err, mirror.ErrNotFound) {
			return response, err
		}
		err = missing
	}
	return nil, err
}

// Private implements ecosystem.Registry. A name is public if the main repository gives it to anyone.
func (p *proxy) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	if p.stock {
		return "", nil
	}
	group, artifact, _ := strings.Cut(pkg.Name, ":")
	response, err := p.get(ctx, pkg.Name, path.Join(strings.ReplaceAll(group, ".", "/"), artifact, pkg.Version, artifact+"-"+pkg.Version+".pom"))
	if errors.Is(err, mirror.ErrWithheld) || errors.Is(err, mirror.ErrNotFound) {
		return "the main repository does not serve it without a credential", nil
	} else if err != nil {
		return "", err
	}
	return "", response.Body.Close()
}

// planMirror lets the base say which artifacts may have the user's passwords, and which repositories there are besides the user's.
func (b *build) planMirror(ctx context.Context, recipe *ecosystem.Recipe, home string) error {
	base := &build{}
	if b.Base != nil {
		found, err := readBuild(ctx, ecosystem.Project{Head: b.Base, Dir: b.Dir})
		if err := recipe.Tolerate(err, "A password is sent only for trust_packages, because the base cannot be read"); err != nil {
			return err
		}
		base = cmp.Or(found, base)
	}
	from := sources{user: hostSettings(home), central: func() string { return central(home) }, baseUses: base.names(), direct: b.names()}
	for _, r := range cmp.Or(base.poms[b.Dir], &pom{}).Repositories {
		if b.BaseChoosesRegistry {
			from.chosen = append(from.chosen, r)
		} else if r.ID != "central" {
			recipe.Withheld = append(recipe.Withheld, fmt.Sprintf("the repository %.60s", r.ID))
		}
	}
	from.plan(recipe)
	return nil
}

// sources is where a build's artifacts come from.
type sources struct {
	user settings
	// chosen has the base's own repositories.
	chosen []remote
	// These find the addresses of the tool's own. portal, that of Gradle's plugins, may be nil.
	central, portal func() string
	// baseUses and direct hold the artifacts that the base and the head name.
	baseUses, direct map[string]bool
}

// portalPath is where the guest finds Gradle's plugins. No artifact's path starts like it.
const portalPath = "/-/plugins"

// portalID is how a mirror in the user's settings names that repository.
const portalID = "gradle-plugins"

func (s sources) plan(recipe *ecosystem.Recipe) {
	main, others := s.user.mirrored(remote{ID: "central"}), append(s.user.own(), s.chosen...)
	for i, r := range others {
		others[i] = s.user.mirrored(r)
	}
	others = slices.DeleteFunc(others, func(r remote) bool { return r.ID == main.ID })
	servers := sync.OnceValues(func() (all []mirror.Server, _ error) {
		for _, r := range others {
			if server, err := s.user.server(r); err == nil {
				all = append(all, server)
			}
		}
		server, err := s.user.stock("central", s.central)
		if err != nil {
			return nil, err
		}
		return append(all, server), nil
	})
	portal := sync.OnceValues(func() ([]mirror.Server, error) {
		server, err := s.user.stock(portalID, s.portal)
		if err != nil {
			return nil, err
		}
		return []mirror.Server{server}, nil
	})
	var plugins remote
	if s.portal != nil {
		plugins = s.user.mirrored(remote{ID: portalID})
	}
	open := func(m *mirror.Mirror) *proxy {
		return &proxy{m, servers, main.URL == "" && plugins.URL == "" && len(others) == 0}
	}
	recipe.Mirror = &ecosystem.Mirror{
		Host: mirrorHost, BaseUses: s.baseUses,
		Origin: func() (string, error) { return fmt.Sprintf("maven %q %q %q", main, others, plugins.URL), nil },
		Handler: func(_ context.Context, m *mirror.Mirror) http.Handler {
			artifacts, plugins := open(m), http.StripPrefix(portalPath, http.HandlerFunc((&proxy{mirror: m, servers: portal}).serve))
			return mirror.ReadOnly(func(w http.ResponseWriter, r *http.Request) {
				if s.portal != nil && strings.HasPrefix(r.URL.Path, portalPath) {
					plugins.ServeHTTP(w, r)
				} else {
					artifacts.serve(w, r)
				}
			})
		},
	}
	// The list is of what the tool downloads, its plugins included, since Maven has no lockfile and Gradle seldom has.
	recipe.Inventory = &ecosystem.Inventory{
		Scripted: s.portal != nil,
		List: func(_ context.Context, served []mirror.Download) (all []ecosystem.Dependency, _ error) {
			for _, d := range served {
				all = append(all, ecosystem.Dependency{Name: d.Name, Version: d.Version, Direct: s.direct[d.Name], Script: ecosystem.NoScript})
			}
			return all, nil
		},
		Registry: func(_ context.Context, m *mirror.Mirror) ecosystem.Registry { return open(m) },
	}
}

func registryFiles(address string) map[string]string {
	return map[string]string{".m2/settings.xml": "<settings><mirrors><mirror><id>host</id><mirrorOf>central</mirrorOf><url>" + html.EscapeString(address) + "</url></mirror></mirrors></settings>\n"}
}
