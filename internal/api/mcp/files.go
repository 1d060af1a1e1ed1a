package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"unicode/utf8"

	"cordon/internal/api"
)

const (
	asText, asBase64 = "utf-8", "base64"
	// pageSize fits a result as base64 too.
	pageSize = 32 << 10
)

// FileRef names a path in a sandbox.
type FileRef struct {
	Ref
	Path string `json:"path" minLength:"1" maxLength:"4096" doc:"Absolute, or relative to the sandbox's cwd."`
}

type readArguments struct {
	FileRef
	Offset   int64  `json:"offset,omitempty" minimum:"0" doc:"The first byte to read."`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" doc:"What is not UTF-8 text comes as base64 either way."`
}

type writeArguments struct {
	FileRef
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" doc:"Of content. Default: utf-8."`
}

// page is part of a file.
type page struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Encoding   string `json:"encoding"`
	Truncated  bool   `json:"truncated"`
	NextOffset int64  `json:"next_offset,omitempty"`
	Content    string `json:"content"`
}

func readFile(ctx context.Context, c *call, in readArguments) (page, error) {
	entry, err := c.At(in.ID, in.Path).Stat(ctx)
	if err != nil {
		return page{}, err
	}
	file, err := c.At(in.ID, in.Path).ReadFile(ctx)
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	if _, err := io.CopyN(io.Discard, file, in.Offset); err != nil && !errors.Is(err, io.EOF) {
		return page{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, pageSize+1))
	p := pageOf(data, in.Offset, in.Encoding == asBase64)
	p.Path, p.Size = entry.Path, entry.Size
	return p, err
}

// pageOf takes as much of data as fits a result, and of text only whole characters.
func pageOf(data []byte, offset int64, binary bool) (p page) {
	var part []byte
	for size := pageSize; ; size /= 2 {
		end := min(size, len(data))
		for end < len(data) && end > size-utf8.UTFMax && !utf8.RuneStart(data[end]) {
			end--
		}
		part = data[:end]
		if binary || !utf8.Valid(part) || bytes.IndexByte(part, 0) >= 0 {
			part = data[:min(size, len(data))]
			p.Encoding, p.Content = asBase64, base64.StdEncoding.EncodeToString(part)
		} else {
			p.Encoding, p.Content = asText, string(part)
		}
		// Escapes can make text six times as long.
		if len(encode(p.Content)) <= pageSize*11/8 {
			break
		}
	}
	p.Truncated = len(part) < len(data)
	if p.Truncated {
		p.NextOffset = offset + int64(len(part))
	}
	return p
}

func writeFile(ctx context.Context, c *call, in writeArguments) (_ api.Entry, err error) {
	content := []byte(in.Content)
	if in.Encoding == asBase64 {
		content, err = base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return api.Entry{}, api.Errorf(api.Invalid, "content: %v", err)
		}
	}
	return c.At(in.ID, in.Path).WriteFile(ctx, bytes.NewReader(content))
}
