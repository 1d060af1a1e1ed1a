package berry

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/ecosystem/node"
)

// writers gives a release for each format of lockfile. Any other would rewrite it.
var writers = map[string]string{"4": "2.4.2", "5": "3.1.1", "6": "3.8.7", "7": "4.0.0-rc.42", "8": "4.12.0", "9": "4.14.1"}

// release chooses the Yarn to run. exact says that it is the one asked for.
func release(pin node.Pin, lock *lockfile) (version string, exact bool) {
	writer := writers[lock.format]
	if lock.format == "4" && lock.cacheKey == "8" {
		writer = "3.0.2"
	}
	if pin.Version == "" || (writer != pin.Version && node.Satisfies(writer, pin.Version)) {
		return cmp.Or(writer, "4"), false
	}
	version = published(pin.VersionFor(4, 3, 2))
	return version, version == pin.Version
}

// published returns the nearest version in the registry, which lacks some.
func published(version string) string {
	final, candidate, isCandidate := strings.Cut(version, "-rc.")
	switch n, _ := strconv.Atoi(candidate); {
	case strings.HasPrefix(version, "2.") && version != "2.4.1":
		return "2.4.2"
	case isCandidate && final == "4.0.0":
		for _, there := range []int{35, 39, 40, 42, 45, 48, 49, 50, 51, 53} {
			if there >= n {
				return fmt.Sprint("4.0.0-rc.", there)
			}
		}
	}
	return cmp.Or(map[string]string{"3.8.4": "3.8.5", "4.10.0": "4.10.1"}[final], final)
}
