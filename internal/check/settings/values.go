package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
	"cordon/internal/sandbox/policy"
)

var parsers = map[string]Parser{
	"command": command, "entry": entry, "destination": destination, "word": word, "folder": folder, "pattern": pattern,
	"ecosystem": ecosystemName, "finding": ParseKind, "acceptance": acceptance,
}

func command(value string) (string, error) {
	if strings.Contains(value, "\x00") {
		return "", errors.New("a command cannot hold a NUL byte")
	}
	return strings.TrimSpace(value), nil
}

func entry(value string) (string, error) {
	value = strings.TrimSpace(value)
	if value == "" || strings.Contains(value, ",") || strings.ContainsFunc(value, unicode.IsSpace) {
		return "", fmt.Errorf("%q is not one entry; give each its own line or flag", value)
	}
	return value, nil
}

// destination leaves presets to the check, which knows the project's.
func destination(value string) (string, error) {
	value, err := entry(value)
	if err == nil && !strings.HasPrefix(value, "@") {
		_, err = policy.Policy{Mode: policy.Allowlist, Allow: []string{value}}.Compile(nil)
	}
	return value, err
}

func word(value string) (string, error) {
	if len(strings.Fields(value)) != 1 {
		return "", fmt.Errorf("%q is not one word", value)
	}
	return strings.TrimSpace(value), nil
}

func folder(value string) (string, error) {
	clean := path.Clean(strings.ReplaceAll(strings.TrimSpace(value), `\`, "/"))
	if !fs.ValidPath(clean) {
		return "", fmt.Errorf("%q is not a folder within the repository, such as packages/api", value)
	}
	return clean, nil
}

func pattern(value string) (string, error) {
	clean := path.Clean(strings.TrimSpace(value))
	if clean == "." || !fs.ValidPath(clean) || !doublestar.ValidatePattern(clean) {
		return "", fmt.Errorf("%q is not a relative path or a pattern, such as coverage or logs/**/*.txt", value)
	}
	return clean, nil
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// errVariable quotes nothing, since a value may be a secret.
	errVariable = errors.New("write NAME=VALUE, with a name of letters, digits and underscores")
)

func setVariable(env *map[string]string, pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || !variableName.MatchString(name) || strings.Contains(value, "\x00") {
		return errVariable
	}
	if *env == nil {
		*env = map[string]string{}
	}
	(*env)[name] = value
	return nil
}

func boolean(value string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", value)
}

func count(value string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
	}
	return n, nil
}

// MiB is a size. As text it has a unit, as in 512M or 4G.
type MiB int64

func (m MiB) String() string { return fmt.Sprintf("%dM", int64(m)) }

// MarshalText implements encoding.TextMarshaler.
func (m MiB) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MiB) UnmarshalText(text []byte) (err error) {
	*m, err = size(string(text), "1M")
	return err
}

func size(value, least string) (MiB, error) {
	floor, _ := plain.Size(least)
	bytes, err := plain.Size(value)
	if err != nil || bytes < floor || bytes > 16<<40 {
		return 0, fmt.Errorf("%q is not a size from %s to 16T; write it with its unit, as in 512M or 4G", value, least)
	}
	return MiB(bytes >> 20), nil
}

// Duration is a length of time. As text it has a unit, as in 90s or 10 minutes.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	return duration((*time.Duration)(d), string(text))
}

var spelledUnit = regexp.MustCompile(`(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?`)

// spaceByUnit leaves a space between two digits alone, so "1 30m" is not 130m.
var spaceByUnit = regexp.MustCompile(` ?([a-z]+) ?`)

func duration(field *time.Duration, value string) (err error) {
	text := spaceByUnit.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(value)), " "), "$1")
	*field, err = time.ParseDuration(spelledUnit.ReplaceAllString(text, "$1$2$3"))
	if err != nil || *field <= 0 {
		return fmt.Errorf("%q is not a length of time; write it with its unit, as in 90s or 10m", value)
	}
	return nil
}

func ecosystemName(value string) (string, error) {
	var names []string
	for _, e := range catalog.All {
		names = append(names, e.Name)
	}
	names, value = append(names, catalog.None), strings.ToLower(strings.TrimSpace(value))
	if !slices.Contains(names, value) {
		return "", fmt.Errorf("%.60q is no kind of project; the kinds are %s", value, strings.Join(names, ", "))
	}
	return value, nil
}
