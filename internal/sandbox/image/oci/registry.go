package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"

	"cordon/internal/sandbox/image/erofs"
)

const (
	maxConfig = 8 << 20
	maxLayers = 256
	// patience is how long a registry may stay silent.
	patience = time.Minute
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// Source is an image in a registry.
type Source struct {
	// Digest is that of the manifest, or of the index of platforms, that the reference names.
	Digest v1.Hash

	repo       name.Repository
	puller     *remote.Puller
	publicOnly bool
}

// Resolve finds what a reference means now. It asks the registry only about a tag.
// With publicOnly, the Source uses no login and reaches only public addresses.
func Resolve(ctx context.Context, reference string, publicOnly bool) (*Source, error) {
	ref, err := name.ParseReference(reference)
	// The library would take the start of a path, such as ./image.tar, for a host.
	if err != nil || strings.IndexAny(reference, "./") == 0 || strings.Contains(reference, "//") {
		return nil, unusable("it is neither `base` nor a reference such as node:22 or HOST/NAME@sha256:DIGEST")
	}
	s := &Source{repo: ref.Context(), publicOnly: publicOnly}
	login := remote.WithAuthFromKeychain(logins)
	if publicOnly {
		login = remote.WithAuth(authn.Anonymous)
	}
	s.puller, err = remote.NewPuller(login, remote.WithTransport(newRouter(s.repo.RegistryStr(), publicOnly)), remote.WithUserAgent("cordon"),
		remote.WithRetryBackoff(remote.Backoff{Duration: 200 * time.Millisecond, Factor: 3, Steps: 3}))
	if err != nil {
		return nil, err
	}
	if pinned, ok := ref.(name.Digest); ok {
		s.Digest, err = v1.NewHash(pinned.DigestStr())
		if err != nil {
			return nil, Unusable{err}
		}
		return s, nil
	}
	// Registries ration GET and not HEAD, but not all answer HEAD, and only GET says why it failed.
	head, err := s.puller.Head(ctx, ref)
	if _, unreachable := errors.AsType[net.Error](err); unreachable {
		return nil, s.explain(err)
	} else if err != nil {
		got, err := s.puller.Get(ctx, ref)
		if err != nil {
			return nil, s.explain(err)
		}
		head = &got.Descriptor
	}
	s.Digest = head.Digest
	return s, nil
}

// explain words a failure to get the manifest that the reference names.
func (s *Source) explain(err error) error {
	host := s.repo.RegistryStr()
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		switch answer.StatusCode {
		case http.StatusNotFound:
			return unusable("%s has no such image; check its name and tag", host)
		case http.StatusUnauthorized, http.StatusForbidden:
			if s.publicOnly {
				return unusable("%s has no such image, or wants a login (HTTP %d); the host's logins are used only for a key with the scope private-network", host, answer.StatusCode)
			}
			// Public registries say this of an image that does not exist, too.
			return unusable("%s has no such image, or wants a login that it accepts (HTTP %d); check the name, or run `docker login %[1]s` or `podman login %[1]s`", host, answer.StatusCode)
		}
	}
	return fmt.Errorf("asking the registry %s: %w", host, err)
}

// Pack downloads the image into the folder work, and writes its file system to
// the new file out.
func (s *Source) Pack(ctx context.Context, work, out string, needs Needs) (*Description, error) {
	layers, config, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	blob := func(i int) string { return filepath.Join(work, "layer-"+strconv.Itoa(i)) }
	downloads, downloading := errgroup.WithContext(ctx)
	downloads.SetLimit(4)
	for i, layer := range layers {
		downloads.Go(func() error {
			if err := s.download(downloading, layer, blob(i)); err != nil {
				return fmt.Errorf("downloading layer %s: %w", layer.Digest, err)
			}
			return nil
		})
	}
	if err := downloads.Wait(); err != nil {
		return nil, err
	}

	file, err := erofs.Create(out)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t := newTree(erofs.NewWriter(file))
	for i := range layers {
		layer, err := os.Open(blob(i))
		if err != nil {
			return nil, err
		}
		if err := errors.Join(t.apply(ctx, layer), layer.Close(), os.Remove(blob(i))); err != nil {
			return nil, err
		}
	}
	d, err := t.finish(config.Config, needs)
	if err != nil {
		return nil, err
	}
	return d, file.Sync()
}

// describe fetches the manifest and the configuration for this machine's platform.
func (s *Source) describe(ctx context.Context) ([]v1.Descriptor, *v1.ConfigFile, error) {
	found, err := s.puller.Get(ctx, s.repo.Digest(s.Digest.String()))
	if err != nil {
		return nil, nil, s.explain(err)
	}
	if found.MediaType.IsIndex() {
		found, err = s.forPlatform(ctx, found)
		if err != nil {
			return nil, nil, err
		}
	}
	if !found.MediaType.IsImage() {
		return nil, nil, unusable("it is a %.100q, and not an OCI or Docker v2 image", found.MediaType)
	}
	img, err := found.Image()
	if err != nil {
		return nil, nil, err
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, nil, unusable("its manifest cannot be read: %w", err)
	}
	if c := manifest.Config; !c.MediaType.IsConfig() {
		return nil, nil, unusable("it is a %.100q, and not a container image", c.MediaType)
	} else if c.Size < 0 || c.Size > maxConfig || len(manifest.Layers) > maxLayers {
		return nil, nil, unusable("it has more than %d layers, or more than %d MiB of configuration", maxLayers, maxConfig>>20)
	}
	left := limits
	for _, layer := range manifest.Layers {
		if err := left.spend(budget{bytes: max(0, layer.Size)}); err != nil {
			return nil, nil, err
		}
	}
	config, err := img.ConfigFile()
	if err != nil {
		return nil, nil, fmt.Errorf("downloading the configuration: %w", err)
	}
	if has := config.Platform(); has != nil && !platform.Satisfies(v1.Platform{OS: has.OS, Architecture: has.Architecture}) {
		return nil, nil, unusable("it is for %.50q, and this machine is %s", has, platform)
	}
	return manifest.Layers, config, nil
}

func (s *Source) forPlatform(ctx context.Context, found *remote.Descriptor) (*remote.Descriptor, error) {
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, unusable("its index cannot be read: %w", err)
	}
	var others []string
	for _, m := range listed.Manifests {
		if m.Platform == nil || m.Platform.Satisfies(platform) {
			return s.puller.Get(ctx, s.repo.Digest(m.Digest.String()))
		}
		others = append(others, m.Platform.String())
	}
	return nil, unusable("it is for %.30q, and this machine is %s", others[:min(len(others), 10)], platform)
}

// download saves a layer, which is thus verified before any of it is parsed. It
// asks only the image's registry, whatever addresses the manifest gives.
func (s *Source) download(ctx context.Context, want v1.Descriptor, to string) error {
	layer, err := s.puller.Layer(ctx, s.repo.Digest(want.Digest.String()))
	if err != nil {
		return err
	}
	body, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := erofs.Create(to)
	if err != nil {
		return err
	}
	// The body checks its digest at its end, which a short enough one reaches.
	size, err := io.Copy(file, io.LimitReader(body, max(0, want.Size)+1))
	if err == nil && size != want.Size {
		err = fmt.Errorf("it is not the %d bytes that the manifest says", want.Size)
	}
	return errors.Join(err, file.Close())
}
