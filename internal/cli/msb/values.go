// Package msb reads values as microsandbox's command line writes them. It is pure,
// and refuses whatever cordon could not do as written.
package msb

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
)

var size = regexp.MustCompile(`^(\d{1,8}m?|\d{1,5}(\.\d+)?g)$`)

// MiB reads a size such as 512M or 1.5G. A bare number is in MiB.
func MiB(text string) (int64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	unitless, _ := plain.Size(text + "m")
	bytes, _ := plain.Size(text)
	if mib := max(bytes, unitless) >> 20; mib > 0 && size.MatchString(text) {
		return mib, nil
	}
	return 0, errors.New("write a size above zero, as in 512M, 1G or 1.5G")
}

var (
	duration = regexp.MustCompile(`^(\d{1,9})(ms|s|m|h|d|)$`)
	units    = map[string]time.Duration{"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// Duration reads one whole number with its unit, which is seconds if left out.
func Duration(text string) (time.Duration, error) {
	match := duration.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, errors.New("write one whole number with s, m or h, as in 90s or 10m")
	}
	count, _ := strconv.ParseInt(match[1], 10, 64)
	if count > int64(365*units["d"]/units[match[2]]) {
		return 0, errors.New("that is more than a year")
	}
	return time.Duration(count) * units[match[2]], nil
}

// Seconds reads a time limit. Zero is refused, since the service reads it as no limit.
func Seconds(text string) (int64, error) {
	d, err := Duration(text)
	if err == nil && (d == 0 || d%time.Second != 0) {
		err = errors.New("a time limit is a whole number of seconds, from 1s up")
	}
	return int64(d / time.Second), err
}

// Moment reads a time in RFC 3339, or a Duration before now.
func Moment(text string, now time.Time) (time.Time, error) {
	if ago, err := Duration(text); err == nil {
		return now.Add(-ago), nil
	}
	moment, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	if err != nil {
		return moment, errors.New("write a time such as 2026-01-31T12:00:00Z, or how long ago, as in 5m, 2h or 1d")
	}
	return moment, nil
}

var resources = strings.Fields("as core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack")

// Rlimit reads NAME=N or NAME=SOFT:HARD.
func Rlimit(text string) (name string, limit api.Rlimit, err error) {
	name, values, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "=")
	if !slices.Contains(resources, name) {
		return "", limit, fmt.Errorf("no resource is called %q; there are %s", name, strings.Join(resources, ", "))
	}
	soft, hard, both := strings.Cut(values, ":")
	if !both {
		hard = soft
	}
	number := func(text string) uint64 {
		n, bad := strconv.ParseUint(text, 10, 64)
		if bad != nil || n > math.MaxInt64 {
			err = errors.New("write NAME=N or NAME=SOFT:HARD, as in nofile=1024")
		}
		return n
	}
	limit = api.Rlimit{Soft: number(soft), Hard: number(hard)}
	if err == nil && limit.Soft > limit.Hard {
		err = errors.New("the soft limit is above the hard one")
	}
	return name, limit, err
}

var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\\`, `\`, `\"`, `"`, `\'`, `'`)

// Script makes a program of the body of --script, for a shell given by path or by name.
func Script(body, shell string) string {
	if !strings.Contains(shell, "/") {
		shell = "/usr/bin/env " + shell
	}
	return "#!" + shell + "\n" + strings.TrimSuffix(escapes.Replace(body), "\n") + "\n"
}
