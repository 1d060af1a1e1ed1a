package jailer

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

func TestRemedy(t *testing.T) {
	const apparmor, denied = "kernel.apparmor_restrict_unprivileged_userns=1", "mount /: permission denied"
	for _, c := range []struct{ setting, failure, want string }{
		{apparmor, denied, `profile cordon-local "/opt/cordon" flags=(unconfined) { userns, }`},
		{apparmor, "write /disk: input/output error", ""},
		{"kernel.unprivileged_userns_clone=0", "operation not permitted", "-w kernel.unprivileged_userns_clone=1"},
		{"user.max_user_namespaces=0", "no space left on device", "-w user.max_user_namespaces=15000"},
		{"", "making the network link: operation not supported", "modprobe veth"},
		{"", denied, "a container"},
	} {
		name, value, _ := strings.Cut(c.setting, "=")
		got := remedy(errors.New(c.failure), "/opt/cordon", func(asked string) string { return map[string]string{name: value}[asked] })
		if !strings.Contains(got, c.want) || (c.want == "") != (got == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestProfileKeepsAnOddPathLiteral(t *testing.T) {
	printing, _, _ := strings.Cut(profileCommand("/it's $HOME/*/cordon"), " | sudo")
	output, err := exec.Command("sh", "-c", printing).Output()
	testbed.Must(t, err)
	testbed.Contains(t, string(output), `"/it's $HOME/\*/cordon"`)
}
