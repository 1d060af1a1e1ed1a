package audit

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
)

// A record costs a request. An advisory past these limits is still reported, by its identifier.
const (
	// maxRecords bounds the records that one audit fetches.
	maxRecords = 32
	// maxRequests is where it stops fetching those of packages that the base has too.
	maxRequests = 60
)

// askOnline asks both services at once. The pull request brings in the first few keys.
func askOnline(ctx context.Context, o Options, keys []key, introduced int) (answers map[key]*answer, sources []string) {
	v := &versions{service: o.depsDev(), known: openCache[VersionInfo](o.CacheDir, o.depsDev(), "versions", answerLife)}
	q := &queries{service: o.osv(), whole: openCache[[]reference](o.CacheDir, o.osv(), "queries", answerLife), found: map[key][]reference{}}
	var versionsErr, queriesErr error
	var both sync.WaitGroup
	both.Go(func() { versionsErr = v.ask(ctx, keys); v.known.save() })
	both.Go(func() { queriesErr = q.ask(ctx, keys); q.whole.save() })
	both.Wait()

	answers = map[key]*answer{}
	answered := map[string]bool{}
	var listed [2][]reference // Those of what is introduced, and the others.
	for i, k := range keys {
		a := new(answer)
		info, known := v.known.get(k.String())
		_, a.unknown = v.unknown.Load(k)
		_, whole := q.whole.get(k.String())
		if known || a.unknown {
			answered[v.name] = true
		} else {
			a.failures = append(a.failures, versionsErr)
		}
		if whole {
			answered[q.name] = true
		} else {
			a.failures = append(a.failures, queriesErr)
		}
		for _, id := range info.Advisories {
			q.found[k] = append(slices.Clip(q.found[k]), reference{ID: id})
		}
		group := &listed[map[bool]int{false: 1}[i < introduced]]
		a.info, answers[k], *group = info, a, append(*group, q.found[k]...)
	}
	records := fetchRecords(ctx, o, listed, maxRequests-int(v.pages.Load()+q.pages.Load()), answered[q.name])
	for k, a := range answers {
		for _, ref := range q.found[k] {
			a.records = append(a.records, records[ref.ID])
		}
	}
	return answers, slices.DeleteFunc([]string{v.name, q.name}, func(name string) bool { return !answered[name] })
}

// fetchRecords returns a record for every reference, if only one with nothing but its identifier.
func fetchRecords(ctx context.Context, o Options, listed [2][]reference, spare int, fromOSV bool) map[string]*record {
	dated := openCache[record](o.CacheDir, o.osv(), "records", recordLife)
	undated := openCache[record](o.CacheDir, o.depsDev(), "advisories", answerLife)
	defer dated.save()
	defer undated.save()
	records := map[string]*record{}
	var wanted []reference
	for i, ref := range slices.Concat(listed[0], listed[1]) {
		if records[ref.ID] != nil {
			continue
		}
		kept, ok := dated.get(ref.String())
		if !ok && ref.Modified == "" {
			kept, ok = undated.get(ref.ID)
		}
		if !ok && len(wanted) < maxRecords && (i < len(listed[0]) || len(wanted) < spare) && isSegment(ref.ID) {
			wanted = append(wanted, ref)
		}
		kept.ID, kept.idOnly, records[ref.ID] = ref.ID, !ok, &kept
	}
	// A failure here costs detail only: the advisory stands.
	_ = each(wanted, func(ref reference) (err error) {
		var r record
		if fromOSV {
			err = o.osv().call(ctx, "/v1/vulns/"+url.PathEscape(ref.ID), nil, &r)
			if err != nil || r.ID == "" {
				r = record{}
			} else if ref.Modified != "" {
				dated.put(ref.String(), r)
			}
		}
		if r.ID == "" {
			r, err = getAdvisory(ctx, o.depsDev(), ref.ID)
		}
		if err == nil {
			r.ID = ref.ID
			if ref.Modified == "" {
				undated.put(ref.ID, r)
			}
			*records[ref.ID] = r
		} else if hasStatus(err, http.StatusNotFound) {
			return nil
		}
		return err
	})
	return records
}

// getAdvisory gives deps.dev's account, which has no fixed version.
func getAdvisory(ctx context.Context, s service, id string) (record, error) {
	var answer struct {
		AdvisoryKey any
		Title       string
		Aliases     []string
		CVSS3Score  float64
	}
	err := s.call(ctx, "/v3/advisories/"+url.PathEscape(id), nil, &answer)
	if err == nil && answer.AdvisoryKey == nil && answer.Title == "" {
		err = s.malformed()
	}
	r := record{Summary: answer.Title, Aliases: answer.Aliases}
	r.Specific.Severity = rating(answer.CVSS3Score)
	return r, err
}
