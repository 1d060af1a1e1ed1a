// Package layout names the places inside the jail that runsc lives in. The
// engine and gVisor's kernel both read it, so it imports nothing.
package layout

// Paths inside the jail.
const (
	Runsc       = "/engine/runsc"
	Sidecars    = "/engine/gvisor-bin"
	Bundle      = "/bundle"
	Spec        = Bundle + "/config.json"
	BootFlags   = Bundle + "/boot-flags"
	Trace       = Bundle + "/trace.json"
	Rootfs      = "/rootfs"
	Packed      = "/packed-" // And a number.
	Disk        = "/disk"    // With a folder for each.
	SaveTo      = "/save"
	RestoreFrom = "/restore"
	State       = "/state"
)
