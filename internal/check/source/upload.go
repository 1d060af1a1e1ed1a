package source

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/forge"
)

// An upload is a tar stream: the manifest, then git packs, then LFS objects under their IDs.
const (
	uploadVersion = 1
	manifestEntry = "manifest.json"
	packEntry     = "pack"
	lfsEntry      = "lfs/"
)

// A manifest holds all that was decided on the user's machine, since the commits come without their history.
type manifest struct {
	Version int `json:"version"`
	// Failure, if set, says why there are no commits.
	Failure string `json:"failure,omitempty"`
	Head    string `json:"head"`
	Base    string `json:"base,omitempty"`
	BaseRef string `json:"base_ref,omitempty"`
	// NoMergeBase says why the search for MergeBase failed, if it did.
	MergeBase   string   `json:"merge_base,omitempty"`
	NoMergeBase string   `json:"no_merge_base,omitempty"`
	Merge       string   `json:"merge,omitempty"`
	Modules     []string `json:"modules,omitempty"` // the commits of submodules
	Origin      string   `json:"origin,omitempty"`  // for relative URLs
	Subdir      string   `json:"subdir,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`
	// History says that the commit's ancestors came too, down to Shallow, with Tags as in packed-refs.
	History bool   `json:"history,omitempty"`
	Shallow string `json:"shallow,omitempty"`
	Tags    string `json:"tags,omitempty"`
}

// An Upload is a Repo's commits, packed on disk for a check on another machine.
type Upload struct {
	manifest
	packs []string
	lfs   map[string]string // files, by the object's ID
}

// FailedUpload holds no commits. Fetching from it fails as the fetch on this machine did.
func FailedUpload(why error) *Upload {
	return &Upload{manifest: manifest{Version: uploadVersion, Failure: why.Error()}}
}

// OnServer reports whether a target means the same on every machine.
func OnServer(target string) bool {
	if exists(target) || filepath.IsAbs(target) || strings.HasPrefix(target, "file://") {
		return false
	}
	_, named := forge.Parse(target)
	return named || strings.Contains(target, "://") || scpLike.MatchString(target)
}

// Redact returns a target that means the same, but for any credential, and says whether it had one.
func Redact(target string) (_ string, hadCredential bool) {
	if u, err := url.Parse(target); err == nil && (u.Scheme == "ssh" || u.Scheme == "file") {
		if _, secret := u.User.Password(); !secret {
			return target, false
		}
	}
	clean := displayURL(target)
	return clean, strings.Count(clean, "@") != strings.Count(target, "@")
}

// Pack gathers the head, the base, their merge base and, with merge, their merge; and whatever
// Complete can add to the commit that is to run. It lasts as long as the Repo does.
func (r *Repo) Pack(ctx context.Context, merge bool, extras Extras) (_ *Upload, err error) {
	u := &Upload{lfs: map[string]string{}, manifest: manifest{
		Version: uploadVersion, Head: r.Head.ID, BaseRef: r.BaseRef, Subdir: r.Subdir, Warnings: r.Warnings,
	}}
	if r.Base != nil {
		u.Base = r.Base.ID
	}
	if fork, err := r.MergeBase(ctx); err != nil {
		u.NoMergeBase = err.Error() // Not every check needs it.
	} else if fork != nil {
		u.MergeBase = fork.ID
	}
	c := r.Head
	if merge {
		c, err = r.Merge(ctx)
		if err != nil {
			return nil, err
		}
		u.Merge = c.ID
	}
	x, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	u.Origin = x.target.String()
	// The other machine tries for what is missing, and names what it cannot get either.
	if _, err := r.Complete(ctx, c, extras); err != nil {
		return nil, err
	}
	if h := c.checkout.history; h != nil {
		u.History, u.Shallow, u.Tags, u.packs = true, h.shallow, h.tags, []string{h.pack + ".pack"}
	}
	return u, u.add(ctx, c, u.commits()...)
}

// commits lists those of the repository itself.
func (m *manifest) commits() []string {
	return slices.DeleteFunc([]string{m.Head, m.Base, m.MergeBase, m.Merge}, func(id string) bool { return id == "" })
}

var lfsFile = regexp.MustCompile(`^([0-9a-f]{64})-\d+$`)

// add packs c and more commits of its store, and then what its checkout has.
func (u *Upload) add(ctx context.Context, c *Commit, more ...string) error {
	dir, err := os.MkdirTemp(filepath.Dir(c.store.dir), "upload-")
	if err != nil {
		return fmt.Errorf("packing commit %.12s: %w", c.ID, err)
	}
	pack, err := c.pack(ctx, dir, more...)
	if err != nil {
		return err
	}
	u.packs = append(u.packs, pack+".pack")
	for _, with := range c.checkout.replaced {
		if m := lfsFile.FindStringSubmatch(filepath.Base(with.file)); m != nil {
			u.lfs[m[1]] = with.file
		}
	}
	for _, module := range c.checkout.modules {
		if module.store.format != c.store.format {
			continue
		}
		u.Modules = append(u.Modules, module.ID)
		if err := u.add(ctx, module); err != nil {
			return err
		}
	}
	return nil
}

// WriteTar streams the upload, in constant memory.
func (u *Upload) WriteTar(w io.Writer) error {
	text, err := json.Marshal(u.manifest)
	if err != nil {
		return err
	}
	out := archive{Writer: tar.NewWriter(w)}
	if err := out.file(manifestEntry, int64(len(text)), 0o600, bytes.NewReader(text)); err != nil {
		return err
	}
	for _, pack := range u.packs {
		if err := out.copy(packEntry, pack, 0o600); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(u.lfs)) {
		if err := out.copy(lfsEntry+id, u.lfs[id], 0o600); err != nil {
			return err
		}
	}
	return out.Close()
}
