package webhook

import (
	"os"
	"testing"
	"time"

	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

func catchesUp(r *rig) {
	now := time.Now()
	r.push(1, pullAt{Head: headA, Updated: now})
	r.finish(0, report.Passed, "known")

	r.hooks.Load().Close()
	r.SetPull(2, pullAt{Head: headB, Updated: now.Add(-3 * time.Hour)})
	r.SetPull(3, pullAt{Head: headB, Updated: now, Project: "unlisted/one"})
	r.SetPull(4, pullAt{Head: headB, Updated: now, Closed: true})
	r.SetPull(5, pullAt{Head: headB, Updated: now})
	r.SetDown(true)
	calls := r.Calls("GET ")
	r.restart()
	r.until("it has met the outage", func() bool { return r.Calls("GET ") > calls+3 })
	r.SetDown(false)
	r.equal("the head that was missed", r.check(1).request.Head, headB)
	r.rest()
	r.equal("requests, and their events", []int{r.number(`SELECT sum(number) FROM hook_pulls`), r.number(`SELECT sum(events) FROM hook_pulls`)}, []int{1 + 5, 2})
}

func TestWhatWasMissedIsCaughtUpWith(t *testing.T) {
	onBoth(t, catchesUp)
	catchesUp(newRig(t, forge.GitHub, func(r *rig) {
		key, err := os.ReadFile(r.fakeForge.(*testbed.GitHub).AppKeyFile(t))
		testbed.Must(t, err)
		r.config.Publish.Forge.GitHubToken = ""
		r.config.App, err = r.config.Publish.Forge.App(testbed.GitHubAppID, key)
		testbed.Must(t, err)
	}))
}
