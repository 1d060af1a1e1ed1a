package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image/oci"
)

// RefError means that a reference is malformed, or names nothing that cordon can
// run. A registry that is out of reach or fails is some other error.
type RefError struct {
	Ref string
	Err error
}

func (e *RefError) Error() string { return fmt.Sprintf("cannot use the image %q: %v", e.Ref, e.Err) }
func (e *RefError) Unwrap() error { return e.Err }

// supplied are the files of template base that cordon lays over any image's.
var supplied = []string{"/etc/hosts", "/etc/hostname", "/etc/host.conf", "/etc/resolv.conf", CABundle}

// Options says how an image may be pulled.
type Options struct {
	// PublicOnly gives the caller only what anyone on the internet could pull: every
	// request goes to a public address, and none carries the host's logins.
	PublicOnly bool
}

// Load returns the OCI image that ref names, and pulls it unless it is cached. A
// tag is always resolved anew. The caller closes the image after its last sandbox.
func Load(ctx context.Context, ref string, state *store.Store, options Options) (*Image, error) {
	img, err := load(ctx, ref, state, options)
	if _, ok := errors.AsType[oci.Unusable](err); ok {
		return nil, &RefError{ref, err}
	} else if err != nil {
		return nil, fmt.Errorf("cannot pull the image %q: %w", ref, err)
	}
	return img, nil
}

func load(ctx context.Context, ref string, state *store.Store, options Options) (*Image, error) {
	source, err := oci.Resolve(ctx, ref, options.PublicOnly)
	if err != nil {
		return nil, err
	}
	key := source.Digest.Hex
	if options.PublicOnly {
		// Any registry can claim any digest, so knowing one must not open what a login pulled.
		key = fmt.Sprintf("%x", sha256.Sum256([]byte("public "+key)))
	}
	e := entry(filepath.Join(state.Home(), "images-v1", key))
	lease, err := store.Lease(ctx, string(e))
	if err != nil {
		return nil, err
	}
	d, err := e.use()
	if err != nil {
		d, err = e.fill(ctx, source, state)
	}
	if err != nil {
		return nil, errors.Join(err, lease.Close())
	}

	img := At(e.root(), &Pulled{*d, source.Digest.String()})
	img.Root.Packed.Lease = lease
	return img, nil
}

// Pulled describes an OCI image's packed file.
type Pulled struct {
	oci.Description
	Digest string `json:"digest"`
}

// At returns the image whose packed file is at a path.
func At(path string, d *Pulled) *Image {
	var base Image
	base.addEtc(d.Defaults.Certificates)
	return &Image{
		Root: engine.Root{
			Packed: &engine.Packed{Path: path, Digest: d.Digest, Lease: io.NopCloser(nil)},
			Files:  slices.DeleteFunc(base.Root.Files, func(f engine.File) bool { return !slices.Contains(supplied, f.Path) }),
		},
		User: d.User, Home: d.Home, Env: d.Env, Prefixes: d.Prefixes, Versions: d.Versions, Defaults: d.Defaults, Pulled: d,
	}
}

// Digest is that of a template, or the one that the image's reference resolved to, or "" for base.
func (img *Image) Digest() string {
	if img.Root.Packed == nil || img.Template.Digest != "" {
		return img.Template.Digest
	}
	return img.Root.Packed.Digest
}

// Close lets the cache give up the image. It may be called again.
func (img *Image) Close() error {
	if img.Template.Release != nil {
		return img.Template.Release()
	} else if img.Root.Packed == nil {
		return nil
	}
	return img.Root.Packed.Lease.Close()
}
