package wire

// Root tells the agent where its engine has put the parts of the guest's root
// file system. It is the agent's one argument, as JSON.
type Root struct {
	// Lower lists the read-only layers, the topmost first.
	Lower []string `json:"lower"`
	// Disk is an empty file system, for the writable layer.
	Disk string `json:"disk"`
	// Mounts are shown in the new root at the same paths.
	Mounts []string `json:"mounts"`
	// Writable, if set, is a folder within one of the Mounts that gets the layers too.
	Writable string `json:"writable,omitempty"`
	// Options are more for the overlay, by which a kernel is made to behave as the others do.
	Options string `json:"options,omitempty"`
}

// OpenFiles is every guest process's limit on descriptors.
const OpenFiles = 65536

// Export sends, in data frames, a tar stream of all that differs from the
// read-only layers, each folder before its content. A character device stands for
// a name that was removed. A header's Devminor holds the nanoseconds of its time, for
// which tar itself would need two more blocks.
type Export struct {
	// Skip lists paths to leave out.
	Skip []string `json:"skip"`
	// Only, if not empty, lists the folders to take.
	Only []string `json:"only,omitempty"`
	// Merge is how many of the topmost read-only layers count as written too.
	Merge int `json:"merge,omitempty"`
}

// Workspace is the guest's folder for the code under test.
const Workspace = "/workspace"
