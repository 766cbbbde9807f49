// Package status serves the read-only status page, and the JSON that it draws.
package status

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/router"
)

//go:embed assets
var assets embed.FS

// Under the last two directives the browser refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Page is the status page of a running weaver.
type Page struct {
	Router *router.Router
	Read   func() metrics.Reading
	// LocalOnly refuses a Host other than loopback, which is how another site
	// would read the page: by pointing a name of its own at 127.0.0.1.
	LocalOnly bool

	started  time.Time
	listings listings
}

// Handler serves the page at the root. Call it once.
func (p *Page) Handler() http.Handler {
	p.started = time.Now()
	files, _ := fs.Sub(assets, "assets") // it fails only for an illegal name
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServerFS(files))
	routes.HandleFunc("/api/state", func(w http.ResponseWriter, _ *http.Request) { reply(w, p.state(), nil) })
	routes.HandleFunc("/api/rules", func(w http.ResponseWriter, r *http.Request) {
		rules, err := rulesOf(p.Router.Config(), r.FormValue("view"))
		reply(w, rules, err)
	})
	routes.HandleFunc("/api/topics", func(w http.ResponseWriter, r *http.Request) {
		listing, err := p.listings.get(p.Router, r.FormValue("view"))
		reply(w, listing, err)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if p.LocalOnly && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "On loopback the status page answers only to localhost or a loopback address.", http.StatusMisdirectedRequest)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// reply takes an error only for a view that does not exist.
func reply(w http.ResponseWriter, body any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // it fails only if the browser has left
}
