package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	checkInterval = 500 * time.Millisecond
	// probeBytes is what the disk must take before the server starts again: two of its blocks, as an erasure copies one.
	probeBytes    = 16 << 20
	probeInterval = 2 * time.Second
)

// Supervisor keeps a server running. After one failed write, such as to a full disk, the server stores nothing until it
// is started again. So the supervisor stops it, and starts it once the disk takes writes.
type Supervisor struct {
	config  Config
	current atomic.Pointer[server.Server]
	// writeFailure is the running server's first, and trouble is set while it is stopped.
	writeFailure, trouble atomic.Pointer[error]
	stop                  context.CancelFunc
	watching              sync.WaitGroup
}

// Supervise returns once the server takes connections.
func Supervise(config Config) (*Supervisor, error) {
	s := &Supervisor{}
	config.writeFailed = func(failure error) { s.writeFailure.CompareAndSwap(nil, &failure) }
	first, err := Start(config)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(config.Listen)
	_, port, _ := net.SplitHostPort(first.Addr().String())
	config.Listen = net.JoinHostPort(host, port) // port 0 must not pick another
	ctx, stop := context.WithCancel(context.Background())
	s.config, s.stop = config, stop
	s.current.Store(first)
	updateInventories(s.config.Dir, false)
	s.watching.Go(func() {
		for failure := s.awaitFailure(ctx); failure != nil; failure = s.awaitFailure(ctx) {
			s.restart(ctx, failure)
		}
	})
	return s, nil
}

// InProcessConn implements [github.com/nats-io/nats.go.InProcessConnProvider].
func (s *Supervisor) InProcessConn() (net.Conn, error) {
	if err := s.Health(); err != nil {
		return nil, err
	}
	return s.current.Load().InProcessConn()
}

// ClientURL stays the same through restarts.
func (s *Supervisor) ClientURL() string { return s.current.Load().ClientURL() }

// Health says why the server is not running, if it is not.
func (s *Supervisor) Health() error {
	if trouble := s.trouble.Load(); trouble != nil {
		return *trouble
	}
	return nil
}

// Stop returns once the server has closed its files.
func (s *Supervisor) Stop() {
	s.stop()
	s.watching.Wait()
	s.stopServer()
}

// stopServer counts a server that has failed as crashed: it may not have written its summary.
func (s *Supervisor) stopServer() {
	Stop(s.current.Load())
	updateInventories(s.config.Dir, s.writeFailure.Load() == nil && s.Health() == nil)
}

// awaitFailure returns nil when ctx ends.
func (s *Supervisor) awaitFailure(ctx context.Context) error {
	for running := s.current.Load(); sleep(ctx, checkInterval); {
		updateInventories(s.config.Dir, false)
		if failure := s.writeFailure.Load(); failure != nil {
			return *failure
		}
		if !running.Running() || !running.JetStreamEnabled() {
			return errors.New("it has stopped storing events; see the log")
		}
	}
	return nil
}

func (s *Supervisor) restart(ctx context.Context, failure error) {
	report := func(cause error) {
		s.trouble.Store(new(fmt.Errorf("the embedded NATS server is stopped until its disk takes writes again: %w", cause)))
	}
	report(failure)
	s.config.Logger.Error("stopping the embedded NATS server: make room on its disk, and it starts again by itself", "data", s.config.Dir, "error", failure)
	s.stopServer()
	for sleep(ctx, probeInterval) {
		var next *server.Server
		err := probe(s.config.Dir)
		if err == nil {
			s.writeFailure.Store(nil)
			next, err = Start(s.config)
		}
		if err == nil {
			s.current.Store(next)
			updateInventories(s.config.Dir, false)
			s.trouble.Store(nil)
			s.config.Logger.Info("the embedded NATS server runs again")
			return
		}
		report(err)
	}
}

func probe(dir string) error {
	path := filepath.Join(dir, "probe")
	defer os.Remove(path)
	return writeSynced(path, make([]byte, probeBytes))
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
