package cli

import (
	"github.com/spf13/pflag"

	"cordon/internal/check/audit"
)

// addAuditFlags is for the commands that run checks on this machine.
func addAuditFlags(f *pflag.FlagSet, o *audit.Options) {
	f.StringVar(&o.DepsDevURL, "depsdev-url", "", "the base `URL` of deps.dev")
	f.StringVar(&o.OSVURL, "osv-url", "", "the base `URL` of OSV")
	f.StringVar(&o.OfflineDir, "osv-offline", "", "audit against OSV's data in `FOLDER`, and ask neither service")
	f.DurationVar(&o.Timeout, "audit-timeout", 0, "the audit's look-ups may take `TIME` (default 45s)")
}
