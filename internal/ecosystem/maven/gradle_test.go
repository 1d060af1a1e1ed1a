package maven

import (
	"archive/zip"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/host/hostnet"
	"cordon/internal/testbed"
)

func TestGradleAndItsJava(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	released := map[string]string{"gradle": "9.2.1 8.11.1 8.9.0 6.8.2", "java": "25.0.1 21.0.1 17.0.1 11.0.1", "jdk": "17.0.1 11.0.1"}
	for _, c := range []struct{ wrapper, script, want string }{
		{"8.9", "", "gradle 8.9.0, java 21.0.1"},
		{"8.5", "java { toolchain {\n languageVersion = JavaLanguageVersion.of(17) } }", "gradle 8.11.1, java 17.0.1"},
		{"8.14.3", "kotlin { jvmToolchain(11) }", "gradle 8.11.1, java 11.0.1"},
		{"6.9.2", "sourceCompatibility = '1.8'", "gradle 6.8.2, java 11.0.1"},
		{"4.10", "", "gradle 6.8.2, java 11.0.1"},
		{"9.2.1", "java.toolchain.languageVersion.set(JavaLanguageVersion.of(11))", "gradle 9.2.1, jdk 11.0.1, java 25.0.1"},
	} {
		wrapper := "distributionUrl=https\\://own.test/gradle-" + c.wrapper + "-bin.zip\n"
		for spelling, tree := range treetest.Of("build.gradle", c.script, "gradle/wrapper/gradle-wrapper.properties", wrapper).Spellings() {
			project, chosen := tree.Project(), []string{}
			project.Provide = func(_ context.Context, need ecosystem.Need) (got ecosystem.Provided, _ error) {
				versions := strings.Fields(released[need.Name])
				for _, fits := range need.Fits {
					if i := slices.IndexFunc(versions, fits); i >= 0 && got.Version == "" {
						got.Version = versions[i]
					}
				}
				chosen = append(chosen, need.Name+" "+got.Version)
				return got, nil
			}
			_, err := planGradle(t.Context(), project)
			testbed.Must(t, err)
			testbed.Equal(t, c.wrapper+" "+spelling, strings.Join(chosen, ", "), c.want)
		}
	}
}

func TestWhichGradleBuildsAreTakenAndKept(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for source, want := range map[string][]any{
		"a/src/test/java/ATest.java":       {ecosystem.Conventional, true, false},
		"a/src/test/kotlin/ATest.kt":       {ecosystem.Conventional, false, false},
		"buildSrc/src/main/kotlin/Own.kt":  {ecosystem.Untested, true, false},
		"app/src/main/AndroidManifest.xml": {ecosystem.Untested, false, true},
	} {
		project := treetest.Of("settings.gradle.kts", "", source, "").Project()
		recipe, err := planGradle(t.Context(), project)
		testbed.Must(t, err)
		testbed.Equal(t, source+": claim, kept, refused", []any{gradleClaim(project), recipe.Reuse != nil, recipe.Test.Missing != ""}, want)
	}
}

func TestOnlyGradlesPluginsComeFromThePortal(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	serving := func(text string) func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(text + r.URL.Path)) }))
		t.Cleanup(server.Close)
		return func() string { return server.URL }
	}
	m := mirror.New(hostnet.System{}, func(string) bool { return false })
	defer m.Close()
	get := func(from sources, path string) string {
		recipe, answer := new(ecosystem.Recipe), httptest.NewRecorder()
		from.plan(recipe)
		recipe.Mirror.Handler(t.Context(), m).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return strings.TrimSpace(answer.Body.String())
	}
	const jar = "/a/b/1/b-1.jar"
	both := sources{central: serving("central"), portal: serving("portal")}
	testbed.Equal(t, "answers", []string{get(both, jar), get(both, portalPath+jar), get(sources{central: both.central}, portalPath+jar)},
		[]string{"central" + jar, "portal" + jar, "404 page not found"})
}

func TestThePortalsAddressIsGradlesOwn(t *testing.T) {
	home := t.TempDir()
	const jar = "share/gradle-8.0/lib/plugins/gradle-dependency-management-8.0.jar"
	testbed.Files{jar: ""}.Write(t, home)
	file, err := os.Create(filepath.Join(home, jar))
	testbed.Must(t, err)
	archive := zip.NewWriter(file)
	class, err := archive.Create(portalConstant.class)
	testbed.Must(t, err)
	_, err = class.Write([]byte("\x01\x00\x16https://portal.test/m2\x01"))
	testbed.Must(t, errors.Join(err, archive.Close(), file.Close()))
	testbed.Equal(t, "address", gradleAddress(home, portalConstant), "https://portal.test/m2")
}

func TestAPullRequestDoesNotChooseHowGradleIsChecked(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	base := treetest.Of("build.gradle", "test { useJUnit() }")
	project := treetest.Of(
		"build.gradle", "test { useJUnit()\n exclude '**/SlowTest*' }", "pom.xml", "<project/>", "app/src/main/AndroidManifest.xml", "",
		"src/test/resources/p/build.gradle", "",
	).Project()
	project.Base, project.BasePaths = base, base.Project().Paths
	recipe, err := Ecosystem.Plan(t.Context(), project)
	testbed.Must(t, err)
	testbed.Equal(t, "command", recipe.Test.Command, "gradle --continue test")
	testbed.Equal(t, "reconfigured", recipe.Test.Reconfigured(t.Context(), base), []string{"the choice of tests in build.gradle"})
	testbed.Equal(t, "against itself", recipe.Test.Reconfigured(t.Context(), project.Head), []string(nil))
	testbed.Equal(t, "results", gradleResults(project), []string{"app/build/test-results/*/TEST-*.xml", "build/test-results/*/TEST-*.xml"})
	testbed.Equal(t, "any file may bear on the packages", recipe.Inventory.Scripted, true)

	project.OwnInstall = true
	for _, project.OwnImage = range []bool{false, true} {
		recipe, err = Ecosystem.Plan(t.Context(), project)
		testbed.Must(t, err)
		testbed.Equal(t, "has a mirror", recipe.Mirror != nil, !project.OwnImage)
	}
}

func TestAPackageFromAnotherRepositoryIsNobodysFault(t *testing.T) {
	for text, excused := range map[string]bool{"mavenCentral()": false, "maven { url 'https://own.test' }": true, "google()": true} {
		testbed.Equal(t, text, explainGradle([]script{{text: text}}, "install", "> Could not find a.b:c:1.0.") != "", excused)
	}
}

func TestPluginsFromTheUsersMirrorMayBePrivate(t *testing.T) {
	for of, stock := range map[string]bool{"other": true, "*,!central": false} {
		recipe := new(ecosystem.Recipe)
		sources{user: settings{Mirrors: []remote{{ID: "m", URL: "https://own.test", Of: of}}}, portal: func() string { return "" }}.plan(recipe)
		registry, _ := recipe.Inventory.Registry(t.Context(), nil).(*proxy)
		testbed.Equal(t, of, registry.stock, stock)
	}
}
