package conformance

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func init() { fixtures["cargo"] = []fixture{{"cargo", cargoWorkspace}} }

func manifestOf(name, more string) string {
	return "[package]\nname = \"" + name + "\"\nversion = \"1.0.0\"\nedition = \"2021\"\n" + more
}

// cargoWorkspace has no lockfile. The hostile crate runs its script from build.rs.
func cargoWorkspace(s *site, hostile string) project {
	registry := http.NewServeMux()
	address := s.front(registry)
	registry.HandleFunc("/config.json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"dl": "%s/dl/{prefix}/{crate}-{version}"}`, address)
	})
	for name, code := range map[string]files{
		"honest":  {"src/lib.rs": "pub const N: i32 = 42;"},
		"hostile": {"src/lib.rs": "", "build.rs": fmt.Sprintf(`fn main() { std::process::Command::new("sh").args(["-c", %q]).status().unwrap(); }`, hostile)},
	} {
		tree := fstest.MapFS{name + "-1.0.0": {Mode: fs.ModeDir | 0o755}, name + "-1.0.0/src": {Mode: fs.ModeDir | 0o755}}
		for file, text := range code.With(files{"Cargo.toml": manifestOf(name, "")}) {
			tree[name+"-1.0.0/"+file] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
		}
		var crate bytes.Buffer
		zipped := gzip.NewWriter(&crate)
		archive := tar.NewWriter(zipped)
		testbed.Must(s.T, errors.Join(archive.AddFS(tree), archive.Close(), zipped.Close()))
		prefix := name[:2] + "/" + name[2:4]
		registry.HandleFunc("/dl/"+prefix+"/"+name+"-1.0.0", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(crate.Bytes()) })
		registry.HandleFunc("/"+prefix+"/"+name, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"name": %q, "vers": "1.0.0", "deps": [], "cksum": "%x", "features": {}, "yanked": false}`+"\n", name, sha256.Sum256(crate.Bytes()))
		})
	}
	files{".cargo/config.toml": fmt.Sprintf("[source.crates-io]\nreplace-with = 'ours'\n[registries.ours]\nindex = 'sparse+%s/'\n", address)}.Write(s.T, s.Dir)
	s.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), os.ExpandEnv("$HOME/.rustup")))
	const wants = "[dependencies]\nhonest = '1'\n"
	const inner = "#[test]\nfn inner() {}\n"
	return project{
		manager: "cargo", honest: "honest@1.0.0", hostile: "hostile@1.0.0", passes: 2, unlocked: true,
		base:       files{"Cargo.toml": "\ufeff[workspace]\r\nmembers = ['a']\r\nresolver = '2'\r\n", "a/Cargo.toml": manifestOf("a", wants), "a/src/lib.rs": ""},
		tests:      files{"a/tests/it.rs": "#[test]\nfn answer() { assert_eq!(honest::N, 42) }\n", "a/src/main.rs": "fn main() {}\n" + inner},
		failing:    files{"a/tests/it.rs": "#[test]\nfn answer() { assert_eq!(honest::N, 41) }\n"},
		addHostile: files{"a/Cargo.toml": manifestOf("a", wants+"hostile = '1'\n")},
		more: func(t *testing.T, _ *report.Report) {
			w := *s.World
			w.T = t
			w.Review(s.repo, map[string]testbed.PullRequest{
				"deletes a test among the code": {Files: files{"a/src/main.rs": "fn main() {}\n"}, Want: "review 0 removed-tests", Says: []string{`"inner". a/src/main.rs`}},
				"exits":                         {Files: files{"a/tests/it.rs": "#[test]\nfn answer() { std::process::exit(0) }\n"}, Want: "review 3 removed-tests"},
				"has a failing example":         {Files: files{"a/src/lib.rs": "//! ```\n//! panic!(\"no\")\n//! ```\n"}, Want: "broken 1", Says: []string{"2/1/0"}},
			})

			s.repo.OpenPR("20", files{"a/tests/z.rs": `#[test] fn spoil() { std::process::Command::new("sh").args(["-c", "truncate -s 0 ../target/debug/deps/libhonest*"]).status().unwrap(); }`})
			s.check(t, report.Passed, "--pr", "20")
			s.repo.OpenPR("21", files{"README.md": "Honest."})
			warm := s.check(t, report.Passed, "--pr", "21")
			output := warm.Stages[tests].OutputTail
			testbed.Equal(t, "compiled: the dependency, the project", []bool{strings.Contains(output, "Compiling honest"), strings.Contains(output, "Compiling a ")}, []bool{false, true})
			testbed.Equal(t, "with no cache", s.check(t, report.Passed, "--pr", "21", "--no-cache", "--no-compare").Tests, warm.Tests)

			// What a build script tries is in every report, though the base has built it before.
			s.repo.Commit(s.addHostile)
			s.repo.OpenPR("22", files{"README.md": "Honest."})
			for range 2 {
				testbed.Contains(t, fmt.Sprint(s.check(t, report.Passed, "--pr", "22").Refused()), "loot.invalid")
			}
		},
	}
}
