package envd

import (
	"io/fs"
	"math"
	"path"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox/wire"
)

// metadataPrefix starts the names of the extended attributes that hold a file's metadata.
const metadataPrefix = "user.e2b."

var (
	fileTypes  = map[fs.FileMode]string{0: "FILE_TYPE_FILE", fs.ModeDir: "FILE_TYPE_DIRECTORY", fs.ModeSymlink: "FILE_TYPE_SYMLINK"}
	eventTypes = map[wire.ChangeKind]string{
		wire.Created: "EVENT_TYPE_CREATE", wire.Written: "EVENT_TYPE_WRITE", wire.Removed: "EVENT_TYPE_REMOVE",
		wire.MovedAway: "EVENT_TYPE_RENAME", wire.Touched: "EVENT_TYPE_CHMOD",
	}
)

type entry struct {
	Name          string            `json:"name"`
	Path          string            `json:"path"`
	Type          string            `json:"type,omitempty"`
	Size          int64             `json:"size,string"`
	Mode          fs.FileMode       `json:"mode"`
	Permissions   string            `json:"permissions"`
	Owner         string            `json:"owner"`
	Group         string            `json:"group"`
	ModifiedTime  time.Time         `json:"modifiedTime"`
	SymlinkTarget string            `json:"symlinkTarget,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

// entryOf gives a link the type and mode of what it leads to, if anything.
func entryOf(e wire.Entry) entry {
	mode := e.Mode
	if e.Details.EndMode != nil {
		mode = *e.Details.EndMode
	}
	return entry{
		Name: path.Base(e.Name), Path: e.Name, Type: fileTypes[mode.Type()], Size: e.Size, Mode: mode.Perm(), Permissions: e.Mode.String(),
		Owner: e.Details.User, Group: e.Details.Group, ModifiedTime: e.Modified, SymlinkTarget: e.Details.End, Metadata: metadataOf(e),
	}
}

func metadataOf(e wire.Entry) map[string]string {
	metadata := map[string]string{}
	for name, value := range e.Details.Attributes {
		if key, ok := strings.CutPrefix(name, metadataPrefix); ok {
			metadata[key] = value
		}
	}
	return metadata
}

func described(e wire.Entry, err error) (object, error) { return object{"entry": entryOf(e)}, err }

type pathRequest struct{ Path string }

// errNoPath keeps a path that was forgotten from standing for the home folder, where that would do harm.
var errNoPath = failf(invalid, "the path is empty")

func stat(c *call, req pathRequest) (object, error) { return described(c.tree().Stat(c.ctx, req.Path)) }

func makeDir(c *call, req pathRequest) (object, error) {
	made, err := c.tree().MakeFolder(c.ctx, req.Path)
	if api.Is(err, api.Conflict) && made.Mode.IsDir() {
		err = failf(exists, "%v", err)
	}
	return described(made, err)
}

func move(c *call, req struct{ Source, Destination string }) (object, error) {
	if req.Source == "" || req.Destination == "" {
		return nil, errNoPath
	}
	return described(c.tree().Move(c.ctx, req.Source, req.Destination))
}

func remove(c *call, req pathRequest) (object, error) {
	if req.Path == "" {
		return nil, errNoPath
	}
	return object{}, c.tree().Remove(c.ctx, req.Path)
}

func listDir(c *call, req struct {
	Path  string
	Depth uint32
},
) (object, error) {
	found, err := c.tree().Walk(c.ctx, req.Path, int(min(max(1, req.Depth), math.MaxInt32)))
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entryOf(e)
	}
	return object{"entries": entries}, err
}

type watchRequest struct {
	Path                    string
	Recursive, IncludeEntry bool
}

func (req watchRequest) depth() int {
	if req.Recursive {
		return math.MaxInt32
	}
	return 1
}

func watchDir(s *stream, req watchRequest) error {
	return s.tree().Watch(s.ctx, req.Path, req.depth(), req.IncludeEntry, func(change wire.Change) error {
		if change.Kind == wire.Watching {
			return s.begin(object{"start": object{}}, object{"keepalive": object{}})
		}
		return s.send(object{"filesystem": eventOf(change)})
	})
}

func eventOf(change wire.Change) object {
	event := object{"name": change.Name, "type": eventTypes[change.Kind]}
	if change.Entry != nil {
		event["entry"] = entryOf(*change.Entry)
	}
	return event
}
