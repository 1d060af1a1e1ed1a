package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/check/audit"
	"cordon/internal/check/source"
	"cordon/internal/report/note"
)

// pathVariables name files, and a service that is started on demand works in another folder.
var pathVariables = []string{
	"CORDON_KERNEL", "CORDON_OSV_OFFLINE", "CORDON_QEMU", "CORDON_RUNSC", "GIT_CONFIG_GLOBAL", "GIT_SSL_CAINFO",
	"NETRC", "NODE_EXTRA_CA_CERTS", "REGISTRY_AUTH_FILE", "SSL_CERT_FILE",
}

// settled returns a variable's value as it would mean the same in any folder.
func settled(name string) string {
	value := os.Getenv(name)
	if full, err := filepath.Abs(value); err == nil && value != "" && slices.Contains(pathVariables, name) {
		return full
	}
	return value
}

func absolutePaths() (environ []string) {
	for _, name := range pathVariables {
		if value := settled(name); value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}

// checkSettings has a digest of each variable that tells a service's checks whom to ask.
func checkSettings() map[string]string {
	var cmd cobra.Command
	addAuditFlags(cmd.Flags(), new(audit.Options))
	addModelFlags(cmd.Flags(), new(note.Model))
	addSourceFlags(cmd.Flags(), new(source.Request))
	digests := map[string]string{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		name := variableOf(&cmd, f.Name)
		digests[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(settled(name))))
	})
	return digests
}

// sameSettings refuses a service that another command started on demand with other
// settings. One that the user started has the settings that the user gave it.
func sameSettings(ctx context.Context, service *client.Client, version string) error {
	health, err := service.Health(ctx)
	if err != nil || health.Settings == nil {
		return err
	}
	var differing []string
	for name, digest := range checkSettings() {
		if health.Settings[name] != digest {
			differing = append(differing, name)
		}
	}
	if slices.Sort(differing); health.Version != version {
		differing = append(differing, "version of cordon")
	}
	if differing == nil {
		return nil
	}
	return api.Errorf(api.Conflict, "the local service is in use, and was started with another %s; "+
		"delete its sandboxes and let its checks end, or stop it with `cordon shutdown`", strings.Join(differing, ", "))
}

// connectAlike is connect, but replaces an idle service that has other settings.
func (c *connection) connectAlike(ctx context.Context, version string) (*client.Client, error) {
	service, err := c.connect(ctx)
	if err != nil || !api.Is(sameSettings(ctx, service, version), api.Conflict) || service.Shutdown(ctx, true) != nil {
		return service, err
	}
	defer service.Close()
	for {
		if health, err := service.Health(ctx); err != nil || health.Status == "ok" {
			return c.connect(ctx)
		}
		time.Sleep(pollInterval)
	}
}

// startFailure words the end of a service that never served, from its log.
func startFailure(said string, end error) error {
	if _, detail, open := strings.Cut(said, api.ErrOpen.Error()); open {
		return fmt.Errorf("the service did not start: %w%s", api.ErrOpen, strings.TrimSpace(detail))
	}
	return fmt.Errorf("the service did not start: %s", cmp.Or(strings.TrimSpace(strings.TrimPrefix(said, "cordon: ")), end.Error()))
}
