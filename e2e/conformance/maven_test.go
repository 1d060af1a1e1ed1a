package conformance

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"cordon/internal/ecosystem/maven"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func init() { fixtures["maven"] = []fixture{{"maven", mavenModules}, {"gradle", gradleProjects}} }

func pomOf(artifact, more string) string {
	return "<project><modelVersion>4.0.0</modelVersion><groupId>dep.test</groupId><artifactId>" + artifact + "</artifactId><version>1.0.0</version>" + more + "</project>"
}

// publishJars makes a repository that passes on to this machine's own what it lacks: the plugins and JUnit.
func publishJars(s *site, hostile string) {
	upstream, err := maven.Ecosystem.HostRegistry(s.T.Context(), nil)
	testbed.Must(s.T, err)
	central, err := url.Parse(upstream[0])
	testbed.Must(s.T, err)
	repository, dir := http.NewServeMux(), s.T.TempDir()
	repository.Handle("/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(central) }})
	repository.Handle("/dep/", http.FileServerFS(os.DirFS(dir)))
	for name, body := range map[string]string{"honest": "", "hostile": fmt.Sprintf(`new ProcessBuilder("sh", "-c", %q).start().waitFor();`, hostile)} {
		file := fmt.Sprintf("dep/test/%s/1.0.0/%[1]s-1.0.0", name)
		files{file + ".pom": pomOf(name, ""), name + ".java": "public class " + name + " { public static int n() throws Exception { " + body + " return 42; } }"}.Write(s.T, dir)
		pack := s.Command("sh", "-c", fmt.Sprintf("javac %s.java && jar cf %s.jar %[1]s.class", name, file))
		pack.Dir = dir
		s.Output(pack).Want(0)
	}
	files{".m2/settings.xml": "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>" + s.front(repository) + "</url></mirror></mirrors></settings>"}.Write(s.T, s.Dir)
}

// javaProject is all but the build's own files.
func javaProject(manager string, base, addHostile files) project {
	test := func(class, call string, want int) files {
		return files{"a/src/test/java/" + class + ".java": fmt.Sprintf("public class %s {\n@org.junit.Test public void answer() throws Exception { org.junit.Assert.assertEquals(%d, %s.n()); } }", class, want, call)}
	}
	return project{
		manager: manager, honest: "dep.test:honest@1.0.0", hostile: "dep.test:hostile@1.0.0", passes: 1, base: base,
		tests: test("ATest", "honest", 42), failing: test("ATest", "honest", 41), addHostile: test("BTest", "hostile", 42).With(addHostile),
	}
}

// gradleProjects names its versions in a catalog, which cordon cannot read.
func gradleProjects(s *site, hostile string) project {
	publishJars(s, hostile)
	const script = "plugins { id 'java' }\r\ndependencies { testImplementation 'junit:junit:4.13.2', libs.honest"
	const catalog = "[libraries]\nhonest = 'dep.test:honest:1.0.0'\n"
	p := javaProject("gradle", files{
		"settings.gradle": "dependencyResolutionManagement { repositories { mavenCentral() } }\ninclude 'a'\n",
		"a/build.gradle":  script + " }", "gradle/libs.versions.toml": catalog,
		"gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n", // The JVM then starts sooner.
	}, files{"a/build.gradle": script + ", libs.hostile }", "gradle/libs.versions.toml": catalog + "hostile = 'dep.test:hostile:1.0.0'\n"})
	p.manifest = "settings.gradle"
	p.more = func(t *testing.T, _ *report.Report) {
		testbed.Equal(t, "with commands of one's own", s.check(t, report.Passed, "--pr", "2", "--install", "true", "--test", "true").Stages[tests].Command, "true")
	}
	return p
}

func mavenModules(s *site, hostile string) project {
	publishJars(s, hostile)
	module := func(dependencies ...string) string {
		text := "<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>"
		for _, name := range dependencies {
			text += "<dependency><groupId>dep.test</groupId><artifactId>" + name + "</artifactId><version>1.0.0</version></dependency>"
		}
		return pomOf("a", "<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties><dependencies>"+text+"</dependencies>")
	}
	return javaProject("mvn", files{
		"pom.xml":   "<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<!-- caf\xe9 -->" + pomOf("root", "<packaging>pom</packaging><modules><module>a</module></modules>"),
		"a/pom.xml": module("honest"),
	}, files{"a/pom.xml": module("honest", "hostile")})
}
