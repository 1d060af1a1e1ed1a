package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"cordon/internal/sandbox/wire"
)

// Home is the home folder of a user, who is named as in Command.User.
func (s *Sandbox) Home(ctx context.Context, user string) (string, error) {
	if user == "" {
		return s.config.Image.Home, nil
	}
	entry, err := entryOf(s.At("", user).do(ctx, wire.FindHome, nil, nil))
	return Within("/", entry.Name), err
}

// For gives what is created to another user, unless that is empty.
func (p Path) For(owner string) Path {
	if owner != "" {
		p.req.Owner = wire.User{Name: owner}
	}
	return p
}

// Detailed says whether entries come with their Details.
func (p Path) Detailed(detailed bool) Path {
	p.req.Detailed = detailed
	return p
}

// WriteWith is Write for a file with extended attributes.
func (p Path) WriteWith(ctx context.Context, content io.Reader, attributes map[string]string) (wire.Entry, error) {
	p.req.Attributes = attributes
	return p.Write(ctx, content)
}

// StatLink is Stat, but describes a link itself.
func (p Path) StatLink(ctx context.Context) (wire.Entry, error) {
	return entryOf(p.do(ctx, wire.StatLink, nil, nil))
}

// Move renames within one file system, and makes the folders above the new name.
func (p Path) Move(ctx context.Context, to string) (wire.Entry, error) {
	p.req.To = to
	return entryOf(p.do(ctx, wire.MoveFile, nil, nil))
}

// Remove removes whatever is there, with all that it holds.
func (p Path) Remove(ctx context.Context) error {
	_, err := p.do(ctx, wire.RemoveTree, nil, nil)
	return err
}

// Walk lists a folder down to a depth, depth first and by name. The names are relative to it.
func (p Path) Walk(ctx context.Context, depth int) (entries []wire.Entry, err error) {
	var listing boundedBuffer
	p.req.Depth = depth
	_, err = p.do(ctx, wire.WalkFolder, nil, &listing)
	if err != nil {
		return nil, err
	}
	return decodeEntries(&listing.bytes)
}

// Watch visits each change in a folder, down to a depth, until ctx ends or visit fails.
func (p Path) Watch(ctx context.Context, depth int, visit func(wire.Change) error) error {
	p.req.Depth = depth
	_, err := p.do(ctx, wire.WatchFolder, nil, &changeLines{visit: visit})
	return err
}

type changeLines struct {
	begun []byte
	visit func(wire.Change) error
}

func (c *changeLines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		var change wire.Change
		c.begun = append(c.begun, part...)
		if len(c.begun) > 1<<20 {
			return 0, errors.New("the guest agent told of a change in more than 1 MiB")
		} else if part[len(part)-1] != '\n' {
			break
		} else if err := json.Unmarshal(c.begun, &change); err != nil {
			return 0, err
		} else if err := c.visit(change); err != nil {
			return 0, err
		}
		c.begun = c.begun[:0]
	}
	return len(p), nil
}
