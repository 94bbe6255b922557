package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/cli/version"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
	"github.com/taskbrief/taskbrief/pipeline"
)

// untilStopped is a patience without end.
const untilStopped = 0

// run serves until ctx ends. If beside is given, it runs once the worker is ready, which stops when it returns.
func (s *settings) run(ctx context.Context, logger *slog.Logger, beside func(context.Context, *nats.Conn) error) error {
	unlock, err := lockFolder(s.data, logger)
	if err != nil {
		return err
	}
	defer unlock()
	if err := replay.RemoveLeftovers(filepath.Join(s.data, replayFolder)); err != nil {
		logger.Warn("could not remove the indexes of an interrupted replay", "error", err)
	}
	knowsPeers := private.KnowsPeers()
	web, err := startHTTP(s.http, logger)
	if err != nil {
		return err
	}
	defer web.server.Close()
	if err := s.api.checkAPI(web.address); err != nil {
		return err
	}
	embedder, err := s.openEmbedder(ctx, logger)
	if err != nil {
		return err
	}
	defer closeAll(embedder.Model, embedder.Store)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	addSpareThreads()
	go paceCollector(ctx)
	slog.SetDefault(logger) // Bleve writes to the standard log
	conn, disconnect, err := s.connect(logger)
	if err != nil {
		return err
	}
	defer disconnect()

	// Two registries, so that the inspector's samples do not pay for the runtime's metrics.
	metrics, runtimeMetrics := prometheus.NewRegistry(), prometheus.NewRegistry()
	runtimeMetrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config := s.pipeline
	config.Index.Dir, config.Logger, config.Metrics = filepath.Join(s.data, "index"), logger, metrics
	config.NotErased = s.damagedCopies
	config.BatchAnswers = s.embedded != nil && s.sync == "always"
	var meaningInReplays func() *semantic.Engine
	if embedder.Model != nil {
		if embedder.Cache, err = s.openVectorCache(conn, logger); err != nil {
			return err
		}
		config.Index.Semantic = semantic.New(embedder)
		defer config.Index.Semantic.Close()
		var closeEngine func()
		meaningInReplays, closeEngine = replayEngine(embedder)
		defer closeEngine()
	}
	worker, err := pipeline.New(conn, config)
	if err != nil {
		return cli.WithExit(cli.ExitUsage, err)
	}
	if s.embedded != nil {
		runtimeMetrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "taskbrief_damaged_pieces", Help: "Damaged pieces and lost blocks of the embedded server's streams that are still listed in the data folder.",
		}, func() float64 { return float64(broker.Damaged(s.data)) }))
	}
	mux := routes(func() error { return cmp.Or(s.embeddedHealth(), worker.Ready()) }, prometheus.Gatherers{metrics, runtimeMetrics})
	inspectorErr := s.addInspector(mux, web.address, conn, meaningInReplays)
	if err := s.addAPI(mux, conn); err != nil {
		return err
	}
	web.routes.Store(mux)

	go func() {
		// Logged only now, so that a worker that cannot start prints its reason and nothing else.
		if retry.For(ctx, untilStopped, worker.Ready) != nil {
			return
		}
		logger.Info("ready", "nats", s.connection.Address(), "http", cmp.Or(web.url, "off"), "data", s.data, "version", version.String())
		if inspectorErr != nil {
			logger.Info("the inspector is off: to turn it on, set --inspector-token or TASKBRIEF_INSPECTOR_TOKEN", "reason", inspectorErr)
		}
		if !knowsPeers {
			logger.Info("this system does not tell who connects: on a shared machine, set --token, --inspector-token and --api-token")
		}
		if beside != nil {
			stop(outcome{beside(ctx, conn)})
		}
	}()
	if err := worker.Run(ctx); err != nil {
		return err
	}
	logger.Info("stopped")
	ended, _ := errors.AsType[outcome](context.Cause(ctx))
	return ended.err
}

// outcome stops the worker from within, with the error that the command then returns.
type outcome struct{ err error }

func (o outcome) Error() string { return fmt.Sprint("stopped: ", o.err) }

// connect joins the server at --nats, or starts the embedded one.
func (s *settings) connect(logger *slog.Logger) (conn *nats.Conn, disconnect func(), err error) {
	options := append(pipeline.ConnectOptions(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { logger.Info("connected to NATS again", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Error("NATS reported an error", "error", err)
		}),
	)
	const name = "taskbrief worker"
	if s.connection.URL != "" {
		conn, err = s.connection.Connect(name, options...)
		return conn, conn.Close, err
	}

	access := broker.Access{Token: s.connection.Token, User: s.connection.User, Password: s.connection.Password}
	if access.NKey, access.TLS, err = s.connection.ServerSide(); err != nil {
		return nil, nil, err
	}
	s.embedded, err = broker.Supervise(broker.Config{
		Listen: s.listen, Dir: s.data, SyncAlways: s.sync == "always", Domain: s.connection.Domain, Access: access, Logger: logger,
	})
	if err != nil {
		return nil, nil, err
	}
	if conn, err = s.connection.Connect(name, append(options, cli.InProcess(s.embedded))...); err != nil {
		s.embedded.Stop()
		return nil, nil, err
	}
	s.connection.URL = s.embedded.ClientURL()
	return conn, func() { conn.Close(); s.embedded.Stop() }, nil
}

func (s *settings) embeddedHealth() error {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.Health()
}
