package report

// Limits bounds a sandbox. In a report it holds only the limits that were
// really enforced; the others are zero and left out.
type Limits struct {
	CPUs      int   `json:"cpus,omitempty"`
	MemoryMiB int64 `json:"memory_mib,omitempty"`
	DiskMiB   int64 `json:"disk_mib,omitempty"`
	// Processes counts threads too.
	Processes int `json:"processes,omitempty"`
	// TimeoutS and OutputMiB are for each stage.
	TimeoutS  float64 `json:"timeout_s,omitempty"`
	OutputMiB int64   `json:"output_mib,omitempty"`
}

// Limit names a limit that was hit.
type Limit string

// The limits that can end a stage.
const (
	LimitTime      Limit = "time"
	LimitMemory    Limit = "memory"
	LimitDisk      Limit = "disk"
	LimitProcesses Limit = "processes"
	LimitOutput    Limit = "output"
)
