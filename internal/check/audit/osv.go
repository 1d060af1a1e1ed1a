package audit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

// queriesPerBatch is OSV's limit.
const queriesPerBatch = 1000

// maxStalls bounds the answers in a row that get no query further. OSV gives a query its
// own token back when the batch runs out of time or room before that one's turn.
const maxStalls = 3

// reference names a record. Modified is empty if only deps.dev listed it.
type reference struct {
	ID       string `json:"id"`
	Modified string `json:"modified"`
}

func (r reference) String() string { return r.ID + " " + r.Modified }

// queries asks OSV which records affect each version.
type queries struct {
	service
	// whole holds the lists that were read to their last page.
	whole *cache[[]reference]
	pages atomic.Int32

	mu sync.Mutex
	// found holds the unfinished lists too, since an advisory is news either way.
	found map[key][]reference
}

func (q *queries) ask(ctx context.Context, keys []key) error {
	for _, k := range keys {
		q.found[k], _ = q.whole.get(k.String())
	}
	return each(slices.Collect(slices.Chunk(q.whole.lacking(keys), queriesPerBatch)), func(batch []key) error { return q.askBatch(ctx, batch) })
}

type osvPackage struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

func (k key) ecosystem() *ecosystem.Ecosystem { return catalog.Named(k.System) }

func (k key) inOSV() osvPackage { return osvPackage{k.ecosystem().OSV, k.Name} }

type query struct {
	Package   osvPackage `json:"package"`
	Version   string     `json:"version"`
	PageToken string     `json:"page_token,omitempty"`
	key       key
}

func (q *queries) askBatch(ctx context.Context, keys []key) error {
	var open []query
	for _, k := range keys {
		open = append(open, query{Package: k.inOSV(), Version: k.Version, key: k})
	}
	stalled := 0
	for range maxPages {
		var answer struct {
			Results []*struct {
				Vulns         []reference
				NextPageToken string `json:"next_page_token"`
				Error         any
			}
		}
		q.pages.Add(1)
		if err := q.call(ctx, "/v1/querybatch", map[string]any{"queries": open}, &answer); err != nil {
			return err
		} else if len(answer.Results) != len(open) {
			return q.malformed()
		}
		var next []query
		stalled++
		for i, result := range answer.Results {
			asked := open[i]
			if result == nil || result.Error != nil || slices.ContainsFunc(result.Vulns, func(r reference) bool { return r.ID == "" }) {
				return q.malformed()
			}
			if result.NextPageToken == "" || result.NextPageToken != asked.PageToken {
				stalled = 0
			}
			if found := q.add(asked.key, result.Vulns); result.NextPageToken == "" {
				q.whole.put(asked.key.String(), found)
			} else {
				asked.PageToken = result.NextPageToken
				next = append(next, asked)
			}
		}
		open = next
		if len(open) == 0 {
			return nil
		} else if stalled == maxStalls {
			break
		}
	}
	return q.malformed()
}

func (q *queries) add(k key, more []reference) []reference {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.found[k] = append(q.found[k], more...)
	return q.found[k]
}
