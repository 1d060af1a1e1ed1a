package webhook

import (
	"cmp"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"cordon/internal/forge"
	"cordon/internal/host/retry"
)

const (
	// firstLook is how far back a service looks that has never heard from a forge. Older requests are left in peace.
	firstLook = 24 * time.Hour
	// skew is how far the forge's clock may be behind.
	skew = time.Hour
)

// keepUp makes up for the events that came while no service listened, and from then on notes that one does.
func (h *Hooks) keepUp(site Site) {
	pauses := retry.Backoff{First: 5 * h.config.beat, Longest: 900 * h.config.beat}
	err := pauses.Do(h.stopping, func() error {
		err := h.catchUp(site)
		if err != nil && h.stopping.Err() == nil {
			h.config.Log.Warn("cannot yet look for the pull requests that were missed", "forge", site.Kind.String(), "error", err)
			h.sleep(forge.RateLimit(err))
		}
		return err
	})
	for more := err == nil; more; more = h.sleep(600 * h.config.beat) {
		// If this fails, the next service only looks further back.
		_, _ = h.config.DB.Exec(`INSERT INTO hook_sites VALUES (?1, ?2) ON CONFLICT DO UPDATE SET listened_at = ?2`, site.Kind.String(), time.Now().UnixMilli())
	}
}

func (h *Hooks) catchUp(site Site) error {
	since := time.Now().Add(-firstLook).UnixMilli()
	err := h.config.DB.QueryRow(`SELECT listened_at - ? FROM hook_sites WHERE forge = ?`, skew.Milliseconds(), site.Kind.String()).Scan(&since)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	projects, err := h.projects(site)
	if forge.Refused(err) {
		h.config.Log.Warn("cannot list the repositories, so only those that are named in full are caught up with", "forge", site.Kind.String(), "error", err)
	} else if err != nil {
		return err
	}
	for _, project := range projects {
		if err := h.catchUpWith(site.Kind, project, time.UnixMilli(since)); forge.Refused(err) {
			h.config.Log.Warn("cannot look for the pull requests that were missed", "repository", project, "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// projects asks the forge only if an entry stands for many.
func (h *Hooks) projects(site Site) (all []string, err error) {
	wild := func(entry string) bool { return strings.HasSuffix(entry, "*") }
	switch {
	case !slices.ContainsFunc(site.Repositories, wild):
	case site.Kind == forge.GitHub && h.config.App != nil:
		all, err = h.config.App.Projects(h.stopping)
	default:
		all, err = h.config.Publish.Forge.Projects(h.stopping, site.Kind)
	}
	return slices.DeleteFunc(append(all, site.Repositories...), func(name string) bool { return wild(name) || !site.lists(name) }), err
}

// catchUpWith stores an event for each request that has changed since a time, and whose head or target is news.
func (h *Hooks) catchUpWith(kind forge.Kind, project string, since time.Time) error {
	ref, _, named := h.config.Publish.Forge.Request(kind, project, 1)
	settings, err := h.settingsFor(ref, project)
	if !named || err != nil {
		return err
	}
	requests, err := settings.List(h.stopping, ref, nil, "")
	for _, open := range requests {
		if err != nil || open.Updated.Before(since) {
			continue
		}
		known := false
		err = h.config.DB.QueryRow(`SELECT count(*) > 0 FROM hook_pulls WHERE forge = ? AND project = ? AND number = ? AND head = ? AND progress ->> '$.heads[#-1].branch' = ?`,
			kind.String(), project, open.Number, open.Head, open.Branch).Scan(&known)
		if err == nil && !known {
			_, err = h.record(kind, event{project: cmp.Or(open.Project, project), head: open.Head, number: open.Number}, nil)
			h.count("cordon_hook_events_total", kind, "caught_up")
			h.wake(kind)
		}
	}
	return err
}
