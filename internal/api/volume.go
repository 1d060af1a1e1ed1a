package api

import "time"

// CreateVolume asks for an empty volume.
type CreateVolume struct {
	Name    string `json:"name" maxLength:"128" pattern:"^[A-Za-z0-9_-][A-Za-z0-9_.-]*$"`
	SizeMiB int64  `json:"size_mib,omitempty" minimum:"1" maximum:"1048576" doc:"The most that it may hold. Default: 1024."`
}

// Volume describes a volume.
type Volume struct {
	ID        string    `json:"id" doc:"Works wherever the name does."`
	Name      string    `json:"name"`
	SizeMiB   int64     `json:"size_mib"`
	UsedBytes int64     `json:"used_bytes" doc:"Its files, each rounded up to 4 KiB."`
	Sandboxes []string  `json:"sandboxes" nullable:"false" doc:"The IDs of the sandboxes that have it, running or paused."`
	Writer    string    `json:"writer,omitempty" doc:"The one of them that may change it."`
	CreatedAt time.Time `json:"created_at"`
	Error     string    `json:"error,omitempty" doc:"Why it cannot be read."`
}
