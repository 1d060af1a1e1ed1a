package e2b

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"cordon/internal/api"
)

func (s *Server) list(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	wanted, err := filterOf(query)
	if err != nil {
		return err
	}
	all, err := s.Sandboxes.List(r.Context(), "", nil)
	if err != nil {
		return err
	}
	var found []detail
	for _, info := range all.Items {
		if d := s.describe(info); wanted(d) {
			found = append(found, d)
		}
	}
	return page(w, r, found, func(d detail) string { return place(d.StartedAt, d.SandboxID) })
}

func filterOf(query url.Values) (func(detail) bool, error) {
	states := strings.FieldsFunc(strings.Join(query["state"], ","), func(c rune) bool { return c == ',' })
	if slices.ContainsFunc(states, func(state string) bool { return state != string(api.Running) && state != string(api.Paused) }) {
		return nil, api.Errorf(api.Invalid, "state: expected running, paused or both")
	}
	after, err := time.Parse(time.RFC3339, cmp.Or(query.Get("startedAfter"), time.Time{}.Format(time.RFC3339)))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "startedAfter: expected a time as in RFC 3339")
	}
	// The SDK escapes each key and value, then the pairs as a query, and then that as a parameter.
	pairs, err := url.ParseQuery(query.Get("metadata"))
	metadata := map[string]string{}
	for key := range pairs {
		name, badName := url.PathUnescape(key)
		value, badValue := url.PathUnescape(pairs.Get(key))
		metadata[name], err = value, cmp.Or(err, badName, badValue)
	}
	if err != nil {
		return nil, api.Errorf(api.Invalid, "metadata: expected KEY=VALUE pairs, escaped and joined with &")
	}
	template := snapshotName(query.Get("template"))
	return func(d detail) bool {
		for key, value := range metadata {
			if have, has := d.Metadata[key]; !has || have != value {
				return false
			}
		}
		return (len(states) == 0 || slices.Contains(states, string(d.State))) && !d.StartedAt.Before(after) && (template == "" || template == d.TemplateID)
	}, nil
}

const placeTime = "20060102150405.000000000"

// place sorts by time.
func place(at time.Time, id string) string { return at.UTC().Format(placeTime) + " " + id }

// page answers with a part of items, newest first unless the query says otherwise. Its token
// is the place of the last item, so what comes and goes meanwhile moves no other between pages.
func page[T any](w http.ResponseWriter, r *http.Request, items []T, placeOf func(T) string) error {
	query := r.URL.Query()
	limit, err := number(r, "limit", 100, 1, 100)
	if err != nil {
		return err
	}
	direction, known := map[string]int{"": -1, "desc": -1, "asc": 1}[query.Get("order")]
	if !known {
		return api.Errorf(api.Invalid, "order: expected asc or desc")
	}
	if token := query.Get("nextToken"); token != "" {
		last, err := base64.RawURLEncoding.DecodeString(token)
		at, _, _ := strings.Cut(string(last), " ")
		if _, badTime := time.Parse(placeTime, at); err != nil || badTime != nil {
			return api.Errorf(api.Invalid, "nextToken: it is not from an earlier page")
		}
		items = slices.DeleteFunc(items, func(item T) bool { return direction*cmp.Compare(placeOf(item), string(last)) <= 0 })
	}
	slices.SortFunc(items, func(a, b T) int { return direction * cmp.Compare(placeOf(a), placeOf(b)) })
	if len(items) > int(limit) {
		items = items[:limit]
		w.Header().Set("X-Next-Token", base64.RawURLEncoding.EncodeToString([]byte(placeOf(items[limit-1]))))
	}
	return reply(w, http.StatusOK, append([]T{}, items...))
}
