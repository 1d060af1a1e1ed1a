package maven

import (
	"context"
	_ "embed"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
	"cordon/internal/report"
)

//go:embed cordon.gradle
var initScript []byte

// gradleProperties outrank the project's. Nothing may stand in for the running of a test, or outlive a stage.
const gradleProperties = `org.gradle.daemon=false
org.gradle.caching=false
org.gradle.configuration-cache=false
org.gradle.unsafe.configuration-cache=false
org.gradle.vfs.watch=false
org.gradle.console=plain
org.gradle.welcome=never
org.gradle.java.installations.auto-download=false
org.gradle.java.installations.fromEnv=CORDON_JDK
`

var (
	gradleFiles = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
	// gradleScript matches the files that name a build's dependencies, and gradleReads all that may bear on them.
	gradleScript = regexp.MustCompile(`\.(?:gradle|gradle\.kts|versions\.toml)$`)
	gradleReads  = regexp.MustCompile(gradleScript.String() + `|(?:^|/)(?:(?:gradle|buildSrc|build-logic)/|(?:gradle|versions?)\.properties$)|gradle\.lockfile$`)
	// namedArtifact matches the usual ways to write one: "a:b:1", group: "a", name: "b", and those of a catalog.
	namedArtifact = regexp.MustCompile(`["']([\w.-]+):([\w.-]+)[:"']|group\s*[:=]\s*["']([\w.-]+)["']\s*,\s*name\s*[:=]\s*["']([\w.-]+)["']`)
)

// Limits on the scripts that are read.
const maxScript, maxScripts = 256 << 10, 200

// gradleClaim passes over the Android app that many projects in other languages have within them.
func gradleClaim(project ecosystem.Project) ecosystem.Claim {
	switch {
	case !slices.ContainsFunc(gradleFiles, project.Has):
		return ecosystem.NoClaim
	case !project.OwnInstall && hasTests(project) && !isAndroid(project):
		return ecosystem.Conventional
	}
	return ecosystem.Untested
}

func hasTests(project ecosystem.Project) bool {
	for file := range project.Files() {
		if strings.Contains("/"+file, "/src/test/") {
			return true
		}
	}
	return false
}

// aside matches a path in a sample, or among a test's own files.
var aside = regexp.MustCompile(`(?i)(?:^|/)(?:\w*(?:samples?|examples?|demos?|fixtures?)|resources|testdata)/`)

// isAndroid is for the base to say.
func isAndroid(project ecosystem.Project) bool {
	return slices.ContainsFunc(project.BasePaths, func(file string) bool {
		return strings.HasSuffix("/"+file, "/src/main/AndroidManifest.xml") && plain.Within(file, project.Dir) && !aside.MatchString(strings.TrimPrefix(file, project.Dir+"/"))
	})
}

// keepsGradle reports whether the base is built by Gradle alone, and the head still can be.
func keepsGradle(project ecosystem.Project) bool {
	inBase := func(name string) bool { return project.Base != nil && project.Base.Has(path.Join(project.Dir, name)) }
	return !inBase("pom.xml") && slices.ContainsFunc(gradleFiles, inBase) && slices.ContainsFunc(gradleFiles, project.Has)
}

// gradleResults has a pattern for each folder with a script or with sources. What lies deeper is a test's own.
func gradleResults(project ecosystem.Project) []string {
	patterns := map[string]bool{}
	for file := range project.Files() {
		dir, _, inSources := strings.Cut("/"+file, "/src/")
		if !inSources {
			dir = path.Dir(dir)
		}
		if (inSources || gradleScript.MatchString(file)) && len(patterns) < maxModules {
			patterns[path.Join(".", dir, "build/test-results/*/TEST-*.xml")] = true
		}
	}
	return slices.Sorted(maps.Keys(patterns))
}

// testFilter matches the lines of a script that choose the tests, or excuse them.
var testFilter = regexp.MustCompile(`(?m)\b(?:(?:ex|in)clude(?:Tags|Categories|Engines|TestsMatching|\W+\*\*/)|ignoreFailures).*?\s*$`)

// refiltered names the scripts in which those lines differ.
func refiltered(ctx context.Context, before ecosystem.Tree, scripts []script) (changed []string) {
	filters := func(text string) []string {
		return strings.Fields(strings.Join(testFilter.FindAllString(text, -1), " "))
	}
	for _, s := range scripts {
		if earlier, err := before.ReadFile(ctx, s.file, maxScript); err == nil && !slices.Equal(filters(string(plain.Decode(earlier))), filters(s.text)) {
			changed = append(changed, "the choice of tests in "+s.file)
		}
	}
	return changed
}

// planGradle takes a folder with a script of Gradle's.
func planGradle(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	if !slices.ContainsFunc(gradleFiles, project.Has) {
		return nil, nil
	}
	scripts := readScripts(ctx, project.Head, project.Paths, project.Dir)
	recipe := &ecosystem.Recipe{Manager: "gradle", Explain: func(stage, output string) string { return explainGradle(scripts, stage, output) }}
	recipe.Test.Reconfigured = func(ctx context.Context, before ecosystem.Tree) []string { return refiltered(ctx, before, scripts) }
	recipe.Test.Listers = append(recipe.Test.Listers, func(_ context.Context, run ecosystem.TestRun) ecosystem.Listing {
		return ecosystem.Listing{Runner: "gradle", Certain: !run.Custom, Results: gradleResults(project)}
	})
	if isAndroid(project) {
		recipe.Test.Missing = "an Android project needs an SDK and a repository that cordon does not have, so it needs `image`, `install`, `allow` and `test` of your own"
		return recipe, nil
	}
	recipe.Test.Command = "gradle --continue test"
	if project.OwnInstall && project.OwnImage {
		return recipe, nil // The image and the command are the user's, and so is the way to the repositories.
	}
	recipe.Guest = ecosystem.Guest{
		Env:   map[string]string{"GRADLE_USER_HOME": ecosystem.ToolDir + "/gradle", "CORDON_GRADLE_MIRROR": "http://" + mirrorHost},
		Files: map[string][]byte{"gradle/init.d/cordon.gradle": initScript, "gradle/gradle.properties": []byte(gradleProperties)},
	}
	// No task lists all that a build will download, so this one compiles the tests, and runs none.
	recipe.Install = ecosystem.Install{Command: "gradle cordonFetch", Env: map[string]string{"CORDON_GRADLE_ONLINE": "1"}}
	if inputs := gradleInputs(project); inputs != nil && !project.OwnInstall {
		recipe.Reuse = &ecosystem.Reuse{Inputs: func(context.Context) ([]string, error) { return inputs, nil }}
	}
	home := useGradle(ctx, project, recipe, scripts)
	from := sources{
		user: hostSettings(""), direct: artifactsIn(scripts),
		central: func() string { return gradleAddress(home, centralConstant) },
		portal:  func() string { return gradleAddress(home, portalConstant) },
	}
	if project.Base != nil {
		from.baseUses = artifactsIn(readScripts(ctx, project.Base, project.BasePaths, project.Dir))
	}
	from.plan(recipe)
	return recipe, nil
}

var (
	// otherSource matches a source whose compiler Gradle downloads only when it meets one.
	otherSource = regexp.MustCompile(`(?:^|/)src/.*\.(?:kt|groovy|scala|proto|g4|clj)$`)
	versionFile = regexp.MustCompile(`(?i)^\.?version(?:\.txt)?$`)
)

// gradleInputs has the scripts and the folders of sources, or is nil if those alone would not bring every download.
func gradleInputs(project ecosystem.Project) (files []string) {
	for _, file := range project.Paths {
		switch folder := sourceFolder.FindString(file); {
		case gradleReads.MatchString(file) || versionFile.MatchString(path.Base(file)):
			files = append(files, file)
		case otherSource.MatchString(file):
			return nil
		case folder != "":
			files = append(files, folder+folderMark)
		}
	}
	return slices.Compact(files)
}

// script is a file that Gradle reads. cordon only searches it, and runs none.
type script struct{ file, text string }

// readScripts returns those within a folder, the nearest first. Gradle itself says what is wrong with one.
func readScripts(ctx context.Context, tree ecosystem.Tree, paths []string, dir string) (all []script) {
	isScript := func(file string) bool { return gradleScript.MatchString(file) && plain.Within(file, dir) }
	for _, file := range ecosystem.Nearest(paths, maxScripts, isScript) {
		text, _ := tree.ReadFile(ctx, file, maxScript)
		all = append(all, script{file, string(plain.Decode(text))})
	}
	return all
}

func artifactsIn(scripts []script) map[string]bool {
	names := map[string]bool{}
	for _, s := range scripts {
		for _, match := range namedArtifact.FindAllStringSubmatch(s.text, -1) {
			names[match[1]+match[3]+":"+match[2]+match[4]] = true
		}
	}
	return names
}

var (
	notCached    = regexp.MustCompile(`No cached version of ([\w.:-]{1,200}) available for offline mode`)
	notFound     = regexp.MustCompile(`Could not find ([\w.-]{1,100}:[\w.-]{1,100}):`)
	wantsGradle  = regexp.MustCompile(`(?:Minimum supported Gradle version is|requires (?:at least )?Gradle) (\d[\d.]*\d)`)
	wantsJDK     = regexp.MustCompile(`(?:No (?:compatible|matching) toolchains found|Cannot find a Java installation)[^\n]*languageVersion=(\d+)`)
	usesAWrapper = regexp.MustCompile(`at org\.gradle\.wrapper\.(?:Download|Install)`)
)

func explainGradle(scripts []script, stage, output string) string {
	if match := notFound.FindStringSubmatch(output); match != nil && slices.ContainsFunc(scripts, func(s script) bool { return otherRepository.MatchString(s.text) }) {
		return "the mirror has no " + match[1] + ", which may be in a repository that the build names; if you trust that, add it to a profile in ~/.m2/settings.xml"
	}
	if match := notCached.FindStringSubmatch(output); match != nil {
		return "Gradle asked for " + match[1] + " only once the tests had begun; give an `install` command that downloads it"
	}
	if match := wantsGradle.FindStringSubmatch(output); match != nil {
		return "the project asks for Gradle " + match[1] + ", which the sandbox does not have; put that on PATH, or use --image"
	}
	if match := wantsJDK.FindStringSubmatch(output); match != nil {
		return "the build asks for Java " + match[1] + ", which the sandbox does not have; name that in .java-version"
	}
	if stage != report.Install && usesAWrapper.MatchString(output) {
		return "Gradle's wrapper cannot download in this stage; write `gradle` in your command, in place of `./gradlew`"
	}
	return ""
}
