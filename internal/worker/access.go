package worker

import (
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/worker/api"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
	"github.com/taskbrief/taskbrief/internal/worker/inspector"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
)

// minTokenBytes stands in for a limit on guesses.
const minTokenBytes = 16

// access holds the flags that say whether the inspector or the API is served, and to whom.
type access struct {
	on    bool
	token string
	hosts []string
}

func (s *settings) addAccessFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.inspector.on, "inspector", true, "serve the inspector's web pages on --http")
	flags.StringVar(&s.inspector.token, "inspector-token", "", "`token` that the inspector asks for, of 16 characters or more; needed beyond loopback")
	flags.StringSliceVar(&s.inspector.hosts, "inspector-hosts", nil, "host `names` that the inspector answers to beside localhost; needs a token")
	flags.BoolVar(&s.api.on, "api", false, "serve the events and queries on --http too, under /v1")
	flags.StringVar(&s.api.token, "api-token", "", "`token` that the API asks for and worker token signs with, of 16 characters or more; needed beyond loopback")
	flags.StringSliceVar(&s.api.hosts, "api-hosts", nil, "host `names` that the API answers to beside localhost and --inspector-hosts; needs a token")
}

// check refuses flags that would let strangers in. The flags start with name.
func (a access) check(name string) error {
	if a.token != "" && len(strings.TrimSpace(a.token)) < minTokenBytes {
		return cli.Usagef("--%s-token is easy to guess: use %d characters or more, such as from openssl rand -hex 16", name, minTokenBytes)
	}
	if a.token == "" && len(a.hosts) > 0 {
		return cli.Usagef("--%[1]s-hosts lets other machines in: give --%[1]s-token too", name)
	}
	return nil
}

// checkAPI also refuses an API that cannot be served. The address is nil if HTTP is off.
func (a access) checkAPI(address net.Addr) error {
	switch {
	case !a.on:
		return nil
	case address == nil:
		return cli.Usagef("--api is served on --http, which is off: give it an address")
	case a.token == "" && !gate.IsLoopback(address):
		return cli.Usagef("other machines could use the API through --http: give --api-token too")
	}
	return a.check("api")
}

func (s *settings) addAPI(mux *http.ServeMux, conn *nats.Conn) error {
	if !s.api.on {
		mux.HandleFunc(api.Prefix, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "The API is off: start the worker with --api.", http.StatusNotFound)
		})
		return nil
	}
	handler, err := api.New(api.Config{
		Conn: conn, Namespace: s.connection.Namespace, Domain: s.connection.Domain, Token: strings.TrimSpace(s.api.token), Hosts: slices.Concat(s.api.hosts, s.inspector.hosts),
	})
	if err == nil {
		mux.Handle(api.Prefix, handler)
	}
	return err
}

// addInspector returns why an inspector that is wanted cannot be served. The address is nil if HTTP is off.
func (s *settings) addInspector(mux *http.ServeMux, address net.Addr, conn *nats.Conn, meaning func() *semantic.Engine) error {
	if !s.inspector.on || address == nil {
		return nil
	}
	token := s.inspector.token
	if token == "" && s.api.on && gate.IsLoopback(address) {
		token = s.api.token // or whoever reaches the API, as through a proxy, could read every session here
	}
	pages, err := inspector.New(inspector.Config{
		Conn: conn, Namespace: s.connection.Namespace, Domain: s.connection.Domain, Server: s.connection.Address(),
		Listener: address, Token: strings.TrimSpace(token), Hosts: s.inspector.hosts, Semantic: meaning,
		Replay: replay.Config{Brief: s.pipeline.Brief, WaitLimit: s.pipeline.WaitLimit, Index: index.Config{Dir: filepath.Join(s.data, replayFolder)}},
	})
	if err == nil {
		mux.Handle("/", pages)
	}
	return err
}
