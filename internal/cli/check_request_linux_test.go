package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/check/settings"
	"cordon/internal/service/queue"
	"cordon/internal/testbed"
)

// A key that the request lacked would be dropped without a word.
func TestEverySettingReachesTheService(t *testing.T) {
	for _, key := range settings.Keys {
		tried := 0
		for _, value := range []string{"", "100", "1.5G", "1m30.5s", "no", "A=b=c", "cdn.test"} {
			var want settings.Settings
			if key.Set(&want, value) != nil {
				continue
			}
			tried++
			got, err := queue.Settings(settingFields(want))
			testbed.Must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s %q (-want +got):\n%s", key.Name, value, diff)
			}
		}
		if tried == 0 {
			t.Errorf("no value here suits %s", key.Name)
		}
	}
}
