package plain

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/docker/go-units"
)

// A number needs its unit: read as bytes, a bare 10 would empty a cache.
var sizeText = regexp.MustCompile(`^(0|(\d{1,12} ?[km]|\d{1,6}(\.\d+)? ?[kmgt])(i?b)?)$`)

// Size reads a number of bytes in which, as for Docker, 1G and 1GB are both 1,024 MiB.
func Size(text string) (int64, error) {
	if tidy := strings.ToLower(strings.Join(strings.Fields(text), " ")); sizeText.MatchString(tidy) {
		return units.RAMInBytes(tidy)
	}
	return 0, fmt.Errorf("%q is not a size; write it with its unit, as in 512M or 4G", text)
}
