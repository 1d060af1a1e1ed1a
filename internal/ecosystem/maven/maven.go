// Package maven plans the check of a project that Maven or Gradle builds, and serves it a repository. It trusts the
// host's settings to say where artifacts come from, the base to say which of them the host's passwords may
// fetch, and the pull request with no more than choosing what the sandbox runs.
package maven

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	depsdev "deps.dev/util/semver"

	"cordon/internal/ecosystem"
)

// Ecosystem describes Java.
var Ecosystem = &ecosystem.Ecosystem{
	Name: "maven", Manifest: "pom.xml", Markers: gradleFiles, Claim: claim, Managers: []ecosystem.Planner{Plan, planGradle},
	InstallReads: regexp.MustCompile(installReads.String() + "|" + gradleReads.String()),
	Triggers:     triggers, Popular: popular,
	OSV: "Maven", Versions: ecosystem.OfSystem(depsdev.Maven),
	Tests:        ecosystem.TestFiles{Source: regexp.MustCompile(`\.(?:java|kt|scala|groovy)$`), SharedConfig: regexp.MustCompile(`^maven\.config$`)},
	HostRegistry: hostRegistry, RegistryFiles: registryFiles,
}

var installReads = regexp.MustCompile(`(?:^|/)(?:pom\.xml|\.mvn/[^/]+\.(?:xml|config))$`)

func claim(_ context.Context, project ecosystem.Project) (ecosystem.Claim, error) {
	if project.Has("pom.xml") {
		return ecosystem.Conventional, nil
	}
	return gradleClaim(project), nil
}

// The guest's folder for artifacts, and its file of settings.
const (
	repository   = ecosystem.ToolDir + "/m2"
	settingsFile = ecosystem.ToolDir + "/settings.xml"
)

// mvn is a program of that name which adds cordon's settings, so that a command of the user's own has them too.
// Maven's own JVM lives for seconds, so it gets the quick compiler alone, and the classes that the install loaded. The tests have another.
const mvn = `#!/bin/sh
PATH=${PATH#*` + ecosystem.ToolDir + `/mvn:}
classes=` + ecosystem.ToolDir + `/maven.jsa
export MAVEN_OPTS="-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -XX:${CORDON_MAVEN_CLASSES:-SharedArchiveFile}=$classes -Xlog:disable ${MAVEN_OPTS-}"
exec mvn --batch-mode --settings ` + settingsFile + ` $CORDON_MAVEN_FLAGS "$@"
`

// Plan takes a folder with a pom.xml, unless the pull request has put that beside a build of Gradle's.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	if !project.Has("pom.xml") || keepsGradle(project) {
		return nil, nil
	}
	b, err := readBuild(ctx, project)
	if err != nil {
		return nil, err
	}
	goal := b.goal()
	recipe := &ecosystem.Recipe{
		Manager: "maven",
		Guest: ecosystem.Guest{

			Env:   map[string]string{"CORDON_MAVEN_FLAGS": "--offline"},
			Path:  []string{ecosystem.ToolDir + "/mvn"},
			Files: map[string][]byte{"mvn/mvn": []byte(mvn), "settings.xml": []byte(guestSettings)},
		},
		Install: ecosystem.Install{Env: map[string]string{"CORDON_MAVEN_FLAGS": "--no-transfer-progress"}},
		Test:    ecosystem.Test{Command: "mvn --fail-at-end " + goal, Reconfigured: b.reconfigured},
		Explain: explain,
	}
	home := b.useToolchains(ctx, recipe)
	recipe.Test.Listers = append(recipe.Test.Listers, b.listTests)
	if !project.OwnInstall {
		b.planInstall(recipe, goal)
	}
	return recipe, b.planMirror(ctx, recipe, home)
}

// stub is a test class with no test. Surefire downloads its provider only once it has found a class to run.
const stub = "CordonStubTest"

// planInstall builds as far as the tests, since no plugin can list all that a build will download. It runs none of the project's tests.
// Where the POMs alone are enough for that, the install is kept.
func (b *build) planInstall(recipe *ecosystem.Recipe, goal string) {
	var setup, made []string
	for _, dir := range slices.Sorted(maps.Keys(b.poms)) {
		module := "./" + b.relative(dir)
		made = append(made, ecosystem.Quote(module+"/target"))
		if pkg, tested := b.testPackage(dir); tested {
			folder, text := path.Join(module, "src/test/java", pkg), "public class "+stub+" {}"
			if pkg != "." {
				text = "package " + strings.ReplaceAll(pkg, "/", ".") + "; " + text
			}
			file := ecosystem.Quote("./" + folder + "/" + stub + ".java")
			setup, made = append(setup, fmt.Sprintf("mkdir -p %s && echo %s >%s", ecosystem.Quote("./"+folder), ecosystem.Quote(text), file)), append(made, file)
		}
	}
	recipe.Install.Setup, recipe.Install.Cleanup = strings.Join(setup, " && "), "rm -rf "+strings.Join(made, " ")
	// A check of the style or the licences would refuse the stub. A plugin that is skipped is still downloaded.
	recipe.Install.Command = "mvn " + goal + " -Dtest=" + stub + " -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore -Drat.ignoreErrors -Dcheckstyle.skip -Dlicense.skip -Dspotless.check.skip" +
		" -Dspring-javaformat.skip -Dformatter.skip -Dfmt.skip -Dimpsort.skip -Dpmd.skip -Dprettier.skip"
	recipe.Reuse = &ecosystem.Reuse{Inputs: func(context.Context) ([]string, error) { return b.inputs(), nil }}
	// A JVM that cannot write the archive fails, so that is a run of its own.
	recipe.Reuse.Prepare = strings.Join(append(setup, "CORDON_MAVEN_CLASSES=ArchiveClassesAtExit "+recipe.Install.Command), " && ") + "; " + recipe.Install.Cleanup
}

// folderMark is an input that is never there, so that only its folder is made.
const folderMark = ".cordon-needs-this-folder"

// sourceFolder matches the start of a path such as a/src/main/java/B.java.
var sourceFolder = regexp.MustCompile(`^(?:.*?/)?src/\w+/\w+/`)

// inputs has the POMs, and what may switch a profile on by being there: the folders of sources, and files such as profile.jacoco.
func (b *build) inputs() (files []string) {
	switches := map[string]bool{}
	for dir, p := range b.poms {
		for _, name := range p.Switches {
			switches[path.Join(dir, strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(name), "${basedir}"), "${project.basedir}"))] = true
		}
	}
	for _, file := range b.Paths {
		if installReads.MatchString(file) || switches[file] || strings.HasPrefix(path.Base(file), "profile.") {
			files = append(files, file)
		} else if folder := sourceFolder.FindString(file); folder != "" {
			files = append(files, folder+folderMark)
		}
	}
	return slices.Compact(files)
}

func (b *build) listTests(_ context.Context, run ecosystem.TestRun) ecosystem.Listing {
	l := ecosystem.Listing{Runner: "surefire", Certain: !run.Custom}
	for _, dir := range slices.Sorted(maps.Keys(b.poms)) {
		l.Results = append(l.Results, path.Join(b.relative(dir), "target/{surefire,failsafe}-reports/TEST-*.xml"))
	}
	return l
}

var notDownloaded = regexp.MustCompile(`in offline mode and the artifact ([\w.:-]{1,200}) has not been downloaded`)

var wrongVersion = regexp.MustCompile(`Detected (Maven|JDK) [Vv]ersion:? (\S+) .*is not in the allowed range (\S+)\.`)

func explain(_, output string) string {
	if match := wrongVersion.FindStringSubmatch(output); match != nil {
		return fmt.Sprintf("the project asks for %s %.40s, and the sandbox has %.40s; name a version in .java-version or in Maven's wrapper", match[1], match[3], match[2])
	}
	if match := notDownloaded.FindStringSubmatch(output); match != nil {
		return "Maven asked for " + match[1] + " only once the tests had begun; give an `install` command that downloads it"
	}
	return ""
}
