package fleet

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"cordon/internal/api/client"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// service answers in memory, with a status and a body. Status 0 is no answer.
type service func(*http.Request) (int, string)

func (s service) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := s(r)
	if status == 0 || r.Context().Err() != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func workerOf(t *testing.T, s service) *Worker {
	c, err := client.New("http://127.0.0.1:1", "key")
	testbed.Must(t, err)
	return &Worker{Service: c.Through(s), Log: slog.New(slog.DiscardHandler)}
}

// The clock here is synctest's.
func TestAWorkerThatIsCutOffLetsGo(t *testing.T) {
	for name, c := range map[string]struct {
		outage, takenAway time.Duration
		want              error
	}{
		"a restart is waited out":         {10 * time.Second, time.Hour, nil},
		"a long outage is not":            {time.Minute, time.Hour, errAgain},
		"nor once Temporal takes it away": {10 * time.Second, 5 * time.Second, errAgain},
	} {
		synctest.Test(t, func(t *testing.T) {
			back := time.Now().Add(c.outage)
			w := workerOf(t, func(*http.Request) (int, string) {
				if time.Now().Before(back) {
					return 0, ""
				}
				return http.StatusConflict, `{"error": {"code": "conflict", "message": "it is done"}}`
			})
			ctx, cancel := context.WithTimeout(t.Context(), c.takenAway)
			defer cancel()
			if err := w.attempt(ctx, t.Context(), "chk_a"); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		for outage, waited := range map[time.Duration]bool{patience / 2: true, 2 * patience: false} {
			back := time.Now().Add(outage)
			err := workerOf(t, nil).retry(t.Context(), func() error {
				if time.Now().Before(back) {
					return io.ErrUnexpectedEOF
				}
				return nil
			})
			if (err == nil) != waited {
				t.Errorf("after an outage of %v: %v", outage, err)
			}
		}
	})
}

func TestARefusedArtifactDoesNotCostTheResult(t *testing.T) {
	w := workerOf(t, func(r *http.Request) (int, string) {
		if r.URL.Query().Get("path") == "long" {
			return http.StatusBadRequest, `{"error": {"code": "invalid", "message": "too long"}}`
		}
		return http.StatusOK, "{}"
	})
	r := &report.Report{Artifacts: []string{"long", "short"}}
	testbed.Must(t, w.sendArtifacts(t.Context(), w.Service.Attempt("chk_a"), fstest.MapFS{"long": {}, "short": {}}, r))
	if got, want := slices.Concat(r.Artifacts, r.Warnings), []string{"short", "The service refused 1 of the artifacts: too long."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
