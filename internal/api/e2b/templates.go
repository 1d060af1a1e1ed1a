package e2b

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/service/keys"
	"cordon/internal/service/sandboxes/recipe"
)

// A build is remembered for buildLife, with up to maxLogEntries lines. E2B's default image stands for base.
const (
	buildLife                = 2 * time.Hour
	maxBuilds, maxLogEntries = 1024, 5000
	defaultImage             = "e2bdev/base"
)

// builds holds them by their IDs. A template's ID is its name.
type builds struct {
	mu  sync.Mutex
	all map[string]*build
	// files maps a template's name and the SDK's hash to the ID of an archive.
	files map[[2]string]string
}

type build struct {
	request api.BuildTemplate
	began   time.Time
	status  string
	log     []logEntry
	reason  any
}

type logEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Level     string    `json:"level"`
	Message   string    `json:"message"`
}

type buildRequest struct {
	Name     string   `json:"name,omitempty" maxLength:"256"`
	Alias    string   `json:"alias,omitempty" maxLength:"256"`
	Tags     []string `json:"tags,omitempty" maxItems:"64"`
	CPUCount int      `json:"cpuCount,omitempty" minimum:"1" maximum:"1024"`
	MemoryMB int64    `json:"memoryMB,omitempty" minimum:"64" maximum:"16777216"`
}

type startRequest struct {
	FromImage    string      `json:"fromImage,omitempty" maxLength:"1024"`
	FromTemplate string      `json:"fromTemplate,omitempty" maxLength:"1024"`
	Registry     any         `json:"fromImageRegistry,omitempty"`
	Force        bool        `json:"force,omitempty"`
	Steps        []buildStep `json:"steps,omitempty" maxItems:"256"`
	StartCmd     string      `json:"startCmd,omitempty" maxLength:"131071"`
	ReadyCmd     string      `json:"readyCmd,omitempty" maxLength:"131071"`
}

type buildStep struct {
	Type      string   `json:"type" enum:"RUN,COPY,ENV,WORKDIR,USER"`
	Args      []string `json:"args" minItems:"1" maxItems:"1024"`
	FilesHash string   `json:"filesHash,omitempty" maxLength:"128"`
	Force     bool     `json:"force,omitempty"`
	// These have done their work in the SDK.
	ForceUpload     any `json:"forceUpload,omitempty"`
	ResolveSymlinks any `json:"resolveSymlinks,omitempty"`
	Gzip            any `json:"gzip,omitempty"`
}

func (s *Server) serveTemplates() {
	s.builds.all, s.builds.files = map[string]*build{}, map[[2]string]string{}
	s.keyed("POST /v3/templates", withBody(s, s.requestBuild))
	s.keyed("POST /v2/templates/{id}/builds/{build}", withBody(s, s.startBuild))
	s.keyed("GET /templates/{id}/builds/{build}/status", s.buildStatus)
	s.keyed("GET /templates/aliases/{id}", func(w http.ResponseWriter, r *http.Request) error {
		name := snapshotName(r.PathValue("id"))
		if _, err := s.Sandboxes.Snapshots.Get(r.Context(), name); err != nil && name != "base" {
			return err
		}
		return reply(w, http.StatusOK, map[string]any{"templateID": name, "public": false})
	})
	// The SDK sends no key with the files, so their address has a token.
	s.keyed("GET /templates/{id}/files/{hash}", func(w http.ResponseWriter, r *http.Request) error {
		to := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path, RawQuery: "token=" + s.token(keys.Of(r.Context()), forFiles, r.URL.Path)}
		if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
			to.Scheme = "https"
		}
		return reply(w, http.StatusCreated, map[string]any{"present": false, "url": to.String()})
	})
	s.mux.Handle("PUT /templates/{id}/files/{hash}", s.answer(s.takeFiles))
}

func (s *Server) requestBuild(w http.ResponseWriter, _ *http.Request, asked buildRequest) error {
	name, id := snapshotName(cmp.Or(asked.Name, asked.Alias)), strings.ToLower(rand.Text())
	if strings.Contains(name, ":") || slices.ContainsFunc(asked.Tags, func(tag string) bool { return tag != "default" }) {
		return api.Errorf(api.Invalid, "cordon's templates have no tags; put the version in the name")
	}
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	maps.DeleteFunc(s.builds.all, func(_ string, b *build) bool { return b.status != "building" && time.Since(b.began) > buildLife })
	if len(s.builds.all) == 0 {
		clear(s.builds.files)
	} else if len(s.builds.all) >= maxBuilds {
		return api.Errorf(api.Full, "there have been %d builds in the last two hours; try again later", maxBuilds)
	}
	s.builds.all[id] = &build{request: api.BuildTemplate{Name: name, VCPU: asked.CPUCount, MemoryMiB: asked.MemoryMB}, began: time.Now(), status: "waiting"}
	return reply(w, http.StatusAccepted, map[string]any{"templateID": name, "buildID": id, "public": false, "names": []string{name}, "aliases": []string{name}, "tags": []string{"default"}})
}

func (s *Server) takeFiles(w http.ResponseWriter, r *http.Request) (err error) {
	if !s.holds(r.Context(), forFiles, r.URL.Path, is(r.URL.Query().Get("token"))) {
		return api.Errorf(api.Unauthorized, "the address's token is wrong")
	}
	body := bufio.NewReader(r.Body)
	var archive io.Reader = body
	if start, _ := body.Peek(2); string(start) == "\x1f\x8b" {
		archive, err = gzip.NewReader(body)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "the body is not a whole archive")
	}
	files, err := s.Sandboxes.Templates.AddFiles(archive)
	if err != nil {
		return err
	}
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	s.builds.files[[2]string{r.PathValue("id"), r.PathValue("hash")}] = files.ID
	return reply(w, http.StatusOK, nil)
}

// prelude makes the account and the folder that E2B's sandboxes have, in an image that lacks them.
var prelude = []api.TemplateStep{
	{Kind: "RUN", User: "root", Args: []string{"sh", "-c", `id user >/dev/null 2>&1 || useradd -m user || adduser -D user`}},
	{Kind: "USER", Args: []string{"user"}},
	{Kind: "WORKDIR", Args: []string{"/home/user"}},
}

func (step buildStep) translate(files string, force bool) api.TemplateStep {
	out, args := api.TemplateStep{Kind: step.Type, NoCache: force || step.Force}, slices.Concat(step.Args, make([]string, 3))
	switch step.Type {
	case "RUN":
		out.Args, out.User = []string{"/bin/bash", "-c", args[0]}, args[1]
	case "COPY":
		mode, _ := strconv.ParseUint(args[3], 8, 9)
		out.Args, out.User, out.Mode, out.Files = []string{recipe.Literal(args[0]), recipe.Word(args[1])}, args[2], int64(mode), files
	case "ENV":
		for i := 0; i < len(step.Args); i += 2 {
			out.Args = append(out.Args, recipe.Word(args[i]+"="+args[i+1]))
		}
	default:
		out.Args = []string{recipe.Word(args[0])}
	}
	return out
}

// find needs s.builds.mu.
func (s *Server) findBuild(r *http.Request) (*build, error) {
	if b := s.builds.all[r.PathValue("build")]; b != nil && b.request.Name == r.PathValue("id") {
		return b, nil
	}
	return nil, api.Errorf(api.NotFound, "there is no such build; the service forgets them after two hours, and when it stops")
}

func (s *Server) startBuild(w http.ResponseWriter, r *http.Request, asked startRequest) error {
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	b, err := s.findBuild(r)
	switch {
	case err != nil:
		return err
	case asked.Registry != nil:
		return api.Errorf(api.Invalid, "fromImageRegistry: cordon pulls with the logins of the service's machine; leave it out")
	case b.status != "waiting":
		return api.Errorf(api.Conflict, "the build has begun already")
	}
	req := b.request
	req.From, req.Start, req.Ready = cmp.Or(snapshotName(asked.FromTemplate), asked.FromImage), asked.StartCmd, asked.ReadyCmd
	if strings.TrimSuffix(req.From, ":latest") == defaultImage {
		req.From = "base"
	}
	if asked.FromTemplate == "" || req.From == "base" {
		req.Steps = slices.Clone(prelude)
	}
	added := len(req.Steps)
	for _, step := range asked.Steps {
		req.Steps = append(req.Steps, step.translate(s.builds.files[[2]string{req.Name, step.FilesHash}], asked.Force))
	}
	b.status = "building"
	go s.runBuild(context.WithoutCancel(r.Context()), b, req, added)
	return reply(w, http.StatusAccepted, nil)
}

// runBuild takes the number of steps that are cordon's own.
func (s *Server) runBuild(ctx context.Context, b *build, req api.BuildTemplate, added int) {
	step := "base"
	_, err := s.Sandboxes.Templates.Build(ctx, req, func(event api.BuildEvent) {
		s.builds.mu.Lock()
		defer s.builds.mu.Unlock()
		if event.Step > added {
			step = strconv.Itoa(event.Step - added)
		} else if event.Step == 0 {
			step = "finalize"
		}
		for line := range strings.Lines(map[bool]string{true: "CACHED "}[event.Cached] + event.Began + event.Output) {
			if len(b.log) < maxLogEntries {
				b.log = append(b.log, logEntry{time.Now().UTC(), "info", plain.Line(line, 1000)})
			}
		}
	})
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	b.status = "ready"
	if err != nil {
		b.status, b.reason = "error", map[string]string{"message": plain.Line(stepNumber.ReplaceAllString(err.Error(), "step "+step), 2000), "step": step}
	}
}

var stepNumber = regexp.MustCompile(`^step \d+`)

func (s *Server) buildStatus(w http.ResponseWriter, r *http.Request) error {
	offset, err := number(r, "logsOffset", 0, 0, maxLogEntries)
	s.builds.mu.Lock()
	b, missing := s.findBuild(r)
	now := *cmp.Or(b, &build{})
	s.builds.mu.Unlock()
	if err := cmp.Or(err, missing); err != nil {
		return err
	}
	answer := map[string]any{
		"templateID": now.request.Name, "buildID": r.PathValue("build"), "status": now.status, "logs": []string{},
		"logEntries": append([]logEntry{}, now.log[min(int(offset), len(now.log)):]...),
	}
	if now.reason != nil {
		answer["reason"] = now.reason
	}
	return reply(w, http.StatusOK, answer)
}
