package berry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// lockfile is yarn.lock.
type lockfile struct {
	// format and cacheKey tell which releases could have written it.
	format, cacheKey string
	packages         []node.Locked
}

// readLockfile returns an empty one if the folder has none.
func readLockfile(ctx context.Context, tree ecosystem.Tree, dir string) (*lockfile, error) {
	var lock lockfile
	_, err := ecosystem.Read(ctx, tree, path.Join(dir, node.YarnLock), node.MaxLockfileSize, lock.parse)
	return &lock, err
}

var (
	locator = regexp.MustCompile(`^(@?[^@]+)@(.+)$`)
	// own matches what is made of the project's files, or of another entry.
	own = regexp.MustCompile(`^(workspace|patch|link|portal):`)
)

func (l *lockfile) parse(text []byte) error {
	if !node.IsModernYarnLock(text) && classicEntry.Match(text) {
		return errors.New("it is Yarn 1's, but the project asks for a later Yarn; run `yarn install` and commit the file")
	}
	entries, err := node.DecodeYAML(text)
	if err != nil {
		return err
	}
	l.format, l.cacheKey = node.Field[string](entries["__metadata"], "version"), node.Field[string](entries["__metadata"], "cacheKey")
	delete(entries, "__metadata")
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		m := locator.FindStringSubmatch(node.Field[string](entries[key], "resolution"))
		if m == nil {
			return fmt.Errorf("%.100q has no resolution; run `yarn install` to write the file again", key)
		} else if own.MatchString(m[2]) {
			continue
		}
		p := node.Locked{
			Package: node.Package{Name: m[1], Version: node.Field[string](entries[key], "version")}, Source: m[2],
			Elsewhere: !here(node.Field[string](entries[key], "conditions")), Wanted: node.SplitHeading(key),
		}
		// A checksum is of Yarn's own archive, which differs with the cache's format.
		if sum := node.Field[string](entries[key], "checksum"); strings.Contains(sum, "/") {
			p.Digest = "yarn" + strings.Replace(sum, "/", "-", 1)
		} else if sum != "" {
			p.Digest = "yarn" + l.cacheKey + "-" + sum
		}
		if reference, ok := strings.CutPrefix(m[2], "npm:"); ok {
			version, query, _ := strings.Cut(reference, "::")
			parameters, _ := url.ParseQuery(query) // What cannot be read names no address.
			p.Version, p.Source = version, parameters.Get("__archiveUrl")
		} else if strings.HasPrefix(m[2], ".") {
			p.Source = "file:" + m[2]
		}
		l.packages = append(l.packages, p)
	}
	return nil
}

var (
	classicEntry = regexp.MustCompile(`(?m)^  version "`)
	condition    = regexp.MustCompile(`(!?)(os|cpu|libc)=([\w-]+)`)
)

// here reads conditions such as "(os=darwin | os=linux) & cpu=x64".
func here(conditions string) bool {
	lists := map[string][]any{}
	for _, m := range condition.FindAllStringSubmatch(conditions, 100) {
		lists[m[2]] = append(lists[m[2]], m[1]+m[3])
	}
	return node.Platform{OS: lists["os"], CPU: lists["cpu"], Libc: lists["libc"]}.Here()
}
