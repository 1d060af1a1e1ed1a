package api

import (
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
)

// CreateSandbox asks for a sandbox. Every field may be left out.
type CreateSandbox struct {
	Name      string `json:"name,omitempty" maxLength:"128" pattern:"^[A-Za-z0-9][A-Za-z0-9_.-]*$" doc:"Works wherever the ID does. No two live sandboxes share one."`
	Replace   bool   `json:"replace,omitempty" doc:"Delete any sandbox of this name first."`
	Template  string `json:"template,omitempty" maxLength:"1024" doc:"base, which is the default, the name of a template or a snapshot, or an OCI reference."`
	Engine    string `json:"engine,omitempty" maxLength:"64" doc:"gvisor or microvm. Default: the snapshot's, or else the service's."`
	VCPU      int    `json:"vcpu,omitempty" minimum:"1" maximum:"1024" doc:"Default: 2."`
	MemoryMiB int64  `json:"memory_mib,omitempty" minimum:"64" maximum:"16777216" doc:"Default: 1024."`
	DiskMiB   int64  `json:"disk_mib,omitempty" minimum:"8" maximum:"16777216" doc:"Default: 4096."`

	TimeoutS       int64  `json:"timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Seconds until the deadline. Default: 300."`
	NoDeadline     bool   `json:"no_deadline,omitempty" doc:"Live until deleted, in place of timeout_s."`
	IdleTimeoutS   int64  `json:"idle_timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Also end after this long with no command or transfer."`
	OnTimeout      string `json:"on_timeout,omitempty" enum:"kill,pause"`
	PauseFilesOnly bool   `json:"pause_files_only,omitempty" doc:"A pause at the deadline saves no memory."`

	Egress  *Egress           `json:"egress,omitempty" doc:"Default: the snapshot's policy and lock, or else public."`
	Env     map[string]string `json:"env,omitempty" maxProperties:"1024" doc:"Variables for every command. Their values are never shown, and are stored only with a pause or a snapshot."`
	Secrets map[string]Secret `json:"secrets,omitempty" maxProperties:"64" doc:"Variables that hold a placeholder. The gateway puts the value in only on verified TLS to their hosts."`
	Labels  map[string]string `json:"labels,omitempty" maxProperties:"64"`
	Volumes map[string]string `json:"volumes,omitempty" maxProperties:"16" doc:"The name of a volume for each absolute path at which to mount one, or NAME:ro to mount it read-only. Only one sandbox may have a volume for writing."`

	User          string `json:"user,omitempty" maxLength:"256" doc:"Who runs commands: a name, UID or UID:GID. Default: the template's ordinary user."`
	Cwd           string `json:"cwd,omitempty" maxLength:"4096" doc:"Where commands run; it is made if missing. Default: /workspace."`
	ImageDefaults bool   `json:"image_defaults,omitempty" doc:"Take the defaults of user and cwd from the image, where no user means root."`

	// Annex is a face's own note on the sandbox. It is saved and forked with it, and REST never shows it.
	Annex string `json:"-"`
}

// Secret is a value that a sandbox uses, and never has.
type Secret struct {
	Value string `json:"value" maxLength:"16384" doc:"Never shown or stored."`
	SecretUse
}

// SecretUse says where a secret goes.
type SecretUse struct {
	Hosts  []string `json:"hosts" minItems:"1" maxItems:"64" nullable:"false" doc:"Each a host, *.host or an address, with or without :PORT. The egress policy must allow them too."`
	Header string   `json:"header,omitempty" maxLength:"256" doc:"Set this header to the value in every request to the hosts, and make no variable."`
}

// PortProtocol is what a request upgrades to, to connect to a sandbox's port.
const PortProtocol = "cordon-tcp"

// Egress is a policy to put in force.
type Egress struct {
	Mode  policy.Mode `json:"mode" enum:"deny,allowlist,public"`
	Allow []string    `json:"allow,omitempty" maxItems:"1024"`
	Deny  []string    `json:"deny,omitempty" maxItems:"1024" doc:"Addresses and CIDR blocks that mode public leaves out. An entry of allow wins."`
	Lock  bool        `json:"lock,omitempty" doc:"From now on, take only policies that allow no more than the one in force."`
}

// Policy returns the policy alone.
func (e Egress) Policy() policy.Policy {
	return policy.Policy{Mode: e.Mode, Allow: e.Allow, Deny: e.Deny}
}

// Status is where a sandbox is in its life.
type Status string

// The statuses.
const (
	Running Status = "running"
	Paused  Status = "paused"
	Deleted Status = "deleted"
)

// Sandbox describes a sandbox.
type Sandbox struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Status Status `json:"status" enum:"running,paused,deleted"`
	Reason string `json:"reason,omitempty" doc:"Why it was deleted."`

	Template   string        `json:"template"`
	Entrypoint []string      `json:"entrypoint,omitempty" doc:"The image's. The service never runs it unasked."`
	Command    []string      `json:"command,omitempty" doc:"The image's default command, likewise."`
	Engine     string        `json:"engine"`
	VCPU       int           `json:"vcpu"`
	MemoryMiB  int64         `json:"memory_mib"`
	DiskMiB    int64         `json:"disk_mib"`
	Limits     report.Limits `json:"limits" doc:"Only the limits that are really enforced."`
	User       string        `json:"user"`
	Cwd        string        `json:"cwd"`

	Acceleration string `json:"acceleration,omitempty" doc:"For the microVM: kvm, or tcg, which is emulation."`
	Warning      string `json:"warning,omitempty" doc:"What whoever relies on this engine must know."`

	Egress       policy.Policy        `json:"egress"`
	EgressLocked bool                 `json:"egress_locked"`
	Secrets      map[string]SecretUse `json:"secrets,omitempty"`
	LostSecrets  []string             `json:"lost_secrets,omitempty" doc:"The secrets whose values the service forgot when it stopped. A resume can give them again."`
	Labels       map[string]string    `json:"labels"`
	Volumes      map[string]string    `json:"volumes,omitempty" doc:"Each mount path, with its volume's name, and :ro if it is read-only."`

	OnTimeout string     `json:"on_timeout" enum:"kill,pause"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at" doc:"Null if it has no deadline."`
	DeletedAt *time.Time `json:"deleted_at,omitempty"`

	ProcessesPreserved bool   `json:"processes_preserved" doc:"False if it last started from its files alone or, while paused, will have to."`
	ForkedFrom         string `json:"forked_from,omitempty"`
	SavedBytes         int64  `json:"saved_bytes,omitempty" doc:"What it takes on the disk while paused."`
	Annex              string `json:"-"`
}

// KeepAlive moves a deadline.
type KeepAlive struct {
	TimeoutS int64 `json:"timeout_s,omitempty" minimum:"1" maximum:"31536000" doc:"Seconds from now. Default: as many as at creation."`
}

// Proof is the evidence that a sandbox's egress is filtered, or that it is not.
type Proof struct {
	report.Proof
	SandboxID string `json:"sandbox_id,omitempty"`
	// LeakedSandbox names a throwaway sandbox that could not be destroyed.
	LeakedSandbox string `json:"leaked_sandbox,omitempty" doc:"The throwaway's ID, if it could not be destroyed."`
}

// Entry is a file, folder or link in a sandbox.
type Entry struct {
	Name       string    `json:"name"`
	Path       string    `json:"path"`
	Type       string    `json:"type" enum:"file,dir,symlink,other"`
	Size       int64     `json:"size"`
	Mode       string    `json:"mode" doc:"Permissions in octal."`
	UID        int       `json:"uid"`
	GID        int       `json:"gid"`
	ModifiedAt time.Time `json:"modified_at"`
	Target     string    `json:"target,omitempty" doc:"Where a link leads."`
}
