package maven

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/host/hostnet"
	"cordon/internal/testbed"
)

func TestPlan(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for spelling, tree := range treetest.Of(
		"pom.xml", `<?xml version="1.0" encoding="UTF-8"?><project><modules><module>a</module><module>../out</module></modules>
<properties><jdk>21</jdk><maven.compiler.release>${jdk}</maven.compiler.release></properties>
<repositories><repository><id>theirs</id><url>https://own.test</url></repository></repositories></project>`,
		"a/pom.xml", "<project/>", "a/src/test/java/com/acme/ATest.java", "",
		".mvn/wrapper/maven-wrapper.properties", "distributionUrl=https\\://own.test/apache-maven-3.9.6-bin.zip\n",
	).Spellings() {
		project, fits := tree.Project(), map[string][]bool{}
		project.Provide = func(_ context.Context, need ecosystem.Need) (ecosystem.Provided, error) {
			for _, version := range map[string][]string{"java": {"17.0.1", "21.0.1"}, "maven": {"3.9.7", "3.9.6"}}[need.Name] {
				fits[need.Name] = append(fits[need.Name], need.Fits[0](version))
			}
			return ecosystem.Provided{}, nil
		}
		recipe, err := Plan(t.Context(), project)
		testbed.Must(t, err)
		testbed.Equal(t, spelling, []any{fits, recipe.Withheld}, []any{map[string][]bool{"java": {false, true}, "maven": {false, true}}, []string{"the repository theirs"}})
		testbed.Contains(t, recipe.Install.Setup, "package com.acme; public class", "a/src/test/java/com/acme/CordonStubTest.java")
	}

}

func TestAPasswordStaysOnTheHost(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer upstream.Close()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SECRET", "hunter2")
	testbed.Files{".m2/settings.xml": "<settings><mirrors><mirror><id>m</id><mirrorOf>external:*</mirrorOf><url>" + upstream.URL + "</url></mirror></mirrors>" +
		"<servers><server><id>m</id><username>me</username><password>${env.SECRET}</password></server></servers></settings>"}.Write(t, home)
	recipe, err := Plan(t.Context(), treetest.Of("pom.xml", "<project><dependencies><dependency><groupId>a.b</groupId><artifactId>c</artifactId></dependency></dependencies></project>").Project())
	testbed.Must(t, err)
	m := mirror.New(hostnet.System{}, func(name string) bool { return recipe.Mirror.BaseUses[name] })
	defer m.Close()
	for path, want := range map[string]int{"/a/b/c/1/c-1.jar": 200, "/a/b/c/maven-metadata.xml": 200, "/a/b/other/1/other-1.jar": 403, "/a/b/c/../other/1/other-1.jar": 404} {
		answer := httptest.NewRecorder()
		recipe.Mirror.Handler(t.Context(), m).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		testbed.Equal(t, path, answer.Code, want)
	}
	testbed.Equal(t, "served", m.Served(), []mirror.Download{{Name: "a.b:c", Version: "1"}})
}

func TestVersionsAreInMavensOrder(t *testing.T) {
	testbed.Equal(t, "sorted", slices.IsSortedFunc(strings.Fields("2.0-alpha1 2.0-rc1 2.0-SNAPSHOT 2.0 2.0-sp1 2.0.1 2.10"), Ecosystem.Versions.Order), true)
}

func TestAModuleThatNeedsASiblingsJarGetsIt(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	const packaged = "mvn --fail-at-end package -Dmaven.javadoc.skip"
	for needs, want := range map[string]string{"shaded": packaged, "versioned": packaged, "plain": "mvn --fail-at-end test"} {
		recipe, err := Plan(t.Context(), treetest.Of(
			"pom.xml", "<project><modules><module>a</module><module>b</module><module>c</module><module>user</module></modules></project>",
			"a/pom.xml", "<project><artifactId>shaded</artifactId><build><plugins><plugin><artifactId>maven-shade-plugin</artifactId></plugin></plugins></build></project>",
			"b/pom.xml", "<project><artifactId>versioned</artifactId></project>", "b/src/main/java9/module-info.java", "",
			"c/pom.xml", "<project><artifactId>plain</artifactId></project>", "c/src/main/java/module-info.java", "",
			"user/pom.xml", "<project><dependencies><dependency><artifactId>"+needs+"</artifactId></dependency></dependencies></project>",
		).Project())
		testbed.Must(t, err)
		testbed.Equal(t, "with a dependency on "+needs, recipe.Test.Command, want)
	}
}
