package report

// Change says what the pull request does to a dependency.
type Change string

// The changes.
const (
	Added     Change = "added"
	Changed   Change = "changed"
	Removed   Change = "removed"
	Unchanged Change = "unchanged"
)

// Lookup says how asking about a dependency went. Only LookupOK lets an empty
// list of advisories mean that there are none.
type Lookup string

// The outcomes of a look-up.
const (
	LookupOK       Lookup = "ok"
	LookupNotFound Lookup = "not_found"
	LookupFailed   Lookup = "failed"
	LookupSkipped  Lookup = "skipped"
)

// Dependency is one version of a package in the head's or the base's lockfile.
type Dependency struct {
	// Ecosystem is its name in the catalog, as deps.dev spells it.
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	// Previous lists the base's versions that a changed dependency replaces. It is
	// empty if only the source or the digest changed.
	Previous []string `json:"previous,omitempty"`
	// File is the committed file that names it, or empty if the mirror served it.
	File string `json:"file,omitempty"`
	// Source is the lockfile's address for it, if that is no registry's or has changed.
	Source string `json:"source,omitempty"`
	Direct bool   `json:"direct"`
	Change Change `json:"change"`
	Lookup Lookup `json:"lookup"`
	// LookupReason says why Lookup is not LookupOK, or why the name was matched on this machine alone.
	LookupReason string     `json:"lookup_reason,omitempty"`
	Licenses     []string   `json:"licenses"`
	Advisories   []Advisory `json:"advisories"`
	Deprecated   bool       `json:"deprecated"`
	Flags        []Flag     `json:"flags,omitempty"`
	// Standard says that it is the language's standard library, at the version that the project names.
	Standard bool `json:"standard_library,omitempty"`
	// These are for a version that the pull request brings in, and are empty if not known. Published is in RFC 3339.
	Published     string `json:"published,omitempty"`
	Publisher     string `json:"publisher,omitempty"`
	InstallScript string `json:"install_script,omitempty"`
	// Resembles is the package that a LookalikeName is like.
	Resembles string `json:"resembles,omitempty"`
}

// Advisory is a published flaw, or a report of malware.
type Advisory struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases,omitempty"`
	Summary string   `json:"summary,omitempty"`
	// Severity is "critical", "high", "medium" or "low", or empty if unknown, as it is for malware.
	Severity string `json:"severity,omitempty"`
	Malware  bool   `json:"malware,omitempty"`
	// Fixed is the first later version without it, if there is one.
	Fixed string `json:"fixed,omitempty"`
	// IDOnly says that its record was not fetched, so the empty fields are unknown.
	IDOnly bool `json:"id_only,omitempty"`
}

// Flag is something in the lockfile's change that deserves a look.
type Flag string

// YoungDays is the age at which a release stops being young.
const YoungDays = 3

// The flags. The last two are for a version that the base has too.
const (
	NewInstallScript Flag = "new_install_script"
	YoungRelease     Flag = "young_release"
	LostProvenance   Flag = "lost_provenance"
	NewPublisher     Flag = "new_publisher"
	LookalikeName    Flag = "lookalike_name"
	// Downgraded is only for a standard library.
	Downgraded    Flag = "downgraded"
	SourceChanged Flag = "source_changed"
	DigestChanged Flag = "digest_changed"
)

// AuditState says how much of the audit could be done.
type AuditState string

// The states. Only AuditComplete lets "no advisories" mean that there are none.
const (
	AuditComplete AuditState = "complete"
	AuditPartial  AuditState = "partial"
	AuditFailed   AuditState = "failed"
	AuditSkipped  AuditState = "skipped"
)

// Audit sums up the head's dependencies.
type Audit struct {
	State AuditState `json:"state"`
	// Reason says why State is not AuditComplete.
	Reason string `json:"reason,omitempty"`
	// Sources names who answered.
	Sources []string `json:"sources"`
	// Checked counts the dependencies that were looked up, and Unchecked the others.
	Checked        int      `json:"checked"`
	Unchecked      int      `json:"unchecked"`
	WithAdvisories int      `json:"with_advisories"`
	Deprecated     int      `json:"deprecated"`
	Licenses       []string `json:"licenses"`
}

// Introduced reports whether the pull request brings this version in.
func (d Dependency) Introduced() bool { return d.Change == Added || d.Change == Changed }

// SuspectDependencies returns those that the pull request
// brings in with an advisory, or that have a flag.
func (r *Report) SuspectDependencies() (found []Dependency) {
	for _, d := range r.Dependencies {
		if (d.Introduced() && len(d.Advisories) > 0) || len(d.Flags) > 0 {
			found = append(found, d)
		}
	}
	return found
}
