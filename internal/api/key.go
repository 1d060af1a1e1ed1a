package api

import "time"

// Scope is a right that a key may have.
type Scope string

// The scopes. No key but the main one has ScopeAdmin, and that one has them all.
const (
	ScopeRead      Scope = "read"
	ScopeChecks    Scope = "checks"
	ScopeSandboxes Scope = "sandboxes"
	ScopeWorker    Scope = "worker"
	ScopeAdmin     Scope = "admin"
	// ScopePrivateNetwork lets a key's checks and sandboxes reach addresses that are not public.
	ScopePrivateNetwork Scope = "private-network"
)

// KeyHeader names, on the local socket alone, the key whose rights a request keeps to.
const KeyHeader = "Cordon-Key-Id"

// CreateKey asks for a key.
type CreateKey struct {
	Name   string  `json:"name" maxLength:"64" pattern:"^[A-Za-z0-9][A-Za-z0-9_.@-]*$" doc:"Stands for the key in the log. No two share one, in any letter case."`
	Scopes []Scope `json:"scopes" minItems:"1" maxItems:"16" nullable:"false" enum:"read,checks,sandboxes,worker,private-network"`
	Share
}

// Share bounds what one key has at once. The main key has no share of its own.
type Share struct {
	MaxSandboxes int64 `json:"max_sandboxes,omitempty" minimum:"1" doc:"Running sandboxes. Default: half of the service's."`
	MaxMemoryMiB int64 `json:"max_memory_mib,omitempty" minimum:"64" doc:"Their memory limits together. Default: half of the service's, or one sandbox of any size."`
	MaxChecks    int64 `json:"max_checks,omitempty" minimum:"1" doc:"Checks that wait or run. Default: half of the queue."`
}

// Key describes a key.
type Key struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes" nullable:"false" enum:"read,checks,sandboxes,worker,private-network,admin"`
	CreatedAt time.Time `json:"created_at,omitzero" required:"false" doc:"The main key has none."`
	Disabled  bool      `json:"disabled,omitempty" doc:"It came back with a backup, and opens nothing until it is enabled."`
	Share
}

// NewKey is a key that has just been made.
type NewKey struct {
	Key
	Secret string `json:"secret" doc:"What requests bear. It is shown only this once."`
}
