//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/publisher"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

const asWorker = "RUN_TEST_BINARY_AS_WORKER"

// TestMain lets the test binary stand in for the worker, so that real processes need no second build.
func TestMain(m *testing.M) {
	if os.Getenv(asWorker) != "" {
		main()
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TASKBRIEF_") || strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	return ctx
}

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// output is a buffer that may be read while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a worker that the test started.
type process struct {
	command     *exec.Cmd
	stdout, log output
	exited      chan struct{}
	// NATS and HTTP are the addresses that it logged.
	NATS, HTTP string
}

// launch starts a worker on free ports, in a folder of its own. An argument such as NAME=value sets a variable.
func launch(t *testing.T, args ...string) *process {
	t.Helper()
	return launchUnder(t, nil, args...)
}

// launchUnder has another command run the worker.
func launchUnder(t *testing.T, wrapper []string, args ...string) *process {
	t.Helper()
	words := append(wrapper, must(os.Executable()))
	p := &process{command: exec.CommandContext(patient(t), words[0], words[1:]...), exited: make(chan struct{})}
	p.command.Env = append(os.Environ(), asWorker+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"TASKBRIEF_HTTP=127.0.0.1:0", "TASKBRIEF_SYNC=interval", "TASKBRIEF_DEADLINE=1m")
	joins := false
	for _, arg := range args {
		joins = joins || arg == "--nats"
		if name, _, assigns := strings.Cut(arg, "="); assigns && name == strings.ToUpper(name) {
			p.command.Env = append(p.command.Env, arg)
		} else {
			p.command.Args = append(p.command.Args, arg)
		}
	}
	if !joins {
		p.command.Env = append([]string{"TASKBRIEF_LISTEN=127.0.0.1:0"}, p.command.Env...)
	}
	p.command.Dir, p.command.Stdout, p.command.Stderr = t.TempDir(), &p.stdout, &p.log
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.command.Wait() // the exit code is read from its state
		close(p.exited)
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("the log of worker %v:\n%s", args, &p.log)
		}
	})
	return p
}

// start returns once the worker is ready.
func start(t *testing.T, args ...string) *process {
	t.Helper()
	return awaitReady(t, launch(t, args...))
}

func awaitReady(t *testing.T, p *process) *process {
	t.Helper()
	testbed.Eventually(t, func() error {
		for line := range strings.Lines(p.log.String()) {
			var entry struct{ Msg, NATS, HTTP string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "ready" {
				p.NATS, p.HTTP = entry.NATS, entry.HTTP
				return nil
			}
		}
		select {
		case <-p.exited:
			t.Fatal("the worker did not start")
		default:
		}
		return errors.New("the worker is not ready")
	})
	return p
}

func (p *process) exitCode() int {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// stop sends SIGTERM, and expects a clean exit.
func (p *process) stop(t *testing.T) {
	t.Helper()
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := p.exitCode(); code != 0 {
		t.Fatalf("exit code %d after SIGTERM, want 0", code)
	}
}

func (p *process) get(t *testing.T, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get(p.HTTP + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func newClient(t *testing.T, url string, options ...nats.Option) *client.Client {
	t.Helper()
	return must(client.New(testbed.Connect(t, url, options...), client.Config{}))
}

// publish runs the publisher's command line, and returns all that it printed.
func publish(t *testing.T, args ...string) (printed string, code int) {
	var out output
	code = publisher.Run(patient(t), append([]string{"--session", "s", "--timeout", testbed.Patience.String()}, args...), strings.NewReader(""), &out, &out)
	return out.String(), code
}

func mustPublish(t *testing.T, args ...string) string {
	t.Helper()
	printed, code := publish(t, args...)
	if code != 0 {
		t.Fatalf("publisher %v: exit code %d: %s", args, code, printed)
	}
	return printed
}

// startServer starts a NATS server that is set up otherwise than the embedded one.
func startServer(t *testing.T, options *server.Options, logger server.Logger) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs, options.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir()
	options.AuthTimeout, options.TLSTimeout = testbed.Patience.Seconds(), testbed.Patience.Seconds()
	s := must(server.NewServer(options))
	s.SetLogger(logger, false, logger != nil)
	s.Start()
	t.Cleanup(func() { broker.Stop(s) })
	if !s.ReadyForConnections(testbed.Patience) {
		t.Fatal("the server did not start")
	}
	return s
}

func readDoc(name string) string {
	return string(must(os.ReadFile(filepath.Join("..", "..", "docs", name))))
}
