package node

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// ManagerDir is where Provide unpacks the manager's package, and BinDir is where
// its commands then are.
const (
	ManagerDir = ecosystem.ToolDir + "/manager"
	BinDir     = ecosystem.ToolDir + "/bin"
)

//go:embed provide.js
var provideScript []byte

// cannotProvide starts the line in which provide.js gives a cause outside the pull request.
var cannotProvide = regexp.MustCompile(`(?m)^cordon cannot provide (.{1,300})`)

// Provide makes a recipe from NewRecipe download a package manager through the
// mirror, and keep it on PATH. The version is exact, or a major for the newest
// release of that line. hash is a Pin's, and may be empty.
func Provide(recipe *ecosystem.Recipe, pkg Package, hash string) {
	if !pkg.Valid() {
		recipe.Install.Obstruct("name a released version in the packageManager field of package.json", "it asks for %.100q, which is not a version in the registry", pkg)
		return
	}
	AddFile(recipe, "provide.js", provideScript)
	// Node's own client reads no .npmrc and runs no script.
	line := strings.Join([]string{"node", ecosystem.ToolDir + "/provide.js", MirrorURL, ecosystem.Quote(pkg.Name), pkg.Version, ecosystem.Quote(hash)}, " ")
	recipe.Install.Setup = Then(line, recipe.Install.Setup)
	recipe.Guest.Path = append(recipe.Guest.Path, BinDir)
	if recipe.Mirror.BaseUses == nil {
		recipe.Mirror.BaseUses = map[string]bool{}
	}
	// The names are cordon's choice, and the packages public.
	recipe.Mirror.BaseUses[pkg.Name], recipe.Mirror.BaseUses["@pnpm/exe.linux-"+Arch] = true, true
	recipe.Mirror.Provided = append(recipe.Mirror.Provided, mirror.Download(pkg))
	if pkg.Name == "pnpm" {
		recipe.Mirror.Provided = append(recipe.Mirror.Provided, mirror.Download{Name: "@pnpm/exe.linux-" + Arch, Version: pkg.Version})
	}
	// None of them may look for another version of itself later.
	recipe.Guest.Env["COREPACK_ENABLE_NETWORK"], recipe.Guest.Env["YARN_IGNORE_PATH"] = "0", "1"
	AddExplanation(recipe, func(stage, output string) string {
		if cause := cannotProvide.FindStringSubmatch(output); cause != nil && stage == "install" {
			return cause[0]
		}
		return ""
	})
}

// VersionFor turns a Pin's version into one that Provide takes: itself if it is
// exact, else the first of the majors that its range admits throughout or at
// the end, else the lowest version that the range names.
func (p Pin) VersionFor(majors ...uint64) string {
	if _, err := semver.StrictNewVersion(p.Version); err == nil {
		return p.Version
	}
	for _, major := range majors {
		if p.Version == "" || p.Version == "latest" || Satisfies(fmt.Sprintf("%d.999.999", major), p.Version) {
			return fmt.Sprint(major)
		}
	}
	if lowest, err := semver.NewVersion(firstVersion.FindString(p.Version)); err == nil && Satisfies(lowest.String(), p.Version) {
		return lowest.String()
	}
	return p.Version
}

var firstVersion = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// Satisfies reports whether a version is within a range, and false if either is unreadable.
func Satisfies(version, within string) bool {
	v, err := semver.NewVersion(version)
	constraint, err2 := semver.NewConstraint(within)
	return cmp.Or(err, err2) == nil && constraint.Check(v)
}

// AddFile puts a file in ecosystem.ToolDir.
func AddFile(recipe *ecosystem.Recipe, name string, content []byte) {
	if recipe.Guest.Files == nil {
		recipe.Guest.Files = map[string][]byte{}
	}
	recipe.Guest.Files[name] = content
}

// AddExplanation adds to a recipe's Explain. Later ones are asked first, since a
// manager's own are more exact than those that all share.
func AddExplanation(recipe *ecosystem.Recipe, explain func(stage, output string) string) {
	earlier := recipe.Explain
	recipe.Explain = func(stage, output string) string {
		if cause := explain(stage, output); cause != "" || earlier == nil {
			return cause
		}
		return earlier(stage, output)
	}
}

// Then joins the commands that are not empty, each to run if the last succeeded.
func Then(commands ...string) (line string) {
	for _, command := range commands {
		if line != "" && command != "" {
			line += " && "
		}
		line += command
	}
	return line
}
