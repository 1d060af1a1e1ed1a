package wire

// Volume moves changes between a volume and its disk in the guest.
type Volume struct{}
