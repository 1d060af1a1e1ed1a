package ecosystem

// A Trigger is a place in a repository from which a tool runs code, though nobody asked for that code.
// With no Keys, Lines or Added, every change to the file counts.
type Trigger struct {
	// Files has patterns between spaces, in lower case, for the end of a path. A * stands for part of one name.
	Files string
	// When ends the sentence "This runs …".
	When string
	// Format is how the file is parsed for Keys.
	Format Format
	// Keys has patterns between spaces, in lower case, for the start of the path of a setting. Its
	// parts are joined by dots, a list's index is a part, and a * stands for part of one.
	Keys string
	// Except, if not empty, is a regular expression for the values that are harmless.
	Except string
	// Scripts, if not empty, is the key of a table of commands that those under Keys can call by name.
	Scripts string
	// Lines, if not empty, is a regular expression for the lines that count.
	Lines string
	// Added says that it counts when the file is new.
	Added bool
	// Usual says that honest projects download and run programs from here.
	Usual bool
}

// Format is the syntax of a file of settings.
type Format string

// The formats. JSON may have comments and trailing commas.
const (
	JSON  Format = "JSON"
	YAML  Format = "YAML"
	TOML  Format = "TOML"
	INI   Format = "INI"
	Shell Format = "shell"
)
