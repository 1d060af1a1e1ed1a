package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/check/source"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
)

// outFolder holds a check's artifacts, laid out as by --out.
const outFolder = "out"

// Runner runs checks on this machine, for the service or for a worker. Its fields are Config's.
type Runner struct {
	Base      check.Options
	Engines   engine.Set
	OpenShell OpenShell
}

// Folder holds the files of one check.
type Folder string

// Upload names the file that holds the check's commits, if its request has an upload.
func (dir Folder) Upload() string { return filepath.Join(string(dir), uploadFile) }

// Out names the folder of its artifacts.
func (dir Folder) Out() string { return filepath.Join(string(dir), outFolder) }

// abandoned is the outcome of a check that will not be run again. It names the engine that was asked for, even one that is not here.
func (r Runner) abandoned(req api.CreateCheck, why error) api.Outcome {
	if req.Plan {
		return api.Outcome{Error: &api.Error{Code: api.Unavailable, Message: why.Error()}}
	}
	asked, err := r.Engines.Named(req.Engine)
	abandoned := check.Abandoned(cmp.Or(asked, r.Base.Engine), req.Fetch(source.Request{}), why)
	if err != nil {
		abandoned.Engine = report.Engine{Name: plain.Line(req.Engine, 64)}
	}
	return api.Outcome{Report: abandoned}
}

// Run runs a check, and closes its journal.
func (r Runner) Run(ctx context.Context, id string, req api.CreateCheck, dir Folder, events *Journal) (end api.Outcome) {
	options, err := r.options(id, req, dir, events)
	if err != nil { // The service took the request, but this machine, or this start, lacks its engine.
		return r.abandoned(req, err)
	}
	if req.Plan {
		end.Plan, err = check.Plan(ctx, options)
	} else {
		end.Report, err = check.Run(ctx, options)
	}
	if lost := events.close(); lost != nil && end.Report != nil {
		end.Report.Warnings = append(end.Report.Warnings, fmt.Sprintf("The service could not keep all of the logs: %v.", lost))
	}
	if _, bad := errors.AsType[check.InputError](err); bad {
		return api.Outcome{Error: &api.Error{Code: api.Invalid, Message: err.Error()}}
	} else if err != nil {
		return api.Outcome{Error: api.AsError(err)}
	}
	return end
}

func (r Runner) options(id string, req api.CreateCheck, dir Folder, events *Journal) (o check.Options, err error) {
	o = r.Base
	o.Engine, err = r.Engines.Named(req.Engine)
	if err != nil {
		return o, err
	}
	o.Request, err = req.On(r.Base.Request, o.Source.Forge).Normalized()
	if _, own := source.Redact(req.Target); own || req.GitToken != "" {
		o.Source = o.Source.WithToken(req.GitToken)
	}
	o.Source.Forge.GitHubToken = cmp.Or(req.GitHubToken, o.Source.Forge.GitHubToken)
	if req.Upload != "" {
		o.Source.Upload = dir.Upload()
	}
	o.Observer = events
	if !req.NoArtifacts {
		o.Keep = dir.keep
	}
	if req.Shell && r.OpenShell != nil {
		o.Shell = func(ctx context.Context, stage string, box *sandbox.Sandbox, command sandbox.Command) error {
			return r.OpenShell(ctx, id, box, command, func(id string) {
				events.add(api.CheckEvent{Shell: &api.ShellSandbox{SandboxID: id, Stage: stage}})
			})
		}
	}
	return o, err
}

// keep stores an artifact. The folder holds no links, so a clean name stays within it.
func (dir Folder) keep(job, name string, content io.Reader) (string, error) {
	name = path.Join("artifacts", name)
	if job != "" {
		name = path.Join("jobs", job, name)
	}
	file := filepath.Join(dir.Out(), name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, content)
	return name, errors.Join(err, f.Close())
}
