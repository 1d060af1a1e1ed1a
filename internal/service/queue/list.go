package queue

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"cordon/internal/api"
)

// List returns up to limit checks, newest first. An empty cursor means the first page.
func (r records) List(filter api.CheckFilter, cursor string, limit int) (_ api.CheckPage, err error) {
	page := listing{CheckPage: api.CheckPage{Items: []api.CheckSummary{}}}
	before := int64(math.MaxInt64)
	if cursor != "" {
		before, err = strconv.ParseInt(cursor, 10, 64)
		if err != nil {
			return page.CheckPage, badField("cursor", "give the next of an earlier page")
		}
	}
	for err == nil && before > 0 && page.Next == "" {
		var from int64
		// No index serves these, so they are read a stretch at a time, and other queries get the connection in between.
		if filter != (api.CheckFilter{Status: filter.Status}) {
			err = r.db.QueryRow(`SELECT coalesce(max(seq) - ?, 0) FROM checks WHERE seq < ?`, stretch, before).Scan(&from)
		}
		if err == nil {
			err = r.extend(&page, filter, from, before, limit)
		}
		before = from
	}
	return page.CheckPage, err
}

const stretch = 1000

// listing is a page in the making. last is the seq of its last item.
type listing struct {
	api.CheckPage
	last int64
}

// extend adds the matching checks of a stretch to a page, and sets Next if one more matches than fits.
func (r records) extend(page *listing, filter api.CheckFilter, from, before int64, limit int) error {
	only := `status = ?2` // In this form, the index serves it.
	if filter.Status == "" {
		only = `?2 = ''`
	}
	rows, err := r.db.Query(`SELECT `+summaryColumns+`, seq FROM checks WHERE seq < ?1 AND seq >= ?6 AND `+only+`
		AND ?4 IN ('', verdict) AND ?7 IN ('', advice) AND (?3 = '' OR instr(findings, '"kind":' || json_quote(?3)))
		AND (?5 = '' OR error_code != '' AND (error_code = 'canceled') = (?5 = 'canceled')) ORDER BY seq DESC`,
		before, filter.Status, filter.Finding, filter.Verdict, filter.Ended, from, filter.Advice)
	if err != nil {
		return err
	}
	defer rows.Close()
	for matches := search(filter.Target); rows.Next(); {
		var seq int64
		s, err := scanSummary(rows, &seq)
		if err != nil {
			return err
		} else if !matches(s) {
			continue
		}
		if len(page.Items) == limit {
			page.Next = strconv.FormatInt(page.last, 10)
			break
		}
		page.Items, page.last = append(page.Items, s), seq
	}
	return rows.Err()
}

// search is done here, since SQLite knows the letter case of ASCII alone.
func search(text string) func(api.CheckSummary) bool {
	fold := func(s string) string { return norm.NFC.String(cases.Fold().String(s)) }
	text = fold(text)
	at := strings.LastIndex(text, "#")
	name, number := text[:max(at, 0)], text[at+1:]
	pr, _ := strconv.Atoi(number)
	return func(s api.CheckSummary) bool {
		if at >= 0 && pr > 0 && s.PR > 0 {
			return s.PR == pr && strings.Contains(fold(s.Target), strings.TrimSpace(name))
		}
		return text == "" || strings.Contains(fold(s.Target), text)
	}
}
