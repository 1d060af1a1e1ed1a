package wire

// Inspect measures the guest, or connects to one of its ports.
type Inspect struct{}
