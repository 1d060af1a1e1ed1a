package e2b

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/sandboxes/recipe"
)

// Timeout is a body's seconds until the deadline.
type Timeout struct {
	Timeout *int64 `json:"timeout,omitempty" minimum:"0" maximum:"31536000"`
}

// or never gives zero, which means "at once" to E2B and "the default" to the service.
func (t Timeout) or(otherwise int64) int64 { return max(1, *cmp.Or(t.Timeout, &otherwise)) }

// These are E2B's.
const defaultTimeout, forkTimeout = 300, 15

type createRequest struct {
	Timeout
	TemplateID      string            `json:"templateID,omitempty" maxLength:"1024"`
	Metadata        map[string]string `json:"metadata,omitempty" maxProperties:"1024"`
	EnvVars         map[string]string `json:"envVars,omitempty" maxProperties:"1024"`
	VolumeMounts    []mount           `json:"volumeMounts,omitempty" maxItems:"16"`
	Internet        *bool             `json:"allow_internet_access,omitempty"`
	Network         network           `json:"network,omitzero" required:"false"`
	AutoPause       bool              `json:"autoPause,omitempty"`
	AutoPauseMemory *bool             `json:"autoPauseMemory,omitempty"`
	AutoResume      autoResume        `json:"autoResume,omitzero" required:"false"`
	CPUCount        int               `json:"cpuCount,omitempty" minimum:"1" maximum:"1024"`
	MemoryMB        int64             `json:"memoryMB,omitempty" minimum:"64" maximum:"16777216"`
	// Secure asks for an access token, which every sandbox has.
	Secure bool `json:"secure,omitempty"`
	IAM    any  `json:"iam,omitempty"`
	MCP    any  `json:"mcp,omitempty"`
}

type mount struct {
	Name string `json:"name" maxLength:"128"`
	Path string `json:"path" maxLength:"4096"`
}

type autoResume struct {
	Enabled bool `json:"enabled"`
}

type connectRequest struct {
	Timeout
	Memory *bool `json:"memory,omitempty"`
}

type pauseRequest struct {
	Memory *bool `json:"memory,omitempty"`
}

type forkRequest struct {
	Timeout
	Count int `json:"count,omitempty" minimum:"1" maximum:"100"`
}

func isFalse(option *bool) bool { return option != nil && !*option }

func (s *Server) serveSandboxes() {
	create, connect := withBody(s, s.create), withBody(s, s.connect)
	for _, version := range []string{"", "/v2"} {
		s.keyed("POST "+version+"/sandboxes", create)
		s.keyed("POST "+version+"/sandboxes/{id}/connect", connect)
	}
	s.keyed("GET /v2/sandboxes", s.list)
	s.keyed("GET /sandboxes/{id}", func(w http.ResponseWriter, r *http.Request) error {
		info, err := s.Sandboxes.Get(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, s.describe(info))
	})
	s.keyed("DELETE /sandboxes/{id}", func(w http.ResponseWriter, r *http.Request) error {
		_, err := s.Sandboxes.Delete(r.Context(), r.PathValue("id"))
		return done(w, err)
	})
	s.keyed("POST /sandboxes/{id}/timeout", withBody(s, s.setTimeout))
	s.keyed("POST /sandboxes/{id}/pause", withBody(s, s.pause))
	s.keyed("POST /sandboxes/{id}/fork", withBody(s, s.fork))
	s.keyed("PUT /sandboxes/{id}/network", withBody(s, s.updateNetwork))
	s.keyed("GET /sandboxes/{id}/metrics", s.metrics)
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, asked createRequest) error {
	req, err := asked.translate()
	if err != nil {
		return err
	}
	req.Template, err = s.template(r.Context(), asked.TemplateID)
	if err != nil {
		return err
	}
	if _, err := s.Sandboxes.Templates.Get(r.Context(), req.Template); err == nil && req.Template != recipe.InterpreterName {
		req.Cwd = "" // Its steps have chosen one.
	}
	info, err := s.Sandboxes.Create(r.Context(), req)
	if err != nil {
		return err
	}
	return reply(w, http.StatusCreated, s.access(r.Context(), info))
}

const maxMetadata = 64 << 10

func (c createRequest) translate() (req api.CreateSandbox, err error) {
	metadata, _ := json.Marshal(c.Metadata)
	switch {
	case c.IAM != nil:
		return req, api.Errorf(api.Invalid, "iam: cordon issues no identity tokens; leave it out")
	case c.MCP != nil:
		return req, api.Errorf(api.Invalid, "mcp: cordon has no MCP gateway to start in a sandbox; leave it out")
	case c.AutoResume.Enabled && (!c.AutoPause || isFalse(c.AutoPauseMemory)):
		return req, api.Errorf(api.Invalid, "autoResume: it needs autoPause, with memory")
	case len(metadata) > maxMetadata:
		return req, api.Errorf(api.Invalid, "metadata: it is larger than %d KiB", maxMetadata>>10)
	}
	req = api.CreateSandbox{TimeoutS: c.or(defaultTimeout), VCPU: c.CPUCount, MemoryMiB: c.MemoryMB, Env: c.EnvVars, Cwd: "/home/user", PauseFilesOnly: isFalse(c.AutoPauseMemory), Volumes: map[string]string{}}
	if c.AutoPause {
		req.OnTimeout = "pause"
	}
	for _, m := range c.VolumeMounts {
		if _, twice := req.Volumes[m.Path]; twice {
			return req, api.Errorf(api.Invalid, "volumeMounts: %.200q is given twice", m.Path)
		}
		req.Volumes[m.Path] = m.Name
	}
	req.Secrets, err = c.Network.takeSecrets()
	if err != nil {
		return req, err
	}
	egress, err := c.Network.egress(c.Internet)
	a := annex{Metadata: c.Metadata, Network: c.Network, Internet: c.Internet}
	if c.AutoResume.Enabled {
		a.WakeFor = max(req.TimeoutS, defaultTimeout)
	}
	req.Annex = a.String()
	// Some SDKs send allow_internet_access as true unasked, which must not open a snapshot's sandbox.
	if c.Network.AllowOut != nil || c.Network.DenyOut != nil || isFalse(c.Internet) {
		req.Egress = &egress
	}
	return req, cmp.Or(err, c.Network.vet())
}

// connect resumes a sandbox, or else puts its deadline off.
func (s *Server) connect(w http.ResponseWriter, r *http.Request, asked connectRequest) error {
	ctx, id, seconds := r.Context(), r.PathValue("id"), asked.or(defaultTimeout)
	info, err := s.Sandboxes.Extend(ctx, id, time.Duration(seconds)*time.Second)
	status := http.StatusOK
	if api.Is(err, api.Conflict) {
		var resumed bool
		info, resumed, err = s.resume(ctx, id, api.Resume{TimeoutS: seconds, FilesOnly: isFalse(asked.Memory)})
		if resumed {
			status = http.StatusCreated
		} else if err == nil {
			info, err = s.Sandboxes.Extend(ctx, id, time.Duration(seconds)*time.Second)
		}
	}
	if err != nil {
		return err
	}
	return reply(w, status, s.access(r.Context(), info))
}

// resume does not mind that another request came first.
func (s *Server) resume(ctx context.Context, id string, req api.Resume) (info api.Sandbox, resumed bool, err error) {
	info, err = s.Sandboxes.Resume(ctx, id, req)
	if api.Is(err, api.Conflict) && s.is(ctx, id, api.Running) {
		return info, false, nil
	}
	return info, err == nil, err
}

func (s *Server) is(ctx context.Context, id string, status api.Status) bool {
	info, _ := s.Sandboxes.Get(ctx, id)
	return info.Status == status
}

// wake resumes a paused sandbox that asked for that.
func (s *Server) wake(ctx context.Context, id string) error {
	info, err := s.Sandboxes.Get(ctx, id)
	if err != nil || info.Status != api.Paused {
		return nil
	} else if seconds := annexOf(info).WakeFor; seconds > 0 {
		_, _, err = s.resume(ctx, id, api.Resume{TimeoutS: seconds})
	}
	return err
}

func (s *Server) setTimeout(w http.ResponseWriter, r *http.Request, asked Timeout) error {
	if asked.Timeout == nil {
		return api.Errorf(api.Invalid, "timeout: give the seconds from now")
	}
	_, err := s.Sandboxes.KeepAlive(r.Context(), r.PathValue("id"), api.KeepAlive{TimeoutS: asked.or(0)})
	if api.Is(err, api.Conflict) { // Programs take "not found" as their cue to connect.
		err = api.Errorf(api.NotFound, "%v", err)
	}
	return done(w, err)
}

func (s *Server) pause(w http.ResponseWriter, r *http.Request, asked pauseRequest) error {
	_, err := s.Sandboxes.Pause(r.Context(), r.PathValue("id"), api.Pause{FilesOnly: isFalse(asked.Memory)})
	// The SDK takes any conflict to mean that the sandbox is safely paused.
	if api.Is(err, api.Conflict) && !s.is(r.Context(), r.PathValue("id"), api.Paused) {
		err = api.Errorf(api.Invalid, "%v", err)
	}
	return done(w, err)
}

func (s *Server) fork(w http.ResponseWriter, r *http.Request, asked forkRequest) error {
	copies, errs, err := s.Sandboxes.ForkMany(r.Context(), r.PathValue("id"), api.Fork{TimeoutS: asked.or(forkTimeout)}, max(1, asked.Count))
	if err != nil {
		return err
	}
	results := make([]map[string]any, len(copies))
	for i, info := range copies {
		if errs[i] != nil {
			results[i] = map[string]any{"error": failureOf(errs[i])}
		} else {
			results[i] = map[string]any{"sandbox": s.access(r.Context(), info)}
		}
	}
	return reply(w, http.StatusCreated, results)
}

// metricsStep is how far apart E2B's samples are, and so how long one stands for the present.
const metricsStep = 5

// metrics has no history: it measures the guest now, if the range takes that in.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	start, badStart := number(r, "start", 0, 0, math.MaxInt64)
	end, badEnd := number(r, "end", math.MaxInt64, 0, math.MaxInt64)
	info, err := s.Sandboxes.Get(r.Context(), r.PathValue("id"))
	if err := cmp.Or(badStart, badEnd, err); err != nil {
		return err
	}
	now := time.Now().UTC()
	if info.Status != api.Running || start > now.Unix()+1 || end < now.Unix()-metricsStep { // The SDK rounds to the nearest second.
		return reply(w, http.StatusOK, []any{})
	}
	used, err := s.Sandboxes.Usage(r.Context(), info.ID)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, []map[string]any{{
		"timestamp": now, "timestampUnix": now.Unix(), "cpuCount": info.VCPU, "cpuUsedPct": min(100, max(0, 100*used.CPUs/float64(info.VCPU))),
		"memUsed": used.Memory, "memCache": used.Cache, "memTotal": info.MemoryMiB << 20, "diskUsed": used.Disk, "diskTotal": info.DiskMiB << 20,
	}})
}
