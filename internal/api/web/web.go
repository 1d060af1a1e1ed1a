// Package web serves the dashboard's files. They hold no data and need no key: the page
// asks the REST routes with the key that its user types, and trusts no text that they give.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"cordon/internal/report/render"
)

//go:embed index.html assets
var files embed.FS

// Mount hands each of the dashboard's routes to mount.
func Mount(mount func(pattern string, handler http.Handler)) {
	policy := strings.Join([]string{
		"default-src 'none'", "script-src 'self'", "connect-src 'self'", "img-src 'self'",
		// The frame that shows a report inherits this policy.
		"style-src 'self' " + render.StyleSource(),
		// The browser then refuses to parse any string as markup, but for that frame's.
		"require-trusted-types-for 'script'", "trusted-types report",
		"base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'",
	}, "; ")
	serve := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("Cache-Control", "no-cache") // Or an upgrade could mix two versions.
			http.ServeFileFS(w, r, files, name)
		})
	}
	mount("GET /{$}", serve("index.html"))
	assets, _ := fs.Glob(files, "assets/*")
	for _, name := range assets {
		mount("GET /"+name, serve(name))
	}
}
