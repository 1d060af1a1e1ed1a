package e2b

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/keys"
	"cordon/internal/service/volume"
)

type volumeRequest struct {
	Name string `json:"name" maxLength:"128" pattern:"^[A-Za-z0-9_-]+$"`
}

type volumeInfo struct {
	VolumeID string `json:"volumeID"`
	Name     string `json:"name"`
	Token    string `json:"token,omitempty"`
	Domain   string `json:"domain,omitempty"`
}

func (s *Server) serveVolumes() {
	grant := func(w http.ResponseWriter, r *http.Request, status int, v api.Volume, err error) error {
		if err != nil {
			return err
		}
		// With the domain, a program that lacks E2B_VOLUME_API_URL does not send its files to E2B.
		return reply(w, status, volumeInfo{v.ID, v.Name, s.token(keys.Of(r.Context()), forVolume, v.ID), s.Domain})
	}
	s.keyed("POST /volumes", withBody(s, func(w http.ResponseWriter, r *http.Request, asked volumeRequest) error {
		v, err := s.Sandboxes.Volumes.Create(r.Context(), api.CreateVolume{Name: asked.Name})
		return grant(w, r, http.StatusCreated, v, err)
	}))
	s.keyed("GET /volumes/{id}", func(w http.ResponseWriter, r *http.Request) error {
		v, err := s.Sandboxes.Volumes.Get(r.Context(), r.PathValue("id"))
		return grant(w, r, http.StatusOK, v, err)
	})
	s.keyed("GET /volumes", func(w http.ResponseWriter, r *http.Request) error {
		listed := []volumeInfo{}
		for _, v := range s.Sandboxes.Volumes.List(r.Context()) {
			listed = append(listed, volumeInfo{VolumeID: v.ID, Name: v.Name})
		}
		return reply(w, http.StatusOK, listed)
	})
	s.keyed("DELETE /volumes/{id}", func(w http.ResponseWriter, r *http.Request) error {
		_, err := s.Sandboxes.Volumes.Delete(r.Context(), r.PathValue("id"))
		return done(w, err)
	})
	s.serveContent()
}

// content is a request for a path in a volume.
type content struct {
	*volume.Volume
	w    http.ResponseWriter
	r    *http.Request
	path string
}

// inVolume adds a route that needs the volume's token.
func (s *Server) inVolume(method, what string, serve func(content) error) {
	s.mux.Handle(method+" /volumecontent/{id}/"+what, s.answer(func(w http.ResponseWriter, r *http.Request) error {
		if !s.holds(r.Context(), forVolume, r.PathValue("id"), is(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))) {
			return api.Errorf(api.Unauthorized, "the volume's token is wrong or missing")
		} else if !r.URL.Query().Has("path") {
			return api.Errorf(api.Invalid, "path: give one")
		}
		v, err := s.Sandboxes.Volumes.Find(r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(content{v, w, r, r.URL.Query().Get("path")})
	}))
}

type ownership struct {
	UID  *uint32 `json:"uid,omitempty"`
	GID  *uint32 `json:"gid,omitempty"`
	Mode *uint32 `json:"mode,omitempty"`
}

func (s *Server) serveContent() {
	s.inVolume("GET", "file", content.read)
	s.inVolume("GET", "dir", content.list)
	s.inVolume("PUT", "file", func(c content) error {
		return c.create(func(o volume.Options) (api.Entry, error) { return c.Write(c.r.Context(), c.path, c.r.Body, o) })
	})
	s.inVolume("POST", "dir", func(c content) error {
		return c.create(func(o volume.Options) (api.Entry, error) { return c.MakeFolder(c.r.Context(), c.path, o) })
	})
	s.inVolume("GET", "path", func(c content) error {
		entry, err := c.Stat(c.r.Context(), c.path)
		return c.show(http.StatusOK, entry, err)
	})
	s.inVolume("DELETE", "path", func(c content) error { return done(c.w, c.Remove(c.r.Context(), c.path)) })
	readOwnership := bodyReader[ownership](s)
	s.inVolume("PATCH", "path", func(c content) error {
		o, err := readOwnership(c.w, c.r)
		if err != nil {
			return err
		}
		entry, err := c.Change(c.r.Context(), c.path, volume.Options{UID: o.UID, GID: o.GID, Mode: o.Mode})
		return c.show(http.StatusOK, entry, err)
	})
}

func (c content) create(put func(volume.Options) (api.Entry, error)) error {
	force, err := strconv.ParseBool(cmp.Or(c.r.URL.Query().Get("force"), "false"))
	if err != nil {
		return api.Errorf(api.Invalid, "force: expected true or false")
	}
	o := volume.Options{Force: force}
	for name, into := range map[string]**uint32{"uid": &o.UID, "gid": &o.GID, "mode": &o.Mode} {
		if n, err := number(c.r, name, -1, 0, math.MaxUint32); err != nil {
			return err
		} else if n >= 0 {
			*into = new(uint32(n))
		}
	}
	entry, err := put(o)
	return c.show(http.StatusCreated, entry, err)
}

func (c content) list() error {
	depth, err := number(c.r, "depth", 1, 1, math.MaxInt32)
	if err != nil {
		return err
	}
	entries, err := c.List(c.r.Context(), c.path, int(depth))
	if err != nil {
		return err
	}
	listed := make([]volumeEntry, len(entries))
	for i, e := range entries {
		listed[i] = entryOf(e)
	}
	return reply(c.w, http.StatusOK, listed)
}

// read breaks the connection on an error after the first byte, so that a part never passes for the whole.
func (c content) read() error {
	c.w.Header().Set("Content-Type", "application/octet-stream")
	out := &begun{ResponseWriter: c.w}
	err := c.Read(c.r.Context(), c.path, out)
	if err != nil && out.yes {
		panic(http.ErrAbortHandler)
	}
	return err
}

type begun struct {
	http.ResponseWriter
	yes bool
}

func (b *begun) Write(p []byte) (int, error) {
	b.yes = true
	return b.ResponseWriter.Write(p)
}

func (c content) show(status int, e api.Entry, err error) error {
	if err != nil {
		return err
	}
	return reply(c.w, status, entryOf(e))
}

type volumeEntry struct {
	Name   string    `json:"name"`
	Path   string    `json:"path"`
	Type   string    `json:"type"`
	Size   int64     `json:"size"`
	Mode   uint64    `json:"mode"`
	UID    int       `json:"uid"`
	GID    int       `json:"gid"`
	Atime  time.Time `json:"atime"`
	Mtime  time.Time `json:"mtime"`
	Ctime  time.Time `json:"ctime"`
	Target string    `json:"target,omitempty"`
}

// entryOf gives the one time that a volume keeps for all three.
func entryOf(e api.Entry) volumeEntry {
	mode, _ := strconv.ParseUint(e.Mode, 8, 32)
	kind := cmp.Or(map[string]string{"file": "file", "dir": "directory", "symlink": "symlink"}[e.Type], "unknown")
	return volumeEntry{e.Name, e.Path, kind, e.Size, mode, e.UID, e.GID, e.ModifiedAt, e.ModifiedAt, e.ModifiedAt, e.Target}
}
