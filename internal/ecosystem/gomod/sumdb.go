package gomod

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"cordon/internal/ecosystem/mirror"
)

// sumDBName stands for a module in requests for the database's tree, which holds
// only hashes and which counts as one of the base's. No module can have this name.
const sumDBName = "the checksum database"

// sumDBPath ignores the name that the guest gives the database: there is only the host's.
var sumDBPath = regexp.MustCompile(`^/sumdb/[^@]+?(/supported|/latest|/tile/\d+/\d+/(?:x\d{3}/)*\d{3}(?:\.p/\d+)?|/lookup/([^@]+)@([^/]+))$`)

// database is where the host reaches the checksum database, once that is known.
type database struct {
	mu sync.Mutex
	source
	prefix string
}

// serveSumDB passes the database through. The guest's go command checks its signatures.
func (p *proxy) serveSumDB(w http.ResponseWriter, r *http.Request) {
	m := sumDBPath.FindStringSubmatch(r.URL.Path)
	name, ok := sumDBName, m != nil && p.host.SumDB != "off"
	if ok && m[2] != "" {
		req, valid := parseRequest("/" + m[2] + "/@v/" + m[3] + ".mod")
		name, ok = req.name, valid && req.pinned() && p.host.public(req.name)
	}
	if !ok {
		http.NotFound(w, r)
		return
	}
	if m[1] == "/supported" {
		return
	}
	var response *http.Response
	s, prefix, err := p.findSumDB(r.Context())
	if err == nil {
		response, err = p.get(r.Context(), s, name, prefix+m[1]) //nolint:bodyclose // answer closes it.
	}
	p.answer(w, r, name, response, err)
}

// findSumDB prefers the address in GOSUMDB, then the first proxy that offers the
// database, then the database's own name.
func (p *proxy) findSumDB(ctx context.Context) (_ source, prefix string, _ error) {
	db := &p.database
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.address != nil || p.err != nil {
		return db.source, db.prefix, p.err
	}
	key, address := p.host.sumDB()
	name, _, _ := strings.Cut(key, "+")
	for _, s := range p.sources {
		if s.local != "" || address != "" {
			continue
		}
		response, err := p.get(ctx, s, sumDBName, "/sumdb/"+name+"/supported")
		if err == nil {
			db.source, db.prefix = s, "/sumdb/"+name
			return db.source, db.prefix, response.Body.Close()
		}
		// The database is public, so another way to it gives nothing away.
		if !errors.Is(err, mirror.ErrNotFound) && !errors.Is(err, mirror.ErrWithheld) && !s.lenient {
			return source{}, "", err
		}
	}
	var ok bool
	db.source, ok = p.host.server(cmp.Or(address, "https://"+name))
	if !ok {
		return source{}, "", errors.New("GOSUMDB on this machine names no http or https address")
	}
	return db.source, "", nil
}
