//go:build unix

package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline"
)

// The test binary runs itself as a worker, so that one can really be killed, paused or short of disk.
const childVariable = "PIPELINE_TEST_WORKER"

type childSettings struct {
	URL, Dir string
	AckWait  time.Duration
	// Agent names a child that claims jobs, and is no worker.
	Agent string
	// MaxFileBytes makes every write past it fail, as on a full disk.
	MaxFileBytes uint64
}

// Events that hold these texts make the child panic.
const (
	panicsHandler = "panic in the handler"
	panicsIndex   = "unanalysable"
)

// runChild prints the address of its readiness, and serves until SIGTERM or until its parent is gone.
func runChild(encoded string) (exitCode int) {
	var settings childSettings
	check(json.Unmarshal([]byte(encoded), &settings))
	if settings.MaxFileBytes > 0 {
		check(limitFileSize(settings.MaxFileBytes))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	if settings.Agent != "" {
		fmt.Println()
		runAgent(ctx, must(nats.Connect(settings.URL, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))), settings.Agent)
		stop()
		return 0
	}
	before := goleak.IgnoreCurrent()

	panicAt := func(text string) func(journal.Record) {
		return func(record journal.Record) {
			if bytes.Contains(record.Data, []byte(text)) {
				panic(text)
			}
		}
	}
	config := pipeline.Config{
		Index: index.Config{Dir: settings.Dir},
		Lease: settings.AckWait, RetryDelay: 10 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}.WithAckWait(settings.AckWait).BeforeHandle(panicAt(panicsHandler))
	analysis.OnNewWord.Store(new(func(word string) { panicAt(panicsIndex)(journal.Record{Data: []byte(word)}) }))
	options := append(pipeline.ConnectOptionsFor(settings.AckWait), nats.Name("worker"), nats.ReconnectWait(20*time.Millisecond), nats.RetryOnFailedConnect(true))
	options = append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	conn := must(nats.Connect(settings.URL, options...))
	worker := must(pipeline.New(conn, config))

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := worker.Ready(); err != nil {
			fmt.Fprint(w, err)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	fmt.Println(listener.Addr())

	err := worker.Run(ctx)
	stop()
	conn.Close()
	_ = server.Close()
	if err == nil {
		err = goleak.Find(before, goleak.IgnoreAnyFunction("io.Copy"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func limitFileSize(limit uint64) error {
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit})
}
