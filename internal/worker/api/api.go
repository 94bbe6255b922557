// Package api serves the events and queries over HTTP. It is a NATS client like any other, so every worker's API
// reaches every session, whichever worker owns it.
package api

import (
	"cmp"
	"errors"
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
	// Token, if set, is asked of every request, or else a token that is signed with it. Hosts lists more names that its Host header may then hold.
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
	// needs is the verb that a token must allow.
	needs  gate.Verb
	handle func(*api, request) (status int, reply []byte, err error)
}

const inSession = Prefix + "sessions/{session}/"

var routes = []route{
	{http.MethodPost, inSession + "tasks", gate.Write, storing(subject.Created)},
	{http.MethodPost, inSession + "results", gate.Write, storing(subject.Result)},
	{http.MethodPost, inSession + "knowledge", gate.Write, storing(subject.Knowledge)},
	{http.MethodPost, inSession + "forget", gate.Forget, storing(subject.Forget)},
	{http.MethodPost, inSession + "enrich", gate.Read, (*api).enrich},
	{http.MethodPost, inSession + "search", gate.Read, asking("search", event.DecodeSearchRequest)},
	{http.MethodPost, inSession + "get", gate.Read, asking("get", event.DecodeGetRequest)},
	{http.MethodPost, inSession + "learnings", gate.Read, asking("learnings", event.DecodeLearningsRequest)},
	{http.MethodPost, inSession + "list", gate.Read, asking("list", event.DecodeListRequest)},
	{http.MethodPost, inSession + "graph", gate.Read, asking("graph", event.DecodeGraphRequest)},
	{http.MethodGet, inSession + "task", gate.Read, (*api).task},
	{http.MethodPost, Prefix + "claims", gate.Claim, (*api).claim},
	{http.MethodPost, Prefix + "claims/{claim}/heartbeat", gate.Claim, onClaim("heartbeat")},
	{http.MethodPost, Prefix + "claims/{claim}/result", gate.Claim, onClaim("result")},
	{http.MethodPost, Prefix + "claims/{claim}/release", gate.Claim, onClaim("release")},
	{http.MethodGet, Prefix + "status", theKey, (*api).status},
	{http.MethodGet, Prefix + "openapi.json", anyToken, (*api).describe},
}

var errUnknownRoute error = newProblem(http.StatusNotFound, "unknown_route", "there is no such route: /v1/openapi.json lists them")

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
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, err := a.admit(w, r)
		fail(w, cmp.Or(err, errUnknownRoute))
	})
	return mux, nil
}

// admit keeps out strangers, and the pages of other sites that a user's browser shows. It returns what the others may do.
func (a *api) admit(w http.ResponseWriter, r *http.Request) (none gate.Grant, err error) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store") // an erased text must not live on in a cache

	if err := gate.CheckUser(r, a.Token); err != nil {
		return none, newProblem(http.StatusForbidden, "other_user", "%v: to share the API, start the worker with --api-token", err)
	}
	// The check lets any GET pass, as it changes nothing. No page has a reason to send one either.
	asPost := &http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}
	switch {
	case !gate.KnowsHost(r.Host, a.Token, a.Hosts):
		return none, newProblem(http.StatusForbidden, "unknown_host",
			"the API does not answer to this host name: use localhost, or start the worker with --api-token and the name in --api-hosts")
	case new(http.CrossOriginProtection).Check(asPost) != nil:
		return none, newProblem(http.StatusForbidden, "cross_origin", "the API does not answer the pages of other sites: call it from a program")
	}
	grant, err := gate.GrantOf(r, a.Token)
	if err == nil {
		return grant, nil
	}
	header.Set("WWW-Authenticate", "Bearer")
	if errors.Is(err, gate.ErrExpired) {
		return none, newProblem(http.StatusUnauthorized, "token_expired", "%v", err)
	}
	return none, newProblem(http.StatusUnauthorized, "unauthorized", "%v", err)
}

func (a *api) serve(w http.ResponseWriter, r *http.Request, route route) {
	grant, err := a.admit(w, r)
	if err != nil {
		fail(w, err)
		return
	}
	methods := []string{route.method}
	if route.method == http.MethodGet {
		methods = append(methods, http.MethodHead)
	}
	if !slices.Contains(methods, r.Method) {
		w.Header().Set("Allow", strings.Join(methods, ", "))
		fail(w, newProblem(http.StatusMethodNotAllowed, "wrong_method", "this route takes %s", route.method))
		return
	}
	request := request{Request: r, grant: grant, session: r.PathValue("session")}
	if err := request.checkPath(route.needs); err != nil {
		fail(w, err)
		return
	}
	release, err := a.read(w, &request)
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
