package maven

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/ecosystem/workflow"
)

var gradle = &ecosystem.Toolchain{Name: "gradle", Conda: "gradle", Alone: true, Installed: toolchain.Installations(
	func() []string { return toolchain.PrefixesOf("gradle") },
	append(toolchain.Managed("gradle"), "~/.sdkman/candidates/gradle/*", "~/.gradle/wrapper/dists/*/*/gradle-*", "$GRADLE_USER_HOME/wrapper/dists/*/*/gradle-*"),
	func(prefix string) ecosystem.Installation {
		// Its init.d may hold passwords.
		installation := ecosystem.Installation{Parts: []string{"bin", "lib"}}
		jars, _ := fs.Glob(os.DirFS(prefix), "lib/gradle-core-api-*.jar")
		for _, jar := range jars {
			if version := toolchain.Number(path.Base(jar)); toolchain.Compare(version, oldestGradle) >= 0 {
				installation.Version = version
			}
		}
		return installation
	},
)}

// secondJDK compiles and tests a project whose Java is not one that its Gradle can run on.
var secondJDK = &ecosystem.Toolchain{Name: "jdk", Conda: jdk.Conda, Installed: jdk.Installed}

// oldestGradle is the first that can run the init script.
const oldestGradle = "6.0"

// newestJava has, for each Gradle that began to run on a newer Java, that Java.
var newestJava = []struct {
	gradle string
	java   int
}{{"9.4", math.MaxInt}, {"9.1", 25}, {"8.14", 24}, {"8.10", 23}, {"8.8", 22}, {"8.5", 21}, {"8.3", 20}, {"7.6", 19}, {"7.5", 18}, {"7.3", 17}, {"7.0", 16}, {"6.7", 15}, {"6.3", 14}, {"0", 13}}

// runsOn reports whether a Gradle can itself run on a release of Java.
func runsOn(gradleVersion string, java int) bool {
	for _, since := range newestJava {
		if toolchain.Compare(gradleVersion, since.gradle) >= 0 {
			return java <= since.java && (java >= 17 || toolchain.Compare(gradleVersion, "9") < 0)
		}
	}
	return true // It is an image's own.
}

var (
	gradleWrapper = wrapper{"gradle/wrapper/gradle-wrapper.properties", maxScript, regexp.MustCompile(`(?m)^\s*distributionUrl\s*=.*gradle-(\d+(?:\.\d+)+)`)}
	javaToolchain = regexp.MustCompile(`toolchain[\s{.(]+languageVersion[\s=.(set]+JavaLanguageVersion\.of\(\s*["']?(\d+)|jvmToolchain\(\s*(\d+)`)
	javaSource    = regexp.MustCompile(`(?:sourceCompatibility|options\.release)[\s=.(set"']+(?:JavaVersion\.VERSION_)?(?:1[._])?(\d+)`)
)

// useGradle returns Gradle's folder on the host, if it is there.
func useGradle(ctx context.Context, project ecosystem.Project, recipe *ecosystem.Recipe, scripts []script) string {
	need := ecosystem.Need{Toolchain: gradle, Prefer: toolchain.Line("8", 1)}
	tool, pinned := gradleWrapper.readPins(ctx, project, recipe)
	if tool.version != "" {
		need = gradleNeed(tool.version, tool.from)
	}
	got := project.Require(ctx, recipe, need)

	wanted, from, least := feature(pinned.version), pinned.from, 0
	for _, s := range scripts {
		if match := javaToolchain.FindStringSubmatch(s.text); match != nil && wanted == 0 {
			wanted, from = feature(match[1]+match[2]), s.file
		}
		if match := javaSource.FindStringSubmatch(s.text); match != nil {
			least = max(least, feature(match[1]))
		}
	}
	java := ecosystem.Need{
		Toolchain: jdk, Fits: []func(string) bool{func(version string) bool { return feature(version) >= least && runsOn(got.Version, feature(version)) }},
		Prefer: func(version string) bool { return slices.Contains([]int{11, 17, 21, 25}, feature(version)) },
	}
	switch {
	case wanted == 0:
		java = toolchain.PreferTested(java, workflow.Steps(ctx, project), "java-version", 1)
	case runsOn(got.Version, wanted):
		java = toolchain.Pinned(jdk, strconv.Itoa(wanted), from, 1)
	default:
		least = 0
		setJavaHome(recipe, "CORDON_JDK", project.Require(ctx, recipe, toolchain.Pinned(secondJDK, strconv.Itoa(wanted), from, 1)))
	}
	setJavaHome(recipe, "JAVA_HOME", project.Require(ctx, recipe, java))
	return got.HostPrefix
}

// gradleNeed makes do with a later release of the same major, and then with an earlier one.
func gradleNeed(version, from string) ecosystem.Need {
	major := toolchain.Line(version, 1)
	if toolchain.Compare(version, oldestGradle) < 0 {
		major = toolchain.Line(oldestGradle, 1)
	}
	return ecosystem.Need{Toolchain: gradle, Wanted: version, From: from, Fits: []func(string) bool{
		func(other string) bool { return major(other) && toolchain.Line(version, 2)(other) },
		func(other string) bool { return major(other) && toolchain.Compare(other, version) >= 0 },
		major,
	}}
}

// constant is where Gradle keeps the address of a repository that scripts name with a word.
type constant struct {
	jar, class string
	address    *regexp.Regexp
}

var (
	centralConstant = constant{"lib/gradle-core-api-*.jar", "org/gradle/api/artifacts/ArtifactRepositoryContainer.class", regexp.MustCompile(`https://[\w.-]+/maven2/`)}
	portalConstant  = constant{"lib/plugins/gradle-dependency-management-[0-9]*.jar", "org/gradle/api/internal/artifacts/BaseRepositoryFactory.class", regexp.MustCompile(`https://[\w.-]+/m2`)}
)

// gradleAddress reads a constant from the Gradle in home, which may be empty, or else from any of this machine's.
func gradleAddress(home string, c constant) string {
	var homes []string
	if home != "" {
		homes, _ = filepath.Glob(filepath.Join(home, "share/gradle-*")) // As conda-forge lays it out.
		homes = append(homes, home)
	}
	for installation := range gradle.Installed {
		homes = append(homes, installation.Prefix)
	}
	for _, home := range homes {
		jars, _ := filepath.Glob(filepath.Join(home, c.jar))
		for _, jar := range jars {
			if address := c.address.Find(inJar(jar, c.class)); address != nil {
				return string(address)
			}
		}
	}
	return ""
}
