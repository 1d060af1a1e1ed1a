package maven

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/ecosystem/workflow"
)

var javaVersion = regexp.MustCompile(`(?m)^JAVA_VERSION="(?:1\.)?(\d+(?:\.\d+)*)`)

var jdk = &ecosystem.Toolchain{Name: "java", Conda: "openjdk", Installed: toolchain.Installations(
	func() []string { return append(toolchain.Folders("$JAVA_HOME"), toolchain.PrefixesOf("javac")...) },
	append(toolchain.Managed("java"), "/usr/lib/jvm/*", "~/.sdkman/candidates/java/*", "~/.jdks/*", "$RUNNER_TOOL_CACHE/Java_*/*/*"),
	func(prefix string) ecosystem.Installation {
		if _, err := os.Stat(filepath.Join(prefix, "bin/javac")); err != nil {
			return ecosystem.Installation{}
		}
		return ecosystem.Installation{
			Version: toolchain.VersionIn(filepath.Join(prefix, "release"), javaVersion), Objects: []string{"bin/java"},
			Parts: []string{"bin", "lib", "jre", "jmods", "include", "release", "conf/*.properties", "conf/security"},
		}
	},
)}

var mavenJar = regexp.MustCompile(`^maven-core-(\d+\.\d+\.\d+)`)

var maven = &ecosystem.Toolchain{Name: "maven", Conda: "maven", Alone: true, Installed: toolchain.Installations(
	func() []string { return toolchain.PrefixesOf("mvn") },
	append(toolchain.Managed("maven"), "~/.sdkman/candidates/maven/*", "~/.m2/wrapper/dists/*/*", "~/.m2/wrapper/dists/*/*/apache-maven-*"),
	func(prefix string) ecosystem.Installation {
		// Its conf/settings.xml may hold passwords.
		installation := ecosystem.Installation{Parts: []string{"bin", "boot", "lib", "conf/logging"}}
		jars, _ := fs.Glob(os.DirFS(prefix), "lib/maven-core-*.jar")
		for _, jar := range jars {
			if match := mavenJar.FindStringSubmatch(path.Base(jar)); match != nil {
				installation.Version = match[1]
			} else if own := inJar(filepath.Join(prefix, jar), "META-INF/maven/org.apache.maven/maven-core/pom.properties"); own != nil { // As Debian names it.
				_, version, _ := strings.Cut(string(own), "\nversion=")
				installation.Version = toolchain.Number(version)
			}
		}
		return installation
	},
)}

// inJar returns a file of an archive, or nil.
func inJar(jar, name string) []byte {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return nil
	}
	defer archive.Close()
	content, _ := fs.ReadFile(archive, name)
	return content
}

var (
	javaPins     = toolchain.Pins{Files: []string{".java-version"}, Tools: []string{"java"}}
	mavenWrapper = wrapper{".mvn/wrapper/maven-wrapper.properties", maxPOM, regexp.MustCompile(`(?m)^\s*distributionUrl\s*=.*apache-maven-(\d+\.\d+\.\d+)`)}
)

// wrapper is the file in which a project names the version of its build tool.
type wrapper struct {
	file    string
	limit   int64
	version *regexp.Regexp
}

// pin is a version, which may be empty, and the file that has it.
type pin struct{ version, from string }

// readPins returns the tool's and Java's, and warns if either cannot be read.
func (w wrapper) readPins(ctx context.Context, project ecosystem.Project, recipe *ecosystem.Recipe) (tool, java pin) {
	file := path.Join(project.Dir, w.file)
	_, err := ecosystem.Read(ctx, project.Head, file, w.limit, func(text []byte) error {
		if match := w.version.FindSubmatch(text); match != nil {
			tool = pin{string(match[1]), file}
		}
		return nil
	})
	version, from, unread := javaPins.Read(ctx, project)
	if err := cmp.Or(err, unread); err != nil {
		recipe.Warn("A toolchain's version was not read: %v.", err)
	}
	return tool, pin{version, from}
}

// useToolchains returns Maven's folder on the host, if it is there.
func (b *build) useToolchains(ctx context.Context, recipe *ecosystem.Recipe) string {
	need := ecosystem.Need{Toolchain: maven}
	// A parent, which is yet to be downloaded, or the enforcer may refuse an old Maven.
	if root := b.poms[b.Dir]; root.Parent.Artifact != "" || slices.ContainsFunc(root.Plugins, func(p plugin) bool { return strings.Contains(p.Inner, "requireMavenVersion") }) {
		need.Fits = []func(string) bool{func(version string) bool { return toolchain.Compare(version, "3.9") >= 0 }}
		need.Prefer = toolchain.Line("3", 1)
	}
	tool, java := mavenWrapper.readPins(ctx, b.Project, recipe)
	if tool.version != "" {
		need = toolchain.Pinned(maven, tool.version, tool.from, 2)
	}
	home := b.Require(ctx, recipe, need).HostPrefix

	setJavaHome(recipe, "JAVA_HOME", b.Require(ctx, recipe, b.javaNeed(ctx, java.version, java.from)))
	return home
}

func setJavaHome(recipe *ecosystem.Recipe, variable string, java ecosystem.Provided) {
	if java.Source == toolchain.CondaForge {
		recipe.Guest.Env[variable] = java.Prefix + "/lib/jvm"
	} else if java.Prefix != "" {
		recipe.Guest.Env[variable] = java.Prefix
	}
}

// feature returns the number by which a release of Java is known, which is 8 for 1.8.
func feature(version string) int {
	n, _ := strconv.Atoi(strings.Split(strings.TrimPrefix(toolchain.Number(version), "1."), ".")[0])
	return n
}

func (b *build) javaNeed(ctx context.Context, pin, from string) ecosystem.Need {
	if feature(pin) > 0 {
		return toolchain.Pinned(jdk, strconv.Itoa(feature(pin)), from, 1)
	}
	least := 0
	for _, name := range []string{"maven.compiler.release", "maven.compiler.testRelease", "maven.compiler.source", "maven.compiler.target", "java.version"} {
		least = max(least, feature(b.property(name)))
	}
	for _, own := range slices.Concat(b.poms[b.Dir].Plugins, b.poms[b.Dir].ManagedPlugins) {
		if strings.Contains(own.Artifact, "maven-compiler-plugin") {
			release := cmp.Or(own.Release, own.Source)
			least = max(least, feature(release), feature(b.property(strings.Trim(release, "${} "))))
		}
	}
	// Each Java drops the oldest releases: 12 cannot compile for 6, nor 20 for 7.
	most := cmp.Or(map[int]int{5: 8, 6: 11, 7: 19}[least], math.MaxInt)
	compiles := func(version string) bool { return feature(version) >= least && feature(version) <= most }
	need := ecosystem.Need{Toolchain: jdk, Fits: []func(string) bool{compiles}}
	if least > 0 {
		need.Wanted, need.From = fmt.Sprintf("release %d", least), path.Join(b.Dir, "pom.xml")
		need.Prefer = func(version string) bool { return feature(version) == least }
	}
	return toolchain.PreferTested(need, workflow.Steps(ctx, b.Project), "java-version", 1)
}
