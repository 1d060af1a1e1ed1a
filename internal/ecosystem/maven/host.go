package maven

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

// settings is Maven's settings.xml.
type settings struct {
	Mirrors []remote `xml:"mirrors>mirror"`
	Servers []struct {
		ID       string `xml:"id"`
		User     string `xml:"username"`
		Password string `xml:"password"`
	} `xml:"servers>server"`
	Active   []string `xml:"activeProfiles>activeProfile"`
	Profiles []struct {
		ID           string   `xml:"id"`
		ByDefault    bool     `xml:"activation>activeByDefault"`
		Repositories []remote `xml:"repositories>repository"`
	} `xml:"profiles>profile"`
}

// hostSettings adds those of the Maven in home, which may be empty, to the user's.
func hostSettings(home string) (s settings) {
	user, _ := os.UserHomeDir()
	for _, file := range []string{filepath.Join(user, ".m2/settings.xml"), filepath.Join(cmp.Or(home, os.DevNull), "conf/settings.xml")} {
		text, _ := os.ReadFile(file)
		_ = decodeXML(plain.Decode(text), &s) // Maven itself would refuse to run.
	}
	return s
}

var variable = regexp.MustCompile(`\$\{env\.(\w+)\}`)

func expand(text string) string {
	return variable.ReplaceAllStringFunc(strings.TrimSpace(text), func(reference string) string { return os.Getenv(variable.FindStringSubmatch(reference)[1]) })
}

// mirrored returns the mirror that stands for a repository, or the repository itself.
func (s settings) mirrored(r remote) remote {
	for _, m := range s.Mirrors {
		of := strings.Split(strings.Join(strings.Fields(m.Of), ""), ",")
		if !slices.Contains(of, "!"+r.ID) && slices.ContainsFunc(of, func(id string) bool { return id == r.ID || id == "*" || id == "external:*" }) {
			return m
		}
	}
	return r
}

func (s settings) server(r remote) (mirror.Server, error) {
	header := ""
	for _, login := range s.Servers {
		if login.ID == r.ID && login.User != "" {
			header = cmp.Or(header, mirror.Basic(expand(login.User), expand(login.Password)))
		}
	}
	server, ok := mirror.NewServer(expand(r.URL), header, false)
	if !ok {
		return server, fmt.Errorf("the repository %.60q has no http or https address", r.ID)
	}
	return server, nil
}

// own lists the repositories of the user's active profiles.
func (s settings) own() (all []remote) {
	for _, profile := range s.Profiles {
		if profile.ByDefault || slices.Contains(s.Active, profile.ID) {
			all = append(all, profile.Repositories...)
		}
	}
	return all
}

// stock is a tool's own repository, or the user's mirror of it. address is asked only if there is none.
func (s settings) stock(id string, address func() string) (mirror.Server, error) {
	r := s.mirrored(remote{ID: id})
	if r.URL == "" {
		r.URL = address()
	}
	if r.URL == "" {
		return mirror.Server{}, errors.New("this machine has no Maven or Gradle to say where artifacts come from")
	}
	return s.server(r)
}

// central is the address of Maven's default repository. Maven's own files name it, in the POM from which all others inherit.
func central(home string) string {
	homes := []string{home, filepath.Join(home, "opt/maven")}
	for installation := range maven.Installed {
		homes = append(homes, installation.Prefix)
	}
	for _, home := range homes {
		jars, _ := filepath.Glob(filepath.Join(home, "lib/maven-model-builder-*.jar"))
		var super pom
		if len(jars) > 0 && decodeXML(inJar(jars[0], "org/apache/maven/model/pom-4.0.0.xml"), &super) == nil && len(super.Repositories) > 0 {
			return super.Repositories[0].URL
		}
	}
	return ""
}

func hostRegistry(context.Context, *mirror.Mirror) ([]string, error) {
	server, err := hostSettings("").stock("central", func() string { return cmp.Or(central(""), gradleAddress("", centralConstant)) })
	if err != nil {
		return nil, err
	}
	return []string{server.URL.String()}, nil
}
