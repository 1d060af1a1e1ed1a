package source

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/forge"
)

const maxManifest = 16 << 20

var (
	idLines = regexp.MustCompile(`^(?:[0-9a-f]{40,64}\n)*$`)
	tagList = regexp.MustCompile(`^(?:[0-9a-f]{40,64} refs/tags/[^\x00- \x7f]+\n)*$`)
	lfsName = regexp.MustCompile(`^` + lfsEntry + `([0-9a-f]{64})$`)
)

func badUpload(format string, args ...any) error {
	return badInput("the upload cannot be used: %s; send it again with cordon check", fmt.Sprintf(format, args...))
}

// fromUpload takes the commits from what Upload.WriteTar wrote, or from whatever was sent in its place.
// No name in it becomes a path, and git reads nothing of it but packs.
func (r *Repo) fromUpload(ctx context.Context, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("opening the upload: %w", err)
	}
	defer f.Close()
	in := tar.NewReader(f)
	m, err := readManifest(in)
	if err != nil {
		return err
	}
	if err := r.store.create(formatOf(m.Head)); err != nil {
		return err
	}
	if err := r.store.unpack(ctx, in); err != nil {
		return err
	}
	ids := append(m.commits(), m.Modules...)
	if found, err := r.store.git().commits(ctx, ids...); err != nil && !said(err, "") {
		return err
	} else if !slices.Equal(found, ids) {
		return badUpload("it lacks a commit that it names")
	}
	if !m.History {
		m.Shallow, m.Tags = lines(strings.Join(ids, "\n")), ""
	}
	if err := errors.Join(r.store.write("shallow", m.Shallow), r.store.write("packed-refs", m.Tags)); err != nil {
		return err
	}
	if err := r.load(ctx, m.Head, m.Base); err != nil {
		return err
	}
	r.uploaded, r.BaseRef, r.Subdir, r.Warnings = m, m.BaseRef, m.Subdir, m.Warnings
	r.BaseVouched = true
	if r.Subdir != "" && !r.Head.Has(r.Subdir) {
		return badUpload("its folder %.200q is not in its head", r.Subdir)
	}
	return nil
}

func readManifest(in *tar.Reader) (*manifest, error) {
	var m manifest
	if h, err := in.Next(); err != nil || h.Name != manifestEntry || h.Size > maxManifest || json.NewDecoder(in).Decode(&m) != nil {
		return nil, badUpload("it does not start with a manifest of at most %s", size(maxManifest))
	}
	notID := func(id string) bool { return !forge.IsCommit(id) }
	switch {
	case m.Version != uploadVersion:
		return nil, badUpload("it has version %d, and this service reads version %d", m.Version, uploadVersion)
	case m.Failure != "":
		return nil, errors.New(m.Failure)
	case notID(m.Head), slices.ContainsFunc(append(m.commits(), m.Modules...), notID), !idLines.MatchString(m.Shallow), !tagList.MatchString(m.Tags):
		return nil, badUpload("its manifest has a malformed commit or tag")
	case len(m.Modules) > limits.modules, len(m.Warnings) > 100:
		return nil, badUpload("its manifest lists too much")
	}
	return &m, nil
}

// unpack puts the LFS objects where a clone has them.
func (s *store) unpack(ctx context.Context, in *tar.Reader) error {
	g := s.sealedGit()
	// A small pack can hold a delta that claims any size.
	g.always = []string{"GIT_ALLOC_LIMIT=1g"}
	room, packs := limits.fetchBytes, 0
	for entries := 0; ctx.Err() == nil; entries++ {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return badUpload("%v", err)
		}
		lfs := lfsName.FindStringSubmatch(h.Name)
		room -= h.Size
		switch {
		case room < 0 || entries >= limits.entries || packs > limits.modules+2:
			return badUpload("it is over the limit of %s, or has too many parts", size(limits.fetchBytes))
		case h.Typeflag == tar.TypeReg && h.Name == packEntry:
			packs++
			err = g.stream(ctx, in, func(io.Reader) error { return nil }, "index-pack", "--stdin", "--threads=1")
		case h.Typeflag == tar.TypeReg && lfs != nil:
			path := lfsPath(s.dir, lfs[1])
			err = os.MkdirAll(filepath.Dir(path), 0o700)
			if err == nil {
				err = pointer{lfs[1], h.Size}.save(in, path)
			}
		default:
			return badUpload("it holds %.80q", h.Name)
		}
		if said(err, "") && !said(err, "No space left") || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errNotTheObject) {
			return badUpload("%v", err)
		} else if err != nil {
			return fmt.Errorf("unpacking the upload: %w", err)
		}
	}
	return context.Cause(ctx)
}

// uploadedModule returns a submodule's commit if it came with the upload, or nil.
func (r *Repo) uploadedModule(id string) *Commit {
	if r.uploaded == nil || !slices.Contains(r.uploaded.Modules, id) {
		return nil
	}
	return &Commit{ID: id, store: r.store}
}
