package sandboxes

import (
	"testing"

	"cordon/internal/api"
)

func TestTransitions(t *testing.T) {
	for _, c := range []struct {
		name  string
		steps []state
		want  state
		shown api.Status
	}{
		{"one that never started cannot end", []state{ended, removed, saving}, starting, ""},
		{"a snapshot gives the sandbox back", []state{running, saving, running}, running, api.Running},
		{"only a saved sandbox is paused", []state{running, paused}, running, api.Running},
		{"a pause is final", []state{running, saving, paused, running, ended, removed}, paused, api.Paused},
		{"a death after the saving loses nothing", []state{running, saving, ended, paused}, paused, api.Paused},
		{"a deletion wins over a pause", []state{running, saving, ended, removed, paused}, removed, api.Deleted},
		{"the end of a saving brings nothing back", []state{running, saving, ended, running}, ended, api.Deleted},
	} {
		var b box
		for _, next := range c.steps {
			if legal := b.become(next); legal != (b.state == next) {
				t.Errorf("%s: legal is %t in state %d after a step to %d", c.name, legal, b.state, next)
			}
		}
		if b.state != c.want || b.info.Status != c.shown {
			t.Errorf("%s: state %d, shown as %q", c.name, b.state, b.info.Status)
		}
	}
}
