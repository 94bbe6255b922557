package worker

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/worker/api"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
)

type apiSettings struct {
	on    bool
	token string
	hosts []string
}

func (s *apiSettings) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.on, "api", false, "serve the events and queries on --http too, under /v1")
	flags.StringVar(&s.token, "api-token", "", "`token` that the API asks for; without it, it is served only on loopback")
	flags.StringSliceVar(&s.hosts, "api-hosts", nil, "host `names` that the API answers to beside localhost and --inspector-hosts; needs a token")
}

// check refuses an API that cannot be served, or would be open to strangers. The address is nil if HTTP is off.
func (s *apiSettings) check(address net.Addr) error {
	switch {
	case !s.on:
		return nil
	case address == nil:
		return cli.Usagef("--api is served on --http, which is off: give it an address")
	case s.token != "" && len(strings.TrimSpace(s.token)) < minTokenBytes:
		return cli.Usagef("--api-token is easy to guess: use %d characters or more, such as from openssl rand -hex 16", minTokenBytes)
	case s.token == "" && (len(s.hosts) > 0 || !gate.IsLoopback(address)):
		return cli.Usagef("other machines could use the API, through --http or --api-hosts: give --api-token too")
	}
	return nil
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
