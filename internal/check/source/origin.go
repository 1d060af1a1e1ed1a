package source

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// An origin is the remote and the branches that the sandbox's .git shows, as a CI runner's would.
type origin struct {
	// url has no credential.
	url string
	// base is the commit of the branch baseName, and branch is the one that is checked out.
	base, baseName, branch string
}

// noRemote stands for a repository that is only on this machine, whose path is no business of the sandbox's.
const noRemote = "https://git.invalid/local/project.git"

var (
	// plainBranch matches the names that need no quoting in git's files. It leaves out an ID, and a revision such as main~1.
	plainBranch = regexp.MustCompile(`^\w[\w-]*(?:[./][\w][\w-]*)*$`)
	plainRemote = regexp.MustCompile(`^(?:(?:https?|ssh|git)://|[\w.-]+@[\w.-]+:)[\w.:@/~%+\[\]-]+$`)
)

// originOf returns the origin of a checkout of c. base is the commit that c is to be merged into, or nil if c stands for that.
func (x *completion) originOf(c, base *Commit) *origin {
	o := &origin{url: noRemote, base: cmp.Or(base, c).ID, baseName: "main"}
	if address := displayURL(x.address()); plainRemote.MatchString(address) {
		o.url = address
	}
	name := strings.TrimPrefix(x.BaseRef, "origin/")
	if plainBranch.MatchString(name) && !isHex(name) && name != "HEAD" && !strings.HasSuffix(name, ".lock") && !strings.HasPrefix(name, headBranch) {
		o.baseName = name
	}
	o.branch = o.baseName
	if o.base != c.ID {
		o.branch = headBranch
	}
	return o
}

const headBranch = "pull-request"

// address is where the repository is cloned from, if that is known.
func (x *completion) address() string {
	switch {
	case x.folder != nil:
		for _, s := range x.folder.own {
			if s.key == "remote.origin.url" {
				return s.value
			}
		}
	case x.remote != nil:
		return x.remote.address
	}
	return x.req.Target
}

// config is the origin's part of .git/config.
func (o *origin) config() string {
	return fmt.Sprintf("[remote \"origin\"]\n\turl = %s\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n[branch %q]\n\tremote = origin\n\tmerge = refs/heads/%s\n",
		o.url, o.baseName, o.baseName)
}

// refs is its part of .git/packed-refs, when head is checked out.
func (o *origin) refs(head string) string {
	text := fmt.Sprintf("%[1]s refs/heads/%[2]s\n%[1]s refs/remotes/origin/%[2]s\n", o.base, o.baseName)
	if o.branch != o.baseName {
		text += fmt.Sprintf("%s refs/heads/%s\n", head, o.branch)
	}
	return text
}

// otherCommits lists those that the branches need, besides c.
func (c *Commit) otherCommits() []string {
	if o := c.checkout.origin; o != nil && o.base != c.ID {
		return []string{o.base}
	}
	return nil
}
