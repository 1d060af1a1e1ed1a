package cli

import (
	"cordon/internal/host/store"
	"cordon/internal/service/sandboxes"
)

// localServiceLives reports whether a service holds its folder, as it does after it has stopped answering.
func localServiceLives(home string) bool {
	state, err := store.Open(home)
	if err != nil {
		return false
	}
	lock, err := sandboxes.Folder(state.ServiceFolder()).Claim()
	if lock != nil {
		_ = lock.Close()
	}
	return lock == nil && err == nil
}
