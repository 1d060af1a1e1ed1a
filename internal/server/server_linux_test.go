package server

import (
	"strings"
	"testing"

	"cordon/internal/check/request"
	"cordon/internal/forge"
	"cordon/internal/service/webhook"
)

func TestBeyondLoopbackNeedsTLSOrItsRefusalInWords(t *testing.T) {
	for listen, local := range map[string]bool{
		"127.0.0.1:7423": true, "[::1]:7423": true, ":7423": false, "0.0.0.0:7423": false, "[::]:7423": false, "192.0.2.1:7423": false, "": false,
	} {
		if _, err := (&Service{Listen: listen}).listenAddress(); (err == nil) != local || err != nil && !strings.Contains(err.Error(), "--no-tls") {
			t.Errorf("%q: got %v", listen, err)
		}
		for _, s := range []*Service{{Listen: listen, NoTLS: true}, {Listen: listen, CertFile: "cert.pem"}} {
			if _, err := s.listenAddress(); err != nil {
				t.Errorf("%q: %v", listen, err)
			}
		}
	}
}

func TestRepositoriesListedForWebhooksAreTrusted(t *testing.T) {
	var h Hooks
	h.Publish.Forge = forge.Settings{GitLabServer: "https://git.test/lab"}
	h.Sites = []webhook.Site{{Kind: forge.GitHub, Repositories: []string{"acme/app"}}, {Kind: forge.GitLab, Repositories: []string{"group/*"}}}
	r := request.Request{}.On(request.Request{Trust: h.listed()}, h.Publish.Forge)
	for target, want := range map[string]bool{
		"https://github.com/ACME/app/pull/1":                  true,
		"https://github.com/acme/other/pull/1":                false,
		"https://git.test/lab/Group/sub/a/-/merge_requests/1": true,
		"https://git.test/lab/group2/a/-/merge_requests/1":    false,
		"https://gitlab.com/group/a/-/merge_requests/1":       false,
	} {
		if r.Trusts(target) != want {
			t.Errorf("%s: want %v", target, want)
		}
	}
}
