package api

// BuildTemplate asks for a template, which is a snapshot that steps have made.
type BuildTemplate struct {
	Name      string         `json:"name" maxLength:"128" pattern:"^[A-Za-z0-9][A-Za-z0-9_.-]*$" doc:"Takes the place of any template of this name."`
	From      string         `json:"from,omitempty" maxLength:"1024" doc:"base, which is the default, a template, a snapshot or an OCI reference."`
	Steps     []TemplateStep `json:"steps,omitempty" maxItems:"256"`
	Start     string         `json:"start,omitempty" maxLength:"131071" doc:"A shell line that is running in every sandbox of the template."`
	Ready     string         `json:"ready,omitempty" maxLength:"131071" doc:"A shell line that is repeated until it succeeds, before the template is saved."`
	VCPU      int            `json:"vcpu,omitempty" minimum:"1" maximum:"1024"`
	MemoryMiB int64          `json:"memory_mib,omitempty" minimum:"64" maximum:"16777216"`
	DiskMiB   int64          `json:"disk_mib,omitempty" minimum:"8" maximum:"16777216"`
	Egress    *Egress        `json:"egress,omitempty" doc:"For the steps alone. Default: a snapshot's policy, or else public with the host's registries."`
}

// TemplateStep is an instruction of a Dockerfile.
type TemplateStep struct {
	Kind    string   `json:"kind" enum:"RUN,COPY,ENV,ARG,WORKDIR,USER,CMD,ENTRYPOINT"`
	Args    []string `json:"args,omitempty" maxItems:"1024" doc:"A program and its arguments for RUN, CMD and ENTRYPOINT. For the others, words whose quotes and variables are read as in a Dockerfile."`
	User    string   `json:"user,omitempty" maxLength:"256" doc:"Who runs this RUN, or owns what this COPY makes."`
	Mode    int64    `json:"mode,omitempty" minimum:"0" maximum:"511" doc:"The permissions of what COPY makes."`
	Files   string   `json:"files,omitempty" pattern:"^[0-9a-f]{64}$" doc:"The ID of the archive that COPY takes its files from."`
	NoCache bool     `json:"no_cache,omitempty" doc:"Run this step and all later ones, even if they were kept."`
}

// TemplateFiles is an archive that waits for a build.
type TemplateFiles struct {
	ID string `json:"id"`
}

// BuildEvent is one line of a build's stream. The last has Done or Error.
type BuildEvent struct {
	Step   int       `json:"step,omitempty" doc:"Counts from 1."`
	Began  string    `json:"began,omitempty" doc:"The step, in words."`
	Cached bool      `json:"cached,omitempty"`
	Output string    `json:"output,omitempty"`
	Done   *Snapshot `json:"done,omitempty"`
	Error  *Error    `json:"error,omitempty"`
}
