// Package testbed starts real NATS servers and workers on loopback, for tests.
package testbed

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/pipeline"
)

// Patience bounds every wait. It is long because it only runs out when a test is about to fail.
const Patience = 90 * time.Second

// Bed is a server with one worker.
type Bed struct {
	URL    string
	Server *server.Server
	// Conn is for the test's own use.
	Conn   *nats.Conn
	Worker *Worker
}

// Start returns once the worker is serving. All of it stops when the test ends.
func Start(t testing.TB, config pipeline.Config) *Bed {
	t.Helper()
	s := StartServer(t)
	return &Bed{URL: s.ClientURL(), Server: s, Conn: Connect(t, s.ClientURL()), Worker: StartWorker(t, Connect(t, s.ClientURL()), config)}
}

// StartServer starts the embedded server on a free port.
func StartServer(t testing.TB) *server.Server {
	t.Helper()
	s, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Stop(s) })
	return s
}

// Connect returns a connection that reconnects quickly and for ever.
func Connect(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	quick := []nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.ReconnectJitter(0, 0), nats.Timeout(Patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	conn, err := nats.Connect(url, append(quick, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Worker is a running worker.
type Worker struct {
	*pipeline.Worker
	// Stop drains the worker, and returns what Run did.
	Stop func() error
}

// StartWorker returns once the worker is serving. Unless the configuration says otherwise, it gets a folder of its
// own, logs to the test, and has a deadline that a busy machine does not meet by accident.
func StartWorker(t testing.TB, conn *nats.Conn, config pipeline.Config) *Worker {
	t.Helper()
	if config.Index.Dir == "" {
		config.Index.Dir = t.TempDir()
	}
	if config.Logger == nil {
		config.Logger = Logger(t)
	}
	if config.Brief.Deadline == 0 {
		config.Brief.Deadline = Patience
	}
	worker, err := pipeline.New(conn, config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-ended })
	t.Cleanup(func() { _ = stop() })
	Eventually(t, func() error {
		if len(ended) > 0 {
			t.Fatalf("the worker did not start: %v", stop())
		}
		return worker.Ready()
	})
	return &Worker{Worker: worker, Stop: stop}
}

// Eventually waits for a state that announces itself in no other way, and fails with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := retry.For(context.Background(), Patience, check); err != nil {
		t.Fatal(err)
	}
}

// Logger writes warnings and errors to the test's output.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
