//go:build !amd64

package microvm

// counter is never read here, since findQEMU refuses this processor.
func counter() uint64 { return 0 }
