package compare

import (
	"time"

	"cordon/internal/host/store"
)

// Find returns the result that Keep left in a file, or nil if there is none, or it is damaged or too old.
func Find(file string) *Result {
	result := store.FindValue[Result](file)
	if result == nil || !result.Expires.IsZero() && time.Now().After(result.Expires) {
		return nil
	}
	return result
}

// Keep stores a result in a file, whole or not at all.
func Keep(file string, result *Result) error { return store.KeepValue(file, result) }
