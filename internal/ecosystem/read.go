package ecosystem

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/plain"
)

// FileError means that a committed file cannot be understood.
type FileError struct {
	Path string
	Err  error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

var conflictMarker = regexp.MustCompile(`(?m)^<{7}( |\r?$)`)

// Read hands a committed file's text to parse. It reports whether the file exists.
func Read(ctx context.Context, tree Tree, path string, limit int64, parse func(text []byte) error) (bool, error) {
	file, err := tree.ReadFile(ctx, path, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	text := plain.Decode(file)
	err = parse(text)
	if err == nil {
		return true, nil
	}
	if conflictMarker.Match(text) {
		err = errors.New("it has merge conflict markers; resolve the conflict and commit again")
	}
	return true, &FileError{path, err}
}

// Nearest returns at most so many of the paths that match, those nearest the top first.
func Nearest(paths []string, most int, match func(path string) bool) (found []string) {
	for _, file := range paths {
		if match(file) {
			found = append(found, file)
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return found[:min(len(found), most)]
}

// Upward yields a folder, and then each one above it.
func Upward(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := dir; yield(at) && at != path.Dir(at); {
			at = path.Dir(at)
		}
	}
}

var login = regexp.MustCompile(`//[^/]*@`)

// WithoutLogins drops the user and the password from each address in some text.
func WithoutLogins(text string) string { return login.ReplaceAllString(text, "//") }

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9@_./:=+-]+$`)

// Quote makes text a single word of a shell line.
func Quote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
