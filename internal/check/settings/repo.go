package settings

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/report"
)

var (
	// spelling matches the names that are read, and nearMiss all that a user may have meant.
	spelling = regexp.MustCompile(`(?i)^\.?cordon\.ya?ml$`)
	nearMiss = regexp.MustCompile(`(?i)^\.?cordon(rc|(rc|\.config)?\.(ya?ml|json|toml)(\.txt)?)$`)
)

// File is a repository's own settings.
type File struct {
	Settings
	Origin report.SettingsOrigin
	// Warnings name each file that looks like settings and was not obeyed, with the reason.
	Warnings []string
}

// OfRepo reads the base's file. The head's is never obeyed, or a pull request could choose its own isolation.
func OfRepo(ctx context.Context, repo *source.Repo) (File, error) {
	f := File{Origin: report.FromNowhere}
	name, err := f.find(repo.Base, []string{".", ".github", ".gitlab", ".gitea", ".forgejo", ".config", repo.Subdir})
	if err == nil && name != "" {
		f.Origin = map[bool]report.SettingsOrigin{true: report.FromHead, false: report.FromBase}[repo.Base == repo.Head]
		_, err = ecosystem.Read(ctx, repo.Base, name, MaxFileSize, func(text []byte) (err error) {
			f.Settings, err = Parse(text)
			return err
		})
	}
	changed := map[string]bool{}
	for _, entry := range repo.Head.Files() {
		if spelling.MatchString(entry.Path) && entry.Object != source.ObjectOf(repo.Base, entry.Path) {
			changed[entry.Path] = true
			f.warn("The head's %s is not the base's, and was not obeyed. To try it, review it and pass it to --config.", entry.Path)
		}
	}
	if len(repo.HostFolders) > 0 {
		f.compareWorkTree(repo.HostFolders[0], changed)
	}
	return f, err
}

// find returns the name of the base's file, if it has one, and warns of the near misses in some folders.
func (f *File) find(base *source.Commit, folders []string) (string, error) {
	if base == nil {
		return "", nil
	}
	var names []string
	for _, entry := range base.Files() {
		switch {
		case !nearMiss.MatchString(path.Base(entry.Path)) || !slices.Contains(folders, path.Dir(entry.Path)):
		case !spelling.MatchString(entry.Path):
			f.warn("%s was not obeyed: settings are read only from %s, at the top of the repository.", entry.Path, FileName)
		case entry.Path != FileName && base.Has(FileName):
			f.warn("%s was not obeyed, because there is a %s too.", entry.Path, FileName)
		default:
			names = append(names, entry.Path)
		}
	}
	if len(names) > 1 {
		return "", &source.InputError{Message: fmt.Sprintf("the base has %s; keep one of them", strings.Join(names, " and "))}
	}
	return strings.Join(names, ""), nil
}

// compareWorkTree warns of a file on disk that says something else than the base's, unless it is known already.
func (f *File) compareWorkTree(dir string, known map[string]bool) {
	entries, _ := os.ReadDir(dir) // A bare repository has no such file.
	for _, entry := range entries {
		name := entry.Name()
		if !spelling.MatchString(name) || !entry.Type().IsRegular() || known[name] {
			continue
		}
		if onDisk, err := parseFile(filepath.Join(dir, name)); err != nil || !reflect.DeepEqual(onDisk, f.Settings) {
			f.warn("The %s in your work tree is not the base's, and was not obeyed. Commit it to the base, or pass it to --config.", name)
		}
	}
}

func parseFile(name string) (Settings, error) {
	file, err := os.Open(name)
	if err != nil {
		return Settings{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return Settings{}, err
	}
	return Parse(text)
}

func (f *File) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// Untrusted returns the settings without the keys that only a trusted repository may
// choose, and names those that it had. Its jobs are left as they are.
func (s Settings) Untrusted() (_ Settings, withheld []string) {
	defaults := reflect.ValueOf(Defaults())
	for _, key := range Keys {
		field := reflect.ValueOf(&s).Elem().FieldByIndex(key.index)
		if key.NeedsTrust && !field.IsZero() && !reflect.DeepEqual(field.Interface(), defaults.FieldByIndex(key.index).Interface()) {
			field.SetZero()
			withheld = append(withheld, key.Name)
		}
	}
	return s, withheld
}
