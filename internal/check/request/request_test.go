package request

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/check/settings"
)

func decode(text []byte) (r Request, err error) {
	if err := json.Unmarshal(text, &r); err != nil {
		return r, err
	}
	return r.Normalized()
}

func TestEveryOptionReachesTheService(t *testing.T) {
	for _, option := range Options {
		tried := 0
		for _, value := range []string{"", "100", "1.5G", "1m30.5s", "no", "yes", "A=b=c", "cdn.test", "Decoy,advisory", "acme/*", "go", "Decoy: ~/.ssh/*"} {
			var want Request
			if option.Set(&want, value) != nil {
				continue
			}
			tried++
			text, _ := json.Marshal(want)
			got, err := decode(text)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s %q: %v (-want +got):\n%s", option.Name, value, err, diff)
			}
		}
		if tried == 0 || option.Doc == "" {
			t.Errorf("%s has no help, or no value here suits it", option.Name)
		}
	}
}

// The queue stores a request as its caller spelled it.
func TestAStoredRequestLoads(t *testing.T) {
	got, err := decode([]byte(`{"target":"o/r#1","pr":1,"head":"abcd","base":"main","merge":true,"job":["a"],"config":"cpus: 1",
		"plan":true,"no_artifacts":true,"no_audit":true,"no_cache":true,"no_decoys":true,"fail_on":["New_Network"],"engine":"gvisor",
		"install":"","build":"make ","test":"make test","workdir":"./a/","allow":["a.test"],"allow_build":["@npm"],"trust_packages":["a"],
		"private_packages":["b"],"public_packages":["c"],"image":"node:22","artifacts":["./out"],"omit":["docs"],"history":false,"compare":true,
		"cpus":2,"memory":"512 MB","disk":"1.5G","processes":100,"output":"8M","timeout":"2 minutes","unattended":true}`))
	want := Request{
		Target: "o/r#1", PR: 1, Head: "abcd", Base: "main", Merge: true, Job: []string{"a"}, Config: new("cpus: 1"),
		Plan: true, NoArtifacts: true, NoAudit: true, NoCache: true, NoDecoys: true, Engine: "gvisor",
		Settings: settings.Settings{
			FailOn: []string{"new-network"}, Install: new(""), Build: new("make"), Test: new("make test"), Workdir: "a",
			Allow: []string{"a.test"}, AllowBuild: []string{"@npm"}, TrustPackages: []string{"a"}, PrivatePackages: []string{"b"},
			PublicPackages: []string{"c"}, Image: "node:22", Artifacts: []string{"out"}, Omit: []string{"docs"}, History: new(false), Compare: new(true),
			CPUs: 2, MemoryMiB: 512, DiskMiB: 1536, Processes: 100, OutputMiB: 8, Timeout: settings.Duration(2 * time.Minute),
		},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestJSONIsHeldToTheFlagsRules(t *testing.T) {
	for name, value := range map[string]string{
		"pr": "-1", "head": `" "`, "base": `"a\nb"`, "job": `[""]`, "trust": `["*.test/a"]`, "memory": `"32M"`,
		"workdir": `"../x"`, "env": `{"A=B":"c"}`, "fail_on": `["typos"]`,
	} {
		if _, err := decode([]byte(`{"` + name + `":` + value + `}`)); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s %s: got %v", name, value, err)
		}
	}
}
