package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A folder is what git says about a repository on this machine. Nothing here writes to it.
type folder struct {
	git                    git
	gitDir, top, subdir    string
	format                 string
	bare, workTree         bool
	checkedOut, head, base string            // the IDs of HEAD, --head and --base; empty if unknown
	refs                   map[string]string // the IDs of branches, origin's branches and the pull request
	current, originHead    string            // the refs that HEAD and origin/HEAD name
	own                    []setting         // the repository's own config
	filters                []string          // from every config file, as "filter.NAME."
}

func openFolder(ctx context.Context, req Request) (*folder, error) {
	f := &folder{git: git{where: []string{"-C", req.Target}}, refs: map[string]string{}}
	out, err := f.git.output(ctx, "", "rev-parse", "--is-bare-repository", "--is-inside-work-tree",
		"--show-object-format", "--path-format=absolute", "--git-common-dir", "--show-prefix")
	lines := strings.SplitN(out+"\n", "\n", 5)
	switch {
	case said(err, "not a git repository"):
		return nil, badInput("%s is not a git repository; only committed files are checked, so run git init and commit first", req.Target)
	case exited(err, 128):
		return nil, badInput("git will not open %s (%v)", req.Target, err)
	case err != nil:
		return nil, err
	case len(lines) < 5 || !filepath.IsAbs(lines[3]):
		return nil, fmt.Errorf("git rev-parse did not locate %s; install git 2.31 or later", req.Target)
	}
	f.bare, f.workTree, f.format, f.gitDir = lines[0] == "true", lines[1] == "true", lines[2], lines[3]
	f.subdir, f.top = strings.TrimSuffix(strings.TrimSuffix(lines[4], "\n"), "/"), f.gitDir

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return f.readConfig(ctx) })
	g.Go(func() error { return f.readRefs(ctx, req.PR) })
	g.Go(func() error {
		ids, err := f.git.commits(ctx, "HEAD", cmp.Or(req.Head, "HEAD"), cmp.Or(req.Base, "HEAD"))
		if exited(err, 128) { // such as @{upstream} on a branch that has none
			return badInput("--head or --base names no commit of %s (%v)", req.Target, err)
		} else if err == nil {
			f.checkedOut, f.head, f.base = ids[0], ids[1], ids[2]
		}
		return err
	})
	g.Go(func() (err error) {
		// Unlike for-each-ref, this gives the name even when origin's branch is gone.
		f.originHead, err = f.git.output(ctx, "", "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
		if exited(err, 1) {
			return nil
		}
		return err
	})
	if f.workTree && req.PR != 0 {
		g.Go(func() (err error) {
			f.top, err = f.git.output(ctx, "", "rev-parse", "--show-toplevel")
			return err
		})
	}
	return f, g.Wait()
}

func (f *folder) readConfig(ctx context.Context) error {
	out, err := f.git.output(ctx, "", "config", "--list", "--show-scope", "-z")
	for fields := strings.Split(out, "\x00"); len(fields) > 1; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		if fields[0] == "local" || fields[0] == "worktree" {
			f.own = append(f.own, setting{key, value})
		}
		if strings.HasPrefix(key, "filter.") {
			f.filters = append(f.filters, key[:strings.LastIndex(key, ".")+1])
		}
	}
	return err
}

func (f *folder) readRefs(ctx context.Context, pr int) error {
	args := []string{"for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads", "refs/remotes/origin"}
	out, err := f.git.output(ctx, "", append(args, pullRefs(pr)...)...)
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line[1:], "\n"), " ")
		f.refs[ref] = id
		if line[0] == '*' {
			f.current = ref
		}
	}
	return err
}

// defaultBranch returns the ID and the name of the base, or nothing. The base's settings are obeyed, so a branch
// never qualifies by being checked out: that one is likely the stranger's.
func (f *folder) defaultBranch() (id, name string) {
	const local, origin = "refs/heads/", "refs/remotes/origin/"
	var refs []string
	if name, ok := strings.CutPrefix(f.originHead, origin); ok {
		refs = append(refs, local+name, origin+name)
	}
	if f.bare {
		refs = append(refs, f.current)
	}
	refs = append(refs, local+"main", local+"master", origin+"main", origin+"master")

	var branches []string
	for ref := range f.refs {
		if strings.HasPrefix(ref, local) {
			branches = append(branches, ref)
		}
	}
	isRemote := func(s setting) bool { return strings.HasPrefix(s.key, "remote.") && strings.HasSuffix(s.key, ".url") }
	if len(branches) == 1 && !slices.ContainsFunc(f.own, isRemote) {
		refs = append(refs, branches[0])
	}
	for _, ref := range refs {
		if id := f.refs[ref]; id != "" {
			return id, strings.TrimPrefix(strings.TrimPrefix(ref, "refs/remotes/"), local)
		}
	}
	return "", ""
}

// dirty reports whether the work tree has uncommitted or untracked changes. The stranger's .gitattributes choose
// which filter drivers git status would run, so all are blanked; submodules have config of their own, so are skipped.
func (f *folder) dirty(ctx context.Context) (bool, error) {
	g := f.git
	for _, filter := range f.filters {
		g = g.with(setting{filter + "clean", ""}, setting{filter + "smudge", ""},
			setting{filter + "process", ""}, setting{filter + "required", "false"})
	}
	changed := errors.New("changed")
	err := g.stream(ctx, nil, func(r io.Reader) error {
		if n, _ := io.CopyN(io.Discard, r, 1); n > 0 {
			return changed
		}
		return nil
	}, "status", "--porcelain=v2", "--no-branch", "--no-show-stash", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all")
	if errors.Is(err, changed) {
		return true, nil
	}
	return false, err
}
