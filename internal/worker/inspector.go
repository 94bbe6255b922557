package worker

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/worker/inspector"
)

// minTokenBytes stands in for a limit on guesses.
const minTokenBytes = 16

type inspectorSettings struct {
	on    bool
	token string
	hosts []string
}

func (s *inspectorSettings) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.on, "inspector", true, "serve the inspector's web pages on --http")
	flags.StringVar(&s.token, "inspector-token", "", "`token` that the inspector asks for; without it, it is served only on loopback")
	flags.StringSliceVar(&s.hosts, "inspector-hosts", nil, "host `names` that the inspector answers to beside localhost; needs a token")
}

func (s *inspectorSettings) check() error {
	if s.token != "" && len(strings.TrimSpace(s.token)) < minTokenBytes {
		return fmt.Errorf("--inspector-token is easy to guess: use %d characters or more, such as from openssl rand -hex 16", minTokenBytes)
	}
	if s.token == "" && len(s.hosts) > 0 {
		return errors.New("--inspector-hosts opens the inspector to other machines: give --inspector-token too")
	}
	return nil
}

// addInspector returns why an inspector that is wanted cannot be served. The address is nil if HTTP is off.
func (s *settings) addInspector(mux *http.ServeMux, address net.Addr, conn *nats.Conn) error {
	if !s.inspector.on || address == nil {
		return nil
	}
	pages, err := inspector.New(inspector.Config{
		Conn: conn, Namespace: s.connection.Namespace, Domain: s.connection.Domain, Server: s.connection.Address(),
		Listener: address, Token: strings.TrimSpace(s.inspector.token), Hosts: s.inspector.hosts,
	})
	if err == nil {
		mux.Handle("/", pages)
	}
	return err
}
