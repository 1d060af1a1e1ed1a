package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Extras says how to complete a commit.
type Extras struct {
	Permit  Permit
	Omit    func(path string) bool // of a submodule or an LFS file, from the root; may be nil
	History bool                   // add the commits and tags that lead up to the commit
	// UsesHistory, if not nil, says whether a commit is to get them if they can be had. Their lack is then not Missing.
	UsesHistory func(context.Context, *Commit) bool
	Base        *Commit // what the base branch is to point to; nil for the commit itself
}

// Missing is something that a developer's checkout would have, and cordon could not get.
type Missing struct {
	Path   string // from the root; ".git" for the history
	Reason string // a clause: what it is, why it was not fetched, what to do
}

// A provenance says where a commit of another repository came from.
type provenance struct {
	remote     location // zero if it has none on a server
	authorized bool
	gitDir     string // the user's own clone of it, if that may be read
}

// A checkout is what Complete adds to a commit.
type checkout struct {
	modules  map[string]*Commit     // by the gitlink's path
	replaced map[string]replacement // by path
	history  *history
	origin   *origin // nil unless the commit is one of the check's own repository
	files    []Entry // the whole, with the modules' own
	folders  []string
}

// A replacement is a file on the host that holds the content which a checkout would write.
type replacement struct {
	file string
	size int64
}

// completion is the state of one call of Complete.
type completion struct {
	*Repo
	Extras
	reached *reach // read when first needed
	whole   vetter // of all the trees together
	modules int
	missing []Missing
}

// Complete makes c, which is a commit of r or one from Pinned, read as a developer's checkout would: with its
// submodules and LFS files, and with the conversions that .gitattributes asks for. It lists what it could not get.
// Going past a limit is an InputError. Nothing else may use c meanwhile.
func (r *Repo) Complete(ctx context.Context, c *Commit, extras Extras) ([]Missing, error) {
	x := &completion{Repo: r, Extras: extras, whole: vetter{isFolder: map[string]bool{}}}
	c.checkout = checkout{}
	if c.from == nil {
		c.checkout.origin = x.originOf(c, extras.Base)
	}
	var err error
	if len(c.Submodules()) > 0 || len(c.attributeFiles()) > 0 {
		base := func() *Commit { return r.Base }
		if c.from != nil {
			// The base vouches for this repository, but not for whatever the commit that the head pins may name.
			base = func() *Commit { return nil }
		}
		err = x.complete(ctx, c, "", 0, base)
	}
	if err == nil && extras.History && c.from == nil {
		err = x.addHistory(ctx, c)
	} else if err == nil && c.from == nil && extras.UsesHistory != nil && extras.UsesHistory(ctx, c) {
		c.checkout.history, _ = x.packHistory(ctx, c)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.checkout = checkout{}
		return nil, err
	}
	slices.SortFunc(x.missing, func(a, b Missing) int { return strings.Compare(a.Path, b.Path) })
	return x.missing, nil
}

// complete does one repository, whose paths start with prefix. base gives the base's version of it, or nil.
func (x *completion) complete(ctx context.Context, c *Commit, prefix string, depth int, base func() *Commit) error {
	if err := x.admit(c, prefix); err != nil {
		return err
	}
	if err := x.applyAttributes(ctx, c, prefix, base); err != nil {
		return err
	}
	if err := x.addModules(ctx, c, prefix, depth, base); err != nil {
		return err
	}
	c.assemble()
	return nil
}

// admit counts c's tree towards the limits, which hold for the whole.
func (x *completion) admit(c *Commit, prefix string) error {
	for _, path := range c.folders {
		if err := x.whole.admit(Entry{Path: prefix + path}, true); err != nil {
			return overall(err)
		}
	}
	for _, e := range c.files {
		e.Path = prefix + e.Path
		if err := x.whole.admit(e, e.IsGitlink()); err != nil {
			return overall(err)
		}
	}
	return nil
}

func overall(why error) error {
	return badInput("with its submodules and converted files, the commit cannot be checked until it is changed: %v", why)
}

// room is how many more bytes the files may take.
func (x *completion) room() int64 { return limits.treeBytes - x.whole.treeBytes }

func (x *completion) omits(path string) bool { return x.Omit != nil && x.Omit(path) }

func (x *completion) miss(path, what string, why error) {
	x.missing = append(x.missing, Missing{path, fmt.Sprintf("%s that was not fetched: %v", what, why)})
}

// locate returns the user's config, and where c comes from.
func (x *completion) locate(ctx context.Context, c *Commit) (provenance, error) {
	if x.reached == nil {
		var err error
		x.reached, err = x.reach(ctx)
		if err != nil {
			return provenance{}, err
		}
	}
	if c.from != nil {
		return *c.from, nil
	}
	from := provenance{remote: x.reached.target, authorized: true}
	if x.folder != nil {
		from.gitDir = x.folder.gitDir
	} else if x.uploaded != nil {
		// Nobody chose this origin as a target, so it is one more server that a commit names.
		origin, _ := parseLocation(x.uploaded.Origin)
		from = provenance{remote: origin, gitDir: x.store.dir}
	}
	return from, nil
}

func (c *Commit) replace(path string, with replacement) {
	if c.checkout.replaced == nil {
		c.checkout.replaced = map[string]replacement{}
	}
	c.checkout.replaced[path] = with
}

// checkedOut returns e with the size that it has in a checkout.
func (c *Commit) checkedOut(e Entry) Entry {
	if with, ok := c.checkout.replaced[e.Path]; ok {
		e.Size = with.size
	}
	return e
}

// assemble lists the whole, in which a submodule that was fetched is a folder.
func (c *Commit) assemble() {
	out := &c.checkout
	if len(out.modules)+len(out.replaced) == 0 {
		return
	}
	out.files, out.folders = make([]Entry, 0, len(c.files)), slices.Clone(c.folders)
	for _, e := range c.files {
		if out.modules[e.Path] == nil {
			out.files = append(out.files, c.checkedOut(e))
		}
	}
	for path, module := range out.modules {
		out.folders = append(out.folders, path)
		for _, folder := range module.allFolders() {
			out.folders = append(out.folders, path+"/"+folder)
		}
		for _, e := range module.Files() {
			e.Path = path + "/" + e.Path
			out.files = append(out.files, e)
		}
	}
	slices.SortFunc(out.files, byPath)
	slices.Sort(out.folders)
}
