package maven

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// Limits on what is read.
const (
	maxPOM     = 4 << 20
	maxModules = 500
)

// build is a project's folder, with its modules.
type build struct {
	ecosystem.Project
	// poms has the folder's own and its modules', by their folders.
	poms map[string]*pom
}

type coordinates struct {
	Group    string `xml:"groupId"`
	Artifact string `xml:"artifactId"`
}

func (c coordinates) name() string {
	return strings.TrimSpace(c.Group) + ":" + strings.TrimSpace(c.Artifact)
}

type plugin struct {
	coordinates
	Inner   string `xml:",innerxml"`
	Release string `xml:"configuration>release"`
	Source  string `xml:"configuration>source"`
}

type pom struct {
	Artifact   string      `xml:"artifactId"`
	Parent     coordinates `xml:"parent"`
	Modules    []string    `xml:"modules>module"`
	InProfiles []string    `xml:"profiles>profile>modules>module"`
	Switches   []string    `xml:"profiles>profile>activation>file>exists"`
	Properties struct {
		All []struct {
			XMLName xml.Name
			Value   string `xml:",chardata"`
		} `xml:",any"`
	} `xml:"properties"`
	Dependencies   []coordinates `xml:"dependencies>dependency"`
	Managed        []coordinates `xml:"dependencyManagement>dependencies>dependency"`
	Plugins        []plugin      `xml:"build>plugins>plugin"`
	ManagedPlugins []plugin      `xml:"build>pluginManagement>plugins>plugin"`
	Repositories   []remote      `xml:"repositories>repository"`
}

// remote is a repository, or a mirror of some.
type remote struct {
	ID  string `xml:"id"`
	URL string `xml:"url"`
	Of  string `xml:"mirrorOf"`
}

// decodeXML takes text that has been made UTF-8, if it had a byte order mark.
func decodeXML(text []byte, into any) error {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if utf8.Valid(text) {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	return decoder.Decode(into)
}

func readBuild(ctx context.Context, project ecosystem.Project) (*build, error) {
	b := &build{Project: project, poms: map[string]*pom{}}
	for queue := []string{project.Dir}; len(queue) > 0 && len(b.poms) < maxModules; queue = queue[1:] {
		dir, p := queue[0], new(pom)
		if b.poms[dir] != nil || !plain.Within(dir, project.Dir) || !fs.ValidPath(dir) {
			continue
		}
		found, err := ecosystem.Read(ctx, project.Head, path.Join(dir, "pom.xml"), maxPOM, func(text []byte) error { return decodeXML(text, p) })
		if err != nil {
			return nil, err
		} else if found {
			b.poms[dir] = p
		}
		for _, module := range slices.Concat(p.Modules, p.InProfiles) {
			queue = append(queue, path.Join(dir, strings.TrimSuffix(strings.TrimSpace(module), "/pom.xml")))
		}
	}
	return b, nil
}

// relative is a module's folder from the project's.
func (b *build) relative(dir string) string {
	relative, _ := filepath.Rel(b.Dir, dir)
	return relative
}

// property returns the value of one of the root's, with a reference to another followed.
func (b *build) property(name string) (value string) {
	for range 5 {
		value = ""
		for _, p := range b.poms[b.Dir].Properties.All {
			if p.XMLName.Local == name {
				value = strings.TrimSpace(p.Value)
			}
		}
		next, refers := strings.CutPrefix(value, "${")
		if !refers {
			break
		}
		name = strings.TrimSuffix(next, "}")
	}
	return value
}

var javaPackage = regexp.MustCompile(`^(?:\.|[A-Za-z_]\w*(?:/[A-Za-z_]\w*)*)$`)

// testPackage reports whether a module has tests, and returns the folder of a package that they use.
func (b *build) testPackage(dir string) (pkg string, tested bool) {
	prefix := path.Join(dir, "src/test") + "/"
	pkg = "."
	start, _ := slices.BinarySearch(b.Paths, prefix)
	for _, file := range b.Paths[start:] {
		within, ok := strings.CutPrefix(file, prefix)
		if !ok {
			break
		}
		tested = true
		if class, isJava := strings.CutPrefix(within, "java/"); isJava && path.Dir(class) != "." && javaPackage.MatchString(path.Dir(class)) {
			return path.Dir(class), true
		}
	}
	return pkg, tested
}

// repackers are the plugins that put into a module's jar what its folder of classes lacks.
var repackers = []string{"moditect-maven-plugin", "maven-shade-plugin"}

// versionedDescriptor matches that of a module in a multi-release jar. The compiler finds it only in the jar.
var versionedDescriptor = regexp.MustCompile(`^(.*/)?src/main/java-?\d+/module-info\.java$`)

// goal is the phase to build to. The test phase gives a module its siblings' classes and not their jars, which is mostly enough.
func (b *build) goal() string {
	used := map[string]bool{}
	for _, p := range b.poms {
		for _, c := range p.Dependencies {
			used[strings.TrimSpace(c.Artifact)] = true
		}
	}
	versioned := map[string]bool{}
	for _, file := range b.Paths {
		if match := versionedDescriptor.FindStringSubmatch(file); match != nil {
			versioned[path.Clean(match[1])] = true
		}
	}
	for dir, p := range b.poms {
		repacked := slices.ContainsFunc(p.Plugins, func(own plugin) bool { return slices.Contains(repackers, strings.TrimSpace(own.Artifact)) })
		if (repacked || versioned[dir]) && used[strings.TrimSpace(p.Artifact)] {
			return "package -Dmaven.javadoc.skip"
		}
	}
	return "test"
}

// names holds the artifacts that the POMs ask for.
func (b *build) names() map[string]bool {
	names := map[string]bool{}
	for _, p := range b.poms {
		for _, c := range slices.Concat(p.Dependencies, p.Managed, []coordinates{p.Parent}) {
			names[c.name()] = true
		}
		for _, own := range p.Plugins {
			names[own.name()] = true
		}
	}
	return names
}

// reconfigured names the POMs in which Surefire's settings differ, but for its version.
func (b *build) reconfigured(ctx context.Context, before ecosystem.Tree) (changed []string) {
	earlier, err := readBuild(ctx, ecosystem.Project{Head: before, Dir: b.Dir})
	for _, dir := range slices.Sorted(maps.Keys(b.poms)) {
		if err != nil || earlier.poms[dir] != nil && earlier.poms[dir].surefire() != b.poms[dir].surefire() {
			changed = append(changed, "Surefire in "+path.Join(dir, "pom.xml"))
		}
	}
	return changed
}

var (
	incidental  = regexp.MustCompile(`(?s)<!--.*?-->|<version>.*?</version>|\s+`)
	testSetting = regexp.MustCompile(`^(?:skipTests|test|groups|excludedGroups|maven\.test\..*|surefire\.(?:ex|in)cludes.*)$`)
)

func (p *pom) surefire() (settings string) {
	for _, own := range slices.Concat(p.Plugins, p.ManagedPlugins) {
		if _, configuration, found := strings.Cut(own.Inner, "<configuration"); found && strings.Contains(own.Artifact, "surefire") {
			settings += incidental.ReplaceAllString(configuration, "")
		}
	}
	for _, property := range p.Properties.All {
		if testSetting.MatchString(property.XMLName.Local) {
			settings += property.XMLName.Local + "=" + property.Value
		}
	}
	return settings
}
