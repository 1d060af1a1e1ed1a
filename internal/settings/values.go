package settings

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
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
	if value == "" || strings.ContainsAny(value, ", \t\n") {
		return fmt.Errorf("%q is not one entry; give each its own line or flag", value)
	}
	*list = append(*list, value)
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
	bytes, err := units.RAMInBytes(strings.TrimSpace(value))
	if *mib = bytes >> 20; err != nil || *mib < leastMiB || *mib > mostMiB {
		return fmt.Errorf("%q is not a size from %dM to 16T; write it with its unit, as in 512M or 4G", value, leastMiB)
	}
	return nil
}

var spelledUnit = regexp.MustCompile(`(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?|\s`)

func duration(field *time.Duration, value string) (err error) {
	if *field, err = time.ParseDuration(spelledUnit.ReplaceAllString(strings.ToLower(value), "$1$2$3")); err != nil || *field <= 0 {
		return fmt.Errorf("%q is not a length of time; write it with its unit, as in 90s or 10m", value)
	}
	return nil
}
