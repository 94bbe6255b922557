// Package api serves the events and queries over HTTP. It is a NATS client like any other, so every worker's API
// reaches every session, whichever worker owns it.
package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Prefix starts the path of every route.
const Prefix = "/v1/"

const (
	// patience bounds the reading of a body, the storing of an event, a query, and the writing of a reply, each.
	patience = 15 * time.Second
	// The defaults of a Config.
	defaultWait       = 30 * time.Second
	defaultMaxWaiting = 256
)

// Config says what to serve, and to whom.
type Config struct {
	Conn      *nats.Conn
	Namespace subject.Namespace
	Domain    subject.Domain
	// Token, if set, is asked of every request. Hosts lists more names that its Host header may then hold.
	Token string
	Hosts []string
	// Wait is how long a request waits for its task's brief. Default: 30 s.
	Wait time.Duration
	// MaxWaiting is how many may do so at once. Default: 256.
	MaxWaiting int
}

type api struct {
	Config
	client *client.Client
	// memory is shared out among the requests by the size of their bodies.
	memory, serving, waiting, claiming *semaphore.Weighted
}

// route is one operation. Its handler returns a status and JSON, or an error that [problemOf] can describe.
type route struct {
	method, path string
	handle       func(*api, request) (status int, reply []byte, err error)
}

const inSession = Prefix + "sessions/{session}/"

var routes = []route{
	{http.MethodPost, inSession + "tasks", storing(subject.Created)},
	{http.MethodPost, inSession + "results", storing(subject.Result)},
	{http.MethodPost, inSession + "knowledge", storing(subject.Knowledge)},
	{http.MethodPost, inSession + "forget", storing(subject.Forget)},
	{http.MethodPost, inSession + "enrich", asking("enrich", event.DecodeTask)},
	{http.MethodPost, inSession + "search", asking("search", event.DecodeSearchRequest)},
	{http.MethodPost, inSession + "get", asking("get", event.DecodeGetRequest)},
	{http.MethodPost, inSession + "learnings", asking("learnings", event.DecodeLearningsRequest)},
	{http.MethodPost, inSession + "list", asking("list", event.DecodeListRequest)},
	{http.MethodPost, inSession + "graph", asking("graph", event.DecodeGraphRequest)},
	{http.MethodGet, inSession + "task", (*api).task},
	{http.MethodPost, Prefix + "claims", (*api).claim},
	{http.MethodPost, Prefix + "claims/{claim}/heartbeat", onClaim("heartbeat")},
	{http.MethodPost, Prefix + "claims/{claim}/result", onClaim("result")},
	{http.MethodPost, Prefix + "claims/{claim}/release", onClaim("release")},
	{http.MethodGet, Prefix + "status", (*api).status},
	{http.MethodGet, Prefix + "openapi.json", (*api).describe},
}

// New returns the handler of every path under [Prefix].
func New(config Config) (http.Handler, error) {
	config.Wait, config.MaxWaiting = cmp.Or(config.Wait, defaultWait), cmp.Or(config.MaxWaiting, defaultMaxWaiting)
	c, err := client.New(config.Conn, client.Config{Namespace: string(config.Namespace), Domain: string(config.Domain), RetryFor: patience})
	if err != nil {
		return nil, err
	}
	a := &api{Config: config, client: c, memory: semaphore.NewWeighted(memoryBytes), waiting: semaphore.NewWeighted(int64(config.MaxWaiting))}
	a.serving = semaphore.NewWeighted(maxServing)
	a.claiming = semaphore.NewWeighted(maxClaiming)
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(route.path, func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, route) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, newProblem(http.StatusNotFound, "unknown_route", "there is no such route: /v1/openapi.json lists them"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.admit(w, r); err != nil {
			fail(w, err)
			return
		}
		mux.ServeHTTP(w, r)
	}), nil
}

// admit keeps out strangers, and the pages of other sites that a user's browser shows.
func (a *api) admit(w http.ResponseWriter, r *http.Request) error {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store") // an erased text must not live on in a cache

	if err := gate.CheckUser(r, a.Token); err != nil {
		return newProblem(http.StatusForbidden, "other_user", "%v: to share the API, start the worker with --api-token", err)
	}
	// The check lets any GET pass, as it changes nothing. No page has a reason to send one either.
	asPost := &http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}
	switch {
	case !gate.KnowsHost(r.Host, a.Token, a.Hosts):
		return newProblem(http.StatusForbidden, "unknown_host",
			"the API does not answer to this host name: use localhost, or start the worker with --api-token and the name in --api-hosts")
	case new(http.CrossOriginProtection).Check(asPost) != nil:
		return newProblem(http.StatusForbidden, "cross_origin", "the API does not answer the pages of other sites: call it from a program")
	case a.Token != "" && !gate.Bears(r, a.Token):
		header.Set("WWW-Authenticate", "Bearer")
		return newProblem(http.StatusUnauthorized, "unauthorized", "send the worker's --api-token in the header Authorization, after the word Bearer")
	}
	return nil
}

func (a *api) serve(w http.ResponseWriter, r *http.Request, route route) {
	methods := []string{route.method}
	if route.method == http.MethodGet {
		methods = append(methods, http.MethodHead)
	}
	if !slices.Contains(methods, r.Method) {
		w.Header().Set("Allow", strings.Join(methods, ", "))
		fail(w, newProblem(http.StatusMethodNotAllowed, "wrong_method", "this route takes %s", route.method))
		return
	}
	request, release, err := a.read(w, r)
	if err != nil {
		fail(w, err)
		return
	}
	defer release()
	status, reply, err := route.handle(a, request)
	if err != nil {
		fail(w, err)
		return
	}
	send(w, status, "application/json", reply)
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience)) // a client that does not read must not keep its place
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "%s\n", body) // the client has gone
}
