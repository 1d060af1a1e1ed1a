package audit

// Options says whom an audit asks.
type Options struct {
	// DepsDevURL and OSVURL are base addresses. Empty means the public service.
	DepsDevURL, OSVURL string
}
