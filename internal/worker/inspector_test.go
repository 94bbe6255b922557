package worker

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskbrief/taskbrief/internal/worker/inspector"
)

func TestTheInspectorNeverGuardsTheMetrics(t *testing.T) {
	loopback, everywhere := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4zero}
	for name, c := range map[string]struct {
		flags   access
		address net.Addr
		err     error
		status  int
	}{
		"on loopback":        {access{on: true}, loopback, nil, http.StatusOK},
		"turned off":         {access{}, loopback, nil, http.StatusNotFound},
		"open":               {access{on: true}, everywhere, inspector.ErrNeedsToken, http.StatusNotFound},
		"open, with a token": {access{on: true, token: "correct-horse-battery"}, everywhere, nil, http.StatusUnauthorized},
	} {
		s, metrics := settings{inspector: c.flags}, prometheus.NewRegistry()
		mux := routes(nil, metrics)
		if err := s.addInspector(mux, c.address, nil, nil); !errors.Is(err, c.err) {
			t.Errorf("%s: got %v, want %v", name, err, c.err)
		}
		for url, want := range map[string]int{"http://localhost/try": c.status, "http://worker.example/metrics": http.StatusOK} {
			answer := httptest.NewRecorder()
			if mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, url, nil)); answer.Code != want {
				t.Errorf("%s: %s gives %d, want %d", name, url, answer.Code, want)
			}
		}
	}
}

func TestInspectorFlagsThatLeaveItOpenAreRefused(t *testing.T) {
	for _, flags := range []access{{token: "short"}, {token: "                "}, {hosts: []string{"briefs.example"}}} {
		if flags.check("inspector") == nil {
			t.Errorf("%+v is taken", flags)
		}
	}
}
