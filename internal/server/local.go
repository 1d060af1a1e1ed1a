package server

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/api"
	"cordon/internal/ecosystem/catalog"
)

// pathVariables name files, and a service that is started on demand works in another folder.
var pathVariables = append(catalog.FileVariables(),
	"CORDON_KERNEL", "CORDON_OSV_OFFLINE", "CORDON_QEMU", "CORDON_RUNSC", "GIT_CONFIG_GLOBAL", "GIT_SSL_CAINFO",
	"REGISTRY_AUTH_FILE", "SSL_CERT_FILE",
)

// Getenv returns a variable as a service that is started on demand gets it.
func Getenv(name string) string {
	value := os.Getenv(name)
	if full, err := filepath.Abs(value); err == nil && value != "" && slices.Contains(pathVariables, name) {
		return full
	}
	return value
}

// StartFailure words the end of a service that never served, from its log.
func StartFailure(log string, end error) error {
	if _, detail, open := strings.Cut(log, api.ErrOpen.Error()); open {
		return fmt.Errorf("the service did not start: %w%s", api.ErrOpen, strings.TrimSpace(detail))
	}
	return fmt.Errorf("the service did not start: %s", cmp.Or(strings.TrimSpace(strings.TrimPrefix(log, "cordon: ")), end.Error()))
}
