package e2b

import (
	"context"
	"net/http"
	"strings"

	"cordon/internal/api"
)

// defaultTag ends E2B's ID of a snapshot. cordon's snapshots have no other tag.
const defaultTag = ":default"

func snapshotName(id string) string { return strings.TrimSuffix(id, defaultTag) }

type snapshot struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
	place      string
}

func snapshotOf(saved api.Snapshot) snapshot {
	return snapshot{saved.Name + defaultTag, []string{saved.Name + defaultTag}, place(saved.CreatedAt, saved.Name)}
}

type snapshotRequest struct {
	Name string `json:"name,omitempty" maxLength:"256"`
}

func (s *Server) serveSnapshots() {
	s.keyed("POST /sandboxes/{id}/snapshots", withBody(s, func(w http.ResponseWriter, r *http.Request, asked snapshotRequest) error {
		// As with E2B, a name that is in use comes to mean the new snapshot.
		saved, err := s.Sandboxes.Snapshots.Create(r.Context(), r.PathValue("id"), api.CreateSnapshot{Name: snapshotName(asked.Name), Replace: true})
		if err != nil {
			return err
		}
		return reply(w, http.StatusCreated, snapshotOf(saved))
	}))
	s.keyed("GET /snapshots", func(w http.ResponseWriter, r *http.Request) error {
		from, name := r.URL.Query().Get("sandboxID"), snapshotName(r.URL.Query().Get("name"))
		var found []snapshot
		for _, saved := range s.Sandboxes.Snapshots.List().Items {
			if (from == "" || from == saved.SandboxID) && (name == "" || name == saved.Name) {
				found = append(found, snapshotOf(saved))
			}
		}
		return page(w, r, found, func(item snapshot) string { return item.place })
	})
	s.keyed("DELETE /templates/{id}", func(w http.ResponseWriter, r *http.Request) error {
		if r.PathValue("id") == "tags" && r.ContentLength != 0 {
			return &failure{http.StatusNotImplemented, "cordon's snapshots have no tags"}
		}
		_, err := s.Sandboxes.Snapshots.Delete(r.Context(), snapshotName(r.PathValue("id")))
		return done(w, err)
	})
}

// template keeps the ID of a snapshot that is gone from being taken for an image, and pulled.
func (s *Server) template(ctx context.Context, id string) (string, error) {
	name := snapshotName(id)
	if name == id || strings.Contains(name, "/") {
		return id, nil
	}
	_, err := s.Sandboxes.Snapshots.Get(ctx, name)
	return name, err
}
