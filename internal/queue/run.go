package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/sandbox"
	"cordon/internal/source"
)

// outFolder holds a check's artifacts, laid out as by --out.
const outFolder = "out"

func (q *Queue) runCheck(ctx context.Context, j *job) (end outcome) {
	token, err := q.awaitToken(ctx, j)
	if err != nil && ctx.Err() == nil {
		return outcome{report: check.Abandoned(q.config.Base.Engine, source.Request{Target: j.request.Target, PR: j.request.PR}, err)}
	}
	options, err := q.options(j)
	options.Source.Token = cmp.Or(token, options.Source.Token)
	if text := j.request.Config; err == nil && text != nil {
		var file *os.File
		if file, err = inMemory(*text); err == nil {
			defer file.Close()
			options.ConfigFile = file.Name()
		}
	}
	switch {
	case err != nil:
	case j.request.Plan:
		end.plan, err = check.Plan(ctx, options)
	default:
		end.report, err = check.Run(ctx, options)
	}
	if _, bad := errors.AsType[check.InputError](err); bad {
		return outcome{err: &api.Error{Code: api.Invalid, Message: err.Error()}}
	} else if err != nil {
		return outcome{err: api.AsError(err)}
	}
	if err := j.events.close(); err != nil && end.report != nil {
		end.report.Warnings = append(end.report.Warnings, fmt.Sprintf("The service could not keep all of the logs: %v.", err))
	}
	return end
}

func (q *Queue) options(j *job) (o check.Options, err error) {
	req := j.request
	o = q.config.Base
	if o.Engine, err = q.config.Engines.Named(req.Engine); err != nil {
		return o, err
	}
	o.Source.Target, o.Source.PR, o.Source.Head, o.Source.Base = req.Target, req.PR, req.Head, req.Base
	if _, own := source.Redact(req.Target); own || req.GitToken != "" {
		o.Source.Token = req.GitToken
	}
	o.Source.Forge.GitHubToken = cmp.Or(req.GitHubToken, o.Source.Forge.GitHubToken)
	if req.Upload != "" {
		o.Source.Upload = q.path(j.id, uploadFile)
	}
	o.Jobs, o.Merge, o.FailOn = req.Job, req.Merge, req.FailOn
	o.NoAudit, o.NoCache = o.NoAudit || req.NoAudit, o.NoCache || req.NoCache
	if o.Observer = j.events; !req.NoArtifacts {
		o.Keep = func(job, name string, content io.Reader) (string, error) { return q.keep(j.id, job, name, content) }
	}
	if req.Shell {
		o.Shell = func(ctx context.Context, stage string, box *sandbox.Sandbox, command sandbox.Command) error {
			return q.config.Lend(ctx, j.id, box, command, func(id string) {
				j.events.add(api.CheckEvent{Shell: &api.LentSandbox{SandboxID: id, Stage: stage}})
			})
		}
	}
	o.Flags, err = Settings(req.CheckSettings)
	return o, err
}

// inMemory makes a file that can be opened by its name and is on no disk, since settings may hold secrets.
func inMemory(text string) (*os.File, error) {
	fd, err := unix.MemfdCreate("config", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("holding the config in memory: %w", err)
	}
	f := os.NewFile(uintptr(fd), fmt.Sprintf("/proc/self/fd/%d", fd))
	if _, err := f.WriteString(text); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// keep stores an artifact. The folder holds no links, so a clean name stays within it.
func (q *Queue) keep(id, job, name string, content io.Reader) (string, error) {
	if name = path.Join("artifacts", name); job != "" {
		name = path.Join("jobs", job, name)
	}
	file := q.path(id, outFolder, name)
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

// Artifact opens a file that a check's report lists.
func (q *Queue) Artifact(id, name string) (*os.File, error) {
	if err := q.exists(id); err != nil {
		return nil, err
	}
	file := q.path(id, outFolder, name)
	if fs.ValidPath(name) {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return os.Open(file)
		}
	}
	return nil, api.Errorf(api.NotFound, "check %s has no artifact %.200q; its report lists them", id, name)
}
