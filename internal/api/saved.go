package api

import "time"

// Pause asks to save a sandbox and free its memory.
type Pause struct {
	FilesOnly bool  `json:"files_only,omitempty" doc:"Save no memory, so that it resumes with no processes."`
	TimeoutS  int64 `json:"timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Seconds that it lives after a resume that names none."`
}

// Resume asks to run a paused sandbox again.
type Resume struct {
	TimeoutS  int64             `json:"timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Seconds until the deadline. Default: as many as at creation."`
	FilesOnly bool              `json:"files_only,omitempty" doc:"Start from its files, with no processes."`
	Secrets   map[string]string `json:"secrets,omitempty" maxProperties:"64" doc:"New values for its secrets, by name."`
}

// Fork asks for a copy of a sandbox.
type Fork struct {
	Name     string `json:"name,omitempty" maxLength:"128" pattern:"^[A-Za-z0-9][A-Za-z0-9_.-]*$"`
	TimeoutS int64  `json:"timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Seconds until the copy's deadline. Default: as many as at the parent's creation."`
}

// CreateSnapshot asks to keep a sandbox as a template.
type CreateSnapshot struct {
	Name    string `json:"name,omitempty" maxLength:"128" pattern:"^[A-Za-z0-9][A-Za-z0-9_.-]*$" doc:"Default: a new one."`
	Replace bool   `json:"replace,omitempty" doc:"Take the place of any snapshot of this name."`
	// Annex is as in CreateSandbox.
	Annex string `json:"-"`
}

// Snapshot describes a snapshot.
type Snapshot struct {
	Name       string    `json:"name" doc:"Works as a template."`
	SandboxID  string    `json:"sandbox_id"`
	Template   string    `json:"template" doc:"That sandbox's."`
	VCPU       int       `json:"vcpu"`
	MemoryMiB  int64     `json:"memory_mib"`
	DiskMiB    int64     `json:"disk_mib"`
	Built      bool      `json:"built,omitempty" doc:"It is a template, which steps have made."`
	HasMemory  bool      `json:"has_memory"`
	SavedBytes int64     `json:"saved_bytes"`
	CreatedAt  time.Time `json:"created_at"`
	Error      string    `json:"error,omitempty" doc:"Why it cannot be read."`
	Annex      string    `json:"-"`
}

// Verification is the result of reading a snapshot against its digests.
type Verification struct {
	Name    string   `json:"name"`
	OK      bool     `json:"ok"`
	Damaged []string `json:"damaged" nullable:"false" doc:"Its files that are missing or changed."`
}

// Storage is what paused sandboxes and snapshots take on the disk.
type Storage struct {
	SavedBytes int64 `json:"saved_bytes" doc:"A file that several share counts once."`
	QuotaBytes int64 `json:"quota_bytes"`
}
