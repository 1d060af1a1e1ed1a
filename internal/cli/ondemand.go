package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/server"
)

// checkSettings has a digest of each variable that tells a service's checks whom to ask, and whom to trust.
func checkSettings() map[string]string {
	var cmd cobra.Command
	var m server.Machine
	addLookupFlags(cmd.Flags(), &m)
	addTrustFlag(cmd.Flags(), &m.Request)
	addGitFlags(cmd.Flags(), &m.Source)
	addGitHubFlags(cmd.Flags(), &m.Source.Forge)
	addOtherForgeFlags(cmd.Flags(), &m.Source.Forge)
	digests := map[string]string{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		name := variableOf(&cmd, f.Name)
		digests[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(server.Getenv(name))))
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
	slices.Sort(differing)
	if health.Version != version {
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
