package compare

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// A kept result is gzipped JSON, whose checksum shows damage.

// Find returns the result that Keep left in a file, or nil if there is none, or it is damaged or too old.
func Find(file string) *Result {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, err := gzip.NewReader(f)
	if err != nil {
		return nil
	}
	var result Result
	content := json.NewDecoder(text)
	if content.Decode(&result) != nil || !result.Expires.IsZero() && time.Now().After(result.Expires) {
		return nil
	}
	// The checksum is verified at the end.
	if _, err := content.Token(); !errors.Is(err, io.EOF) {
		return nil
	}
	_ = os.Chtimes(file, time.Time{}, time.Now()) // Marks it as used.
	return &result
}

// Keep stores a result in a file, whole or not at all.
func Keep(file string, result *Result) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(file), filepath.Base(file)+".new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	text, _ := gzip.NewWriterLevel(f, gzip.BestSpeed)
	if err := errors.Join(json.NewEncoder(text).Encode(result), text.Close(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}
