package gomod

import (
	"cmp"
	"fmt"
	"go/version"
	"regexp"

	"cordon/internal/ecosystem"
)

// toolchainModule is the module whose versions are Go's releases.
const toolchainModule = "golang.org/toolchain"

var release = regexp.MustCompile(`^go1\.\d+(\.\d+|rc\d+)$`)

// planToolchain has the install stage fetch a newer Go if the go line needs one,
// and then returns the shortfall in words. A toolchain line alone fetches nothing.
func (l *layout) planToolchain(recipe *ecosystem.Recipe, have string, h *host) (shortfall string) {
	// Before 1.21 Go could not switch, and tried its luck with a newer go line.
	if version.Compare("go"+have, "go1.21") < 0 || version.Compare(l.need, "go"+have) <= 0 {
		return ""
	}
	shortfall = needs(l.need[len("go"):], have)
	name := l.need
	if release.MatchString(l.suggested) && version.Compare(l.suggested, name) >= 0 {
		name = l.suggested
	} else if name == version.Lang(name) {
		name += ".0"
	}
	if h.SumDB == "off" {
		recipe.Install.Obstruct(ecosystem.InstallToolchain, "%s, and Go downloads no toolchain while GOSUMDB is off", shortfall)
	}
	// The module cache keeps it, with its proof from the checksum database, for the offline stages.
	recipe.Install.Setup, recipe.Guest.Env["GOTOOLCHAIN"] = "go version", name
	return shortfall
}

func needs(want, have string) string {
	return fmt.Sprintf("the project needs Go %s, have %s", want, have)
}

// These match the go command's own lines, and not what a test logs, which is indented.
var (
	noToolchain = regexp.MustCompile(`(?m)^go: download go1\.`)
	tooOld      = regexp.MustCompile(`(?m)^go: .* requires go >= (1[\w.]+) \(running go (1[\w.]+)|^note: module requires Go (1[\w.]+)$`)
	noCompiler  = regexp.MustCompile(`(?m)^cgo: C compiler "([\w.+-]{1,40})" not found|^go: -race requires cgo`)
	offline     = regexp.MustCompile(`(?m)^\S.*module lookup disabled by GOPROXY=off$`)
)

// explain says why a failure was no fault of the pull request, or returns "".
func explain(output, shortfall string) string {
	if shortfall != "" && noToolchain.MatchString(output) {
		return shortfall + ", and that release could not be downloaded; install a newer Go"
	}
	if m := tooOld.FindStringSubmatch(output); m != nil {
		return needs(m[1]+m[3], cmp.Or(m[2], "an older one")) + "; install a newer Go"
	}
	if m := noCompiler.FindStringSubmatch(output); m != nil {
		return fmt.Sprintf("cgo needs %s, which the sandbox does not have", cmp.Or(m[1], "a C compiler"))
	}
	if offline.MatchString(output) {
		return "a command needs a module that the install stage did not download; download it in `install`"
	}
	return ""
}
