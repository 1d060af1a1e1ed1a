package plain

import (
	"maps"
	"strings"
)

// Merge returns a new map with the entries of all. A later map wins.
func Merge(all ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, m := range all {
		maps.Copy(merged, m)
	}
	return merged
}

// Within reports whether a clean, slash-separated path is dir or lies beneath it. Every path lies within ".".
func Within(name, dir string) bool {
	return dir == "." || strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}
