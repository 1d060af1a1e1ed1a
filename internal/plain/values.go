package plain

import (
	"maps"
	"slices"
	"strings"
)

// Merge returns a new map with the entries of all. A later map wins.
func Merge[M ~map[string]V, V any](all ...M) M {
	merged := M{}
	for _, m := range all {
		maps.Copy(merged, m)
	}
	return merged
}

// Union returns list with the items of more that it lacks, in the order of first appearance.
func Union[T comparable](list, more []T) []T {
	have := map[T]bool{}
	for _, item := range list {
		have[item] = true
	}
	return append(slices.Clip(list), slices.DeleteFunc(slices.Clone(more), func(item T) bool { return have[item] })...)
}

// Within reports whether a clean, slash-separated path is dir or lies beneath it. Every path lies within ".".
func Within(name, dir string) bool {
	return dir == "." || strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}
