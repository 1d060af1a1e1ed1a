package audit

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// versionsPerBatch is far below the 5,000 allowed. Each page is asked for with the
// whole batch, so the bytes sent grow with the square of a batch's size.
const versionsPerBatch = 500

// versions asks deps.dev. A key that ends up neither known nor unknown got no answer.
type versions struct {
	service
	known *cache[VersionInfo]
	// unknown is not kept, because a new version is soon known.
	unknown sync.Map
	pages   atomic.Int32
}

func (v *versions) ask(ctx context.Context, keys []key) error {
	err := each(slices.Collect(slices.Chunk(v.known.lacking(keys), versionsPerBatch)), func(batch []key) error { return v.askBatch(ctx, batch) })
	// The batch route is in an API that may change or go.
	if !hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented) {
		return err
	}
	err = each(v.known.lacking(keys), func(k key) error {
		info, err := getVersion(ctx, v.service, k)
		if hasStatus(err, http.StatusNotFound) {
			v.unknown.Store(k, true)
			return nil
		} else if err == nil {
			v.known.put(k.String(), info)
		}
		return err
	})
	if err == nil && len(v.known.lacking(keys)) == len(keys) {
		v.unknown.Clear() // A server that is not deps.dev at all would say the same.
		return errors.New("deps.dev answered 404 Not Found to every request")
	}
	return err
}

func (v *versions) askBatch(ctx context.Context, keys []key) error {
	type request struct {
		VersionKey key `json:"versionKey"`
	}
	var question struct {
		Requests  []request `json:"requests"`
		PageToken string    `json:"pageToken,omitempty"`
	}
	open := map[key]bool{}
	for _, k := range keys {
		open[k], k.System = true, strings.ToUpper(k.System)
		question.Requests = append(question.Requests, request{k})
	}
	for range maxPages {
		var answer struct {
			Responses []struct {
				Request request
				Version *versionAnswer
			}
			NextPageToken string
		}
		v.pages.Add(1)
		if err := v.call(ctx, "/v3alpha/versionbatch", question, &answer); err != nil {
			return err
		}
		for _, response := range answer.Responses {
			k := response.Request.VersionKey
			k.System = strings.ToLower(k.System)
			if !open[k] {
				continue
			}
			if response.Version == nil {
				v.unknown.Store(k, true)
			} else if info, ok := response.Version.info(); ok {
				v.known.put(k.String(), info)
			} else {
				continue
			}
			delete(open, k)
		}
		if answer.NextPageToken == "" || answer.NextPageToken == question.PageToken {
			break
		}
		question.PageToken = answer.NextPageToken
	}
	if len(open) > 0 {
		return v.malformed()
	}
	return nil
}
