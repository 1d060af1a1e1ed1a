package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"

	"cordon/internal/sandbox/policy"
)

func command(field **string, value string) error {
	if strings.Contains(value, "\x00") {
		return errors.New("a command cannot hold a NUL byte")
	}
	*field = new(strings.TrimSpace(value))
	return nil
}

func appendEntry(list *[]string, value string) error {
	value = strings.TrimSpace(value)
	if value == "" || strings.Contains(value, ",") || strings.ContainsFunc(value, unicode.IsSpace) {
		return fmt.Errorf("%q is not one entry; give each its own line or flag", value)
	}
	*list = append(*list, value)
	return nil
}

// appendDestination leaves presets to the check, which knows the project's.
func appendDestination(list *[]string, value string) error {
	if err := appendEntry(list, value); err != nil || strings.HasPrefix(strings.TrimSpace(value), "@") {
		return err
	}
	_, err := policy.Policy{Mode: policy.Allowlist, Allow: []string{value}}.Compile(nil)
	return err
}

func word(field *string, value string) error {
	if *field = strings.TrimSpace(value); len(strings.Fields(value)) != 1 {
		return fmt.Errorf("%q is not one word", value)
	}
	return nil
}

func appendPattern(list *[]string, value string) error {
	pattern := path.Clean(strings.TrimSpace(value))
	if pattern == "." || !fs.ValidPath(pattern) || !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf("%q is not a relative path or a pattern, such as coverage or logs/**/*.txt", value)
	}
	*list = append(*list, pattern)
	return nil
}

func boolean(field **bool, value string) error {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "yes", "on", "1":
		*field = new(true)
	case "false", "no", "off", "0":
		*field = new(false)
	default:
		return fmt.Errorf("%q is neither true nor false", value)
	}
	return nil
}

func count(field *int, value string, least, most int) (err error) {
	if *field, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || *field < least || *field > most {
		return fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
	}
	return nil
}

// size reads a size in which, as for Docker, 1G and 1GB are both 1,024 MiB.
func size(mib *int64, value string, leastMiB int64) error {
	const mostMiB = 1 << 24
	bytes, err := units.RAMInBytes(strings.Join(strings.Fields(value), " "))
	if *mib = bytes >> 20; err != nil || *mib < leastMiB || *mib > mostMiB {
		return fmt.Errorf("%q is not a size from %dM to 16T; write it with its unit, as in 512M or 4G", value, leastMiB)
	}
	return nil
}

var spelledUnit = regexp.MustCompile(`(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?`)

// spaceByUnit leaves a space between two digits alone, so "1 30m" is not 130m.
var spaceByUnit = regexp.MustCompile(` ?([a-z]+) ?`)

func duration(field *time.Duration, value string) (err error) {
	text := spaceByUnit.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(value)), " "), "$1")
	if *field, err = time.ParseDuration(spelledUnit.ReplaceAllString(text, "$1$2$3")); err != nil || *field <= 0 {
		return fmt.Errorf("%q is not a length of time; write it with its unit, as in 90s or 10m", value)
	}
	return nil
}
