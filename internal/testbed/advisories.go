package testbed

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"
)

// The routes of deps.dev and of OSV, as prefixes for Fail and Requests.
const (
	DepsDev         = "/v3"
	DepsDevBatch    = "/v3alpha/versionbatch"
	DepsDevVersion  = "/v3/systems/"
	DepsDevAdvisory = "/v3/advisories/"
	OSV             = "/v1"
	OSVBatch        = "/v1/querybatch"
	OSVRecord       = "/v1/vulns/"
	OSVExport       = "/export"
)

// Advisories is deps.dev and OSV at one loopback address. Until told otherwise it
// knows every version of every package, as clean and under the MIT licence.
// Packages are written "name@version", whatever their ecosystem.
type Advisories struct {
	*httptest.Server

	mu       sync.Mutex
	pageSize int
	packages map[string]facts
	records  map[string]Object
	faults   []*fault
	requests []string
	heard    strings.Builder
}

type facts struct {
	unknown, deprecated bool
	licenses            []string
	advisories          []Advisory
}

// Advisory is a record of OSV's. An ID that starts with MAL- is malware.
type Advisory struct {
	ID, Summary string
	Aliases     []string
	// Severity is GitHub's word, such as HIGH, and CVSS a vector.
	Severity, CVSS string
	Fixed          string
	// Withdrawn leaves it out of OSV's queries, though deps.dev still lists it.
	Withdrawn bool
}

// Fault is an answer given in place of the right one.
type Fault struct {
	// Status is 200 if it is zero.
	Status           int
	Body, RetryAfter string
	// Hang gives no answer until the caller leaves.
	Hang bool
	// Times, if not zero, is how often it happens.
	Times int
}

type fault struct {
	Fault
	prefix string
	given  int
}

// NewAdvisories starts the two services.
func NewAdvisories(t testing.TB) *Advisories {
	a := &Advisories{pageSize: 100, packages: map[string]facts{}, records: map[string]Object{}}
	mux := http.NewServeMux()
	for route, answer := range map[string]func(*http.Request) (any, int){
		"POST " + DepsDevBatch: a.versionBatch, "GET " + DepsDevVersion + "{system}/packages/{name}/versions/{version}": a.getVersion,
		"GET " + DepsDevAdvisory + "{id}": a.getAdvisory, "POST " + OSVBatch: a.queryBatch, "GET " + OSVRecord + "{id}": a.getRecord,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			body, status := answer(r)
			a.mu.Unlock()
			if status != http.StatusOK {
				http.Error(w, http.StatusText(status), status)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	mux.HandleFunc("GET "+OSVExport+"/{ecosystem}/{file}", a.export)
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch f := a.receive(r); {
		case f == nil:
			mux.ServeHTTP(w, r)
		case f.Hang:
			<-r.Context().Done()
		default:
			w.Header().Set("Retry-After", f.RetryAfter)
			w.WriteHeader(cmp.Or(f.Status, http.StatusOK))
			_, _ = io.WriteString(w, f.Body)
		}
	}))
	t.Cleanup(a.Close)
	return a
}

// Advisories starts the two services, and sets cordon to use them.
func (w *World) Advisories() *Advisories {
	a := NewAdvisories(w.T)
	w.Setenv("CORDON_DEPSDEV_URL", a.URL)
	w.Setenv("CORDON_OSV_URL", a.URL)
	w.Setenv("CORDON_OSV_EXPORT_URL", a.URL+OSVExport)
	return a
}

// Audited is Run without --no-audit.
func (w *World) Audited(args ...string) Result {
	w.T.Helper()
	return w.Output(w.Command(w.Cordon, append([]string{"check"}, args...)...))
}

func (a *Advisories) change(pkg string, change func(*facts)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.packages[pkg]
	change(&f)
	a.packages[pkg] = f
}

// Add publishes an advisory on a package. Only OSV lists malware.
func (a *Advisories) Add(pkg string, advisory Advisory) {
	a.change(pkg, func(f *facts) {
		f.advisories = append(f.advisories, advisory)
		events := []Object{{"introduced": "0"}}
		if advisory.Fixed != "" {
			events = append(events, Object{"fixed": advisory.Fixed})
		}
		name := pkg[:strings.LastIndexByte(pkg, '@')]
		ecosystem := map[bool]string{true: "Go", false: "npm"}[strings.HasPrefix(pkg[len(name):], "@v")]
		affected, _ := a.records[advisory.ID]["affected"].([]Object)
		record := Object{
			"id": advisory.ID, "modified": time.Now().UTC().Format(exportTime), "summary": advisory.Summary, "aliases": advisory.Aliases,
			"database_specific": Object{"severity": advisory.Severity},
			"affected": append(affected, Object{
				"package": Object{"ecosystem": ecosystem, "name": name}, "ranges": []Object{{"type": "SEMVER", "events": events}},
			}),
		}
		if advisory.CVSS != "" {
			record["severity"] = []Object{{"type": "CVSS_V" + advisory.CVSS[5:6], "score": advisory.CVSS}}
		}
		if advisory.Withdrawn {
			record["withdrawn"] = modified
		}
		a.records[advisory.ID] = record
	})
}

// exportTime is of one length, so that times sort as text.
const exportTime = "2006-01-02T15:04:05.000000000Z"

const modified = "2024-01-02T03:04:05Z"

// License sets a package's licences.
func (a *Advisories) License(pkg string, licenses ...string) {
	a.change(pkg, func(f *facts) { f.licenses = append([]string{}, licenses...) })
}

// Deprecate marks a package as deprecated.
func (a *Advisories) Deprecate(pkg string) { a.change(pkg, func(f *facts) { f.deprecated = true }) }

// Forget makes a package unknown to deps.dev.
func (a *Advisories) Forget(pkg string) { a.change(pkg, func(f *facts) { f.unknown = true }) }

// PageSize sets how many versions, or how many records of one query, fit a page. It starts at 100.
func (a *Advisories) PageSize(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pageSize = n
}

// Fail spoils the routes that start with prefix.
func (a *Advisories) Fail(prefix string, f Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults = append(a.faults, &fault{Fault: f, prefix: prefix})
}

// Requests counts the requests to the routes that start with prefix.
func (a *Advisories) Requests(prefix string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(a.requests), func(path string) bool { return !strings.HasPrefix(path, prefix) }))
}

// Heard reports whether any request's path or body held the text.
func (a *Advisories) Heard(text string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Contains(a.heard.String(), text)
}

func (a *Advisories) receive(r *http.Request) *fault {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r.URL.Path)
	a.heard.WriteString(r.URL.Path + "\n" + string(body) + "\n")
	for _, f := range a.faults {
		if strings.HasPrefix(r.URL.Path, f.prefix) && (f.Times == 0 || f.given < f.Times) {
			f.given++
			return f
		}
	}
	return nil
}

// page returns the part of a list that a token names, and the next token.
func page[T any](list []T, token string, size int) ([]T, string) {
	from, _ := strconv.Atoi(token)
	from = min(from, len(list))
	if from+size < len(list) {
		return list[from : from+size], strconv.Itoa(from + size)
	}
	return list[from:], ""
}

// version is nil for one that is unknown.
func (a *Advisories) version(key map[string]string) Object {
	f := a.packages[key["name"]+"@"+key["version"]]
	if f.unknown {
		return nil
	} else if f.licenses == nil {
		f.licenses = []string{"MIT"}
	}
	keys := []Object{}
	for _, advisory := range f.advisories {
		if !strings.HasPrefix(advisory.ID, "MAL-") {
			keys = append(keys, Object{"id": advisory.ID})
		}
	}
	return Object{"versionKey": key, "licenses": f.licenses, "advisoryKeys": keys, "isDeprecated": f.deprecated}
}

func found(answer Object) (any, int) {
	if answer == nil {
		return nil, http.StatusNotFound
	}
	return answer, http.StatusOK
}

func (a *Advisories) getVersion(r *http.Request) (any, int) {
	return found(a.version(map[string]string{"system": strings.ToUpper(r.PathValue("system")), "name": r.PathValue("name"), "version": r.PathValue("version")}))
}

func (a *Advisories) versionBatch(r *http.Request) (any, int) {
	var batch struct {
		Requests  []map[string]map[string]string
		PageToken string
	}
	if json.NewDecoder(r.Body).Decode(&batch) != nil || len(batch.Requests) > 5000 {
		return nil, http.StatusBadRequest
	}
	requests, next := page(batch.Requests, batch.PageToken, a.pageSize)
	var responses []Object
	for _, request := range requests {
		key, response := request["versionKey"], Object{"request": request}
		if key["system"] != strings.ToUpper(key["system"]) {
			return nil, http.StatusBadRequest
		} else if version := a.version(key); version != nil {
			response["version"] = version
		}
		responses = append(responses, response)
	}
	return Object{"responses": responses, "nextPageToken": next}, http.StatusOK
}

func (a *Advisories) getAdvisory(r *http.Request) (any, int) {
	record := a.records[r.PathValue("id")]
	if record == nil {
		return nil, http.StatusNotFound
	}
	score := map[any]float64{"CRITICAL": 9.8, "HIGH": 7.5, "MODERATE": 5.3, "LOW": 3.1}[record["database_specific"].(Object)["severity"]]
	return Object{"advisoryKey": Object{"id": record["id"]}, "title": record["summary"], "aliases": record["aliases"], "cvss3Score": score}, http.StatusOK
}

func (a *Advisories) getRecord(r *http.Request) (any, int) {
	return found(a.records[r.PathValue("id")])
}

func (a *Advisories) queryBatch(r *http.Request) (any, int) {
	var batch struct {
		Queries []struct {
			Package struct{ Ecosystem, Name string }
			Version string
			Token   string `json:"page_token"`
		}
	}
	if json.NewDecoder(r.Body).Decode(&batch) != nil || len(batch.Queries) > 1000 {
		return nil, http.StatusBadRequest
	}
	var results []Object
	for _, q := range batch.Queries {
		if q.Package.Ecosystem == "Go" {
			q.Version = "v" + strings.TrimPrefix(q.Version, "v")
		} else if !slices.Contains([]string{"npm", "PyPI", "crates.io", "Maven"}, q.Package.Ecosystem) {
			return nil, http.StatusBadRequest
		}
		var vulns []Object
		for _, advisory := range a.packages[q.Package.Name+"@"+q.Version].advisories {
			if !advisory.Withdrawn {
				vulns = append(vulns, Object{"id": advisory.ID, "modified": modified})
			}
		}
		result := Object{}
		if vulns, next := page(vulns, q.Token, a.pageSize); next != "" {
			result = Object{"vulns": vulns, "next_page_token": next}
		} else if len(vulns) > 0 {
			result["vulns"] = vulns
		}
		results = append(results, result)
	}
	return Object{"results": results}, http.StatusOK
}

// export serves an ecosystem's all.zip, its modified_id.csv, or one record. Every
// ecosystem has at least one, as in OSV's own.
func (a *Advisories) export(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ecosystem := r.PathValue("ecosystem")
	oldest := Object{"id": "OLDEST", "modified": modified, "affected": []Object{{"package": Object{"ecosystem": ecosystem, "name": "unrelated"}}}}
	files := fstest.MapFS{}
	var changes []string
	for _, record := range append(slices.Collect(maps.Values(a.records)), oldest) {
		if slices.ContainsFunc(record["affected"].([]Object), func(o Object) bool { return o["package"].(Object)["ecosystem"] == ecosystem }) {
			files[fmt.Sprint(record["id"], ".json")] = &fstest.MapFile{Data: []byte(record.String())}
			changes = append(changes, fmt.Sprint(record["modified"], ",", record["id"], "\n"))
		}
	}
	switch file := r.PathValue("file"); file {
	case "all.zip":
		archive := zip.NewWriter(w)
		_, _ = archive.AddFS(files), archive.Close()
	case "modified_id.csv":
		slices.Sort(changes)
		slices.Reverse(changes)
		_, _ = io.WriteString(w, strings.Join(changes, ""))
	default:
		http.ServeFileFS(w, r, files, file)
	}
}
