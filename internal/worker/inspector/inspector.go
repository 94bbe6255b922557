// Package inspector serves read-only web pages that show why a task got its brief.
// It does nothing without a visitor: each page reads the stream and asks the workers' queries when it is requested.
package inspector

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	pageTimeout = 15 * time.Second
	// pagesAtOnce keeps open tabs from taking the worker's time and memory.
	pagesAtOnce = 4
)

//go:embed templates assets
var files embed.FS

// ErrNeedsToken says that the address can be reached from other machines, and there is no token.
var ErrNeedsToken = errors.New("the inspector needs a token off loopback")

// Config says what to show, and to whom.
type Config struct {
	Conn      *nats.Conn
	Namespace subject.Namespace
	Domain    subject.Domain
	// Server is the NATS address to put in a publisher's command.
	Server string

	// Listener is the address that is served.
	Listener net.Addr
	// Token, if set, is asked of every visitor.
	Token string
	// Hosts lists more names that a request's Host header may hold. They count only with a Token.
	Hosts []string

	// Replay has the worker's settings, with which past briefs are made again. Semantic is set if it has an embedder.
	Replay   replay.Config
	Semantic func() *semantic.Engine
}

type inspector struct {
	Config
	// places admits a few pages at once, and replaying one replay.
	places, replaying chan struct{}
	// The latest of these replies are kept for refreshes.
	statuses latest[event.Status]
	figures  latest[figures]
	sessions latest[holdings]
	waits    latest[waitingPage]
	// workers are those of the last status.
	workers atomic.Pointer[[]event.WorkerStatus]
}

// New returns the pages.
func New(config Config) (http.Handler, error) {
	if config.Token == "" && !gate.IsLoopback(config.Listener) {
		return nil, ErrNeedsToken
	}
	i := &inspector{Config: config, places: make(chan struct{}, pagesAtOnce), replaying: make(chan struct{}, 1)}

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", i.page("overview", i.overview))
	mux.Handle("GET /session", i.page("session", i.session))
	mux.Handle("GET /find", i.page("find", i.find))
	mux.Handle("GET /waiting", i.page("waiting", i.waiting))
	mux.Handle("GET /rejection", i.page("rejection", i.rejection))
	mux.Handle("GET /brief", i.page("brief", i.brief))
	mux.Handle("GET /document", i.page("document", i.document))
	mux.Handle("GET /try", i.page("try", i.try))
	mux.Handle("POST /try", i.page("try", i.try)) // a task may be too long for a URL; nothing is stored
	mux.Handle("GET /login", i.page("", func(*http.Request) (any, error) { return nil, redirect("/") }))
	mux.HandleFunc("POST /login", i.login)
	mux.HandleFunc("POST /logout", logout)
	mux.Handle("GET /", i.page("", func(*http.Request) (any, error) { return nil, notFound("There is no page at this address.") }))
	mux.HandleFunc("GET /assets/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
	})
	return i.guard(http.NewCrossOriginProtection().Handler(mux)), nil
}

// page serves a template with what load returns, to a visitor who may see it.
func (i *inspector) page(name string, load func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !i.admits(r) {
			i.askForToken(w, loginPage{Next: r.URL.RequestURI()})
			return
		}
		patience := pageTimeout
		if name == "brief" {
			patience += onDemand.time
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		if err := readForm(w, r); err != nil {
			i.renderError(w, err)
			return
		}
		select {
		case i.places <- struct{}{}:
			defer func() { <-i.places }()
		case <-ctx.Done():
			i.renderError(w, ctx.Err())
			return
		}
		data, err := load(r.WithContext(ctx))
		if to, isRedirect := errors.AsType[redirect](err); isRedirect {
			http.Redirect(w, r, string(to), http.StatusSeeOther)
		} else if err != nil {
			i.renderError(w, err)
		} else {
			i.render(w, http.StatusOK, name, data)
		}
	})
}
