package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"cordon/internal/sandbox/wire"
)

// Path is an absolute path in a sandbox that is in use. Its methods act as the
// guest's root, and neither their failure nor the end of their context ends the sandbox.
type Path struct {
	session *session
	req     wire.File
}

// At names a path. owner, as in Command.User, gets whatever is created there.
func (s *Sandbox) At(path, owner string) Path {
	return Path{&s.session, wire.File{Path: path, Owner: s.user(owner)}}
}

func (p Path) do(ctx context.Context, op wire.FileOp, in io.Reader, out io.Writer) (wire.Reply, error) {
	p.req.Op = op
	var input func(io.Writer) error
	if in != nil {
		input = func(w io.Writer) error {
			_, err := io.Copy(w, in)
			return err
		}
	}
	return p.session.ask(ctx, wire.Request{File: &p.req}, input, out)
}

func entryOf(reply wire.Reply, err error) (wire.Entry, error) {
	if err != nil || reply.Entry == nil {
		return wire.Entry{}, err
	}
	return *reply.Entry, nil
}

// Stat describes what the path leads to.
func (p Path) Stat(ctx context.Context) (wire.Entry, error) {
	return entryOf(p.do(ctx, wire.StatFile, nil, nil))
}

// MakeFolder makes the folder and those above it.
func (p Path) MakeFolder(ctx context.Context) (wire.Entry, error) {
	return entryOf(p.do(ctx, wire.MakeFolder, nil, nil))
}

// Read copies a regular file.
func (p Path) Read(ctx context.Context, w io.Writer) error {
	_, err := p.do(ctx, wire.ReadFile, nil, w)
	return err
}

// Write replaces a file whole or not at all. One that was there keeps its owner and mode.
func (p Path) Write(ctx context.Context, content io.Reader) (wire.Entry, error) {
	return entryOf(p.do(ctx, wire.WriteFile, content, nil))
}

// ReadArchive writes a tar stream of the file or folder, under its last name.
func (p Path) ReadArchive(ctx context.Context, w io.Writer) error {
	_, err := p.do(ctx, wire.ReadArchive, nil, w)
	return err
}

// WriteArchive merges a tar stream into the folder.
func (p Path) WriteArchive(ctx context.Context, archive io.Reader) (wire.Entry, error) {
	return entryOf(p.do(ctx, wire.WriteArchive, archive, nil))
}

// List returns a folder's first wire.MaxEntries entries by name, and the number of others.
func (p Path) List(ctx context.Context) (entries []wire.Entry, omitted int, err error) {
	var listing boundedBuffer
	reply, err := p.do(ctx, wire.ListFolder, nil, &listing)
	if err == nil {
		entries, err = decodeEntries(&listing.bytes)
	}
	return entries, reply.Omitted, err
}

func decodeEntries(listing io.Reader) (entries []wire.Entry, err error) {
	for lines := json.NewDecoder(listing); err == nil && lines.More() && len(entries) < wire.MaxEntries; {
		var entry wire.Entry
		err = lines.Decode(&entry)
		entries = append(entries, entry)
	}
	return entries, err
}

type boundedBuffer struct{ bytes bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.bytes.Len()+len(p) > 32<<20 {
		return 0, errors.New("the listing is larger than 32 MiB")
	}
	return b.bytes.Write(p)
}
