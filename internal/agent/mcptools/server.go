package mcptools

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/agent/process"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/cli/version"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// startTimeout leaves time for a launcher that first downloads its server.
	startTimeout  = 2 * time.Minute
	maxErrorBytes = 1000
)

// server is a connection that all of an agent's tasks share.
type server struct {
	Config
	box *tools.Box

	mu      sync.Mutex
	session *mcp.ClientSession
	// ended is closed when the session is over, and its process gone.
	ended chan struct{}
}

// connect returns the session, and starts a new one if the last has ended.
func (s *server) connect(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		select {
		case <-s.ended:
		default:
			return s.session, nil
		}
	}
	transport, stop, err := s.open()
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "taskbrief-agent", Version: version.String()}, nil)
	session, err := client.Connect(ctx, transport, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w %s", err, stop())
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = session.Wait() // the next call reports what still matters
		stop()
	}()
	s.session, s.ended = session, ended
	return session, nil
}

// close ends a session, unless another has taken its place.
func (s *server) close(session *mcp.ClientSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session != nil && session == s.session {
		_ = session.Close() // it is of no more use either way
		<-s.ended
	}
}

// open returns a transport, and a function that ends the server's processes and returns their standard error.
// The SDK's own command transport would leave a launcher's children, such as a browser, running.
func (s *server) open() (_ mcp.Transport, stop func() string, _ error) {
	if s.URL != "" {
		client := &http.Client{Transport: headers(s.Headers), CheckRedirect: sameHost}
		return &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true}, func() string { return "" }, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	stderr := clip.NewBuffer(maxErrorBytes)
	cmd := exec.CommandContext(ctx, s.Command, s.Args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.box.Workspace.Dir, slices.Clone(s.box.Environment), stderr
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	transport, kill, err := startPiped(cmd)
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return transport, func() string {
		cancel()
		_ = cmd.Wait() // it was told to end
		kill()
		return strings.TrimSpace(stderr.String())
	}, nil
}

func startPiped(cmd *exec.Cmd) (_ mcp.Transport, kill func(), err error) {
	var pipes mcp.IOTransport
	if pipes.Reader, err = cmd.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	if pipes.Writer, err = cmd.StdinPipe(); err != nil {
		return nil, nil, err
	}
	kill, err = process.Start(cmd)
	return &pipes, kill, err
}

// headers is a transport that adds them to each request.
type headers map[string]string

func (h headers) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// sameHost keeps a redirect from carrying the headers elsewhere.
func sameHost(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 5
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
