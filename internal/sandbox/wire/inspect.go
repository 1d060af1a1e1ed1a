package wire

// Inspect measures the guest, or connects to one of its ports.
//
// With no Port, the agent sends a Usage, as JSON in data frames. With one, it sends a
// Reply once it has connected, and data frames then carry the connection both ways.
type Inspect struct {
	Port uint16 `json:"port,omitempty"`
}

// Usage is what a guest says that it uses.
type Usage struct {
	// CPUs is how many were busy, over a moment.
	CPUs float64 `json:"cpus"`
	// These are in bytes. Memory leaves out Cache.
	Memory int64 `json:"memory"`
	Cache  int64 `json:"cache"`
	Disk   int64 `json:"disk"`
}
