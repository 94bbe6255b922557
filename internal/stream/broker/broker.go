// Package broker runs the embedded NATS server.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"golang.org/x/time/rate"

	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	// startPatience allows for recovering a large stream after a crash.
	startPatience = 10 * time.Minute
	// loginPatience allows for a busy machine. The server's own is 2 s.
	loginPatience = 30 * time.Second
)

// Config sets up the server.
type Config struct {
	// Listen is host:port. Port 0 picks a free one.
	Listen string
	Dir    string
	// SyncAlways acknowledges an event only once it is on disk. Otherwise the disk is synced every second.
	SyncAlways bool
	// Domain is the name by which clients may address the server's JetStream.
	Domain subject.Domain
	Access Access
	Logger *slog.Logger

	writeFailed func(error)
}

// Access says who may connect. With nothing set, this process's user and root may, on loopback.
type Access struct {
	Token          string
	User, Password string
	// NKey is a user's public key.
	NKey string
	// TLS, if it requires client certificates, is authentication too.
	TLS *tls.Config
}

func (a Access) isRestricted() bool {
	return a.Token != "" || a.Password != "" || a.NKey != "" || a.TLS != nil && a.TLS.ClientAuth == tls.RequireAndVerifyClientCert
}

// ownUserOnly stands in for credentials.
type ownUserOnly struct {
	server  *server.Server
	logger  *slog.Logger
	logging rate.Sometimes
}

// Check logs the reason for a refusal, as the server has no way to send one.
func (o *ownUserOnly) Check(client server.ClientAuthentication) bool {
	err := private.CheckPeer(o.server.Addr(), client.RemoteAddress())
	if err != nil {
		o.logging.Do(func() {
			o.logger.Warn("refused a client: to share this worker, give it and its clients the same TASKBRIEF_TOKEN", "reason", err)
		})
	}
	return err == nil
}

// Start returns once the server takes connections. Stop it with [Stop].
func Start(config Config) (*server.Server, error) {
	ownKey, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	options, err := serverOptions(config, ownKey)
	if err != nil {
		return nil, err
	}
	menders, err := mendStreams(config.Dir, config.Logger)
	if err != nil {
		return nil, err
	}
	stored := storedConsumers(config.Dir)
	guard := &ownUserOnly{logger: config.Logger, logging: rate.Sometimes{Interval: time.Minute}}
	if !config.Access.isRestricted() && private.KnowsPeers() {
		options.CustomClientAuthentication = guard
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	guard.server = s
	log := &serverLog{logger: config.Logger.With("part", "nats"), fatal: make(chan error, 1), writeFailed: config.writeFailed, menders: menders}
	s.SetLogger(log, false, false)
	s.Start()
	for deadline := time.Now().Add(startPatience); ; {
		ready := s.ReadyForConnections(10 * time.Millisecond)
		select {
		case err = <-log.fatal:
		default:
			switch {
			case ready:
				if err = checkRecovered(s, config.Dir, stored, config.Logger); err == nil {
					err = startOwnClient(s, config, ownKey)
				}
				if err == nil {
					return s, nil
				}
			case time.Now().Before(deadline):
				continue
			default:
				err = errors.New("it did not get ready")
			}
		}
		Stop(s)
		return nil, fmt.Errorf("start the embedded NATS server with its data in %s: %w", config.Dir, err)
	}
}

// startOwnClient settles whether the streams allow batches, and serves erasures. It connects with the clients' credentials.
// Of an NKey it knows only the public half, so it has one of its own.
func startOwnClient(s *server.Server, config Config, ownKey nkeys.KeyPair) error {
	options := []nats.Option{
		nats.InProcessServer(s), nats.Name("taskbrief eraser"), nats.MaxReconnects(-1), nats.Timeout(loginPatience),
		nats.Token(config.Access.Token), nats.UserInfo(config.Access.User, config.Access.Password),
	}
	if config.Access.NKey != "" {
		own, _ := ownKey.PublicKey() // a new pair has one
		options = append(options, nats.Nkey(own, ownKey.Sign))
	}
	conn, err := nats.Connect("", options...)
	if err != nil {
		return err
	}
	go func() {
		s.WaitForShutdown()
		conn.Close()
	}()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	if !config.SyncAlways {
		if err := disallowBatches(context.Background(), js); err != nil {
			config.Logger.Warn("could not turn off the stream's batches, which slow bulk loads down", "error", err)
		}
	}
	return serveErasures(js, config)
}

// Stop returns once the server has closed its files.
func Stop(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

func serverOptions(config Config, ownKey nkeys.KeyPair) (*server.Options, error) {
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %s is not an address (%w): write it as 127.0.0.1:4222", config.Listen, err)
	}
	if !address.IP.IsLoopback() && !config.Access.isRestricted() {
		return nil, fmt.Errorf("--listen %s is open to other machines, and anyone there could read every session: set --token, --user and --password, --nkey or --tls-ca, or listen on 127.0.0.1", config.Listen)
	}
	// The server would find a taken port only after recovering its streams.
	probe, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another address with --listen, or join a server that runs there with --nats nats://%s", config.Listen, errors.Unwrap(err), config.Listen)
	}
	_ = probe.Close()

	host, _, _ := net.SplitHostPort(address.String())
	options := &server.Options{
		ServerName:      journal.EmbeddedPrefix + strconv.Itoa(address.Port),
		Host:            host,
		Port:            address.Port,
		NoSigs:          true,
		JetStream:       true,
		JetStreamDomain: string(config.Domain),
		JetStreamLimits: server.JSLimitOpts{MaxBatchTimeout: batchTimeout},
		StoreDir:        config.Dir,
		SyncAlways:      config.SyncAlways,
		SyncInterval:    time.Second,
		AuthTimeout:     loginPatience.Seconds(),
		Authorization:   config.Access.Token,
		Username:        config.Access.User,
		Password:        config.Access.Password,
		TLSConfig:       config.Access.TLS,
	}
	if address.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if key := config.Access.NKey; key != "" {
		own, _ := ownKey.PublicKey() // a new pair has one
		options.Nkeys = []*server.NkeyUser{{Nkey: key}, {Nkey: own}}
	}
	return options, nil
}

// serverLog passes the server's log to ours. Its notices are chatty, so they count as debug.
type serverLog struct {
	logger      *slog.Logger
	fatal       chan error
	writeFailed func(error)
	menders     map[string]*mender
}

func (l *serverLog) Noticef(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Tracef(string, ...any)              {}

func (l *serverLog) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.logger.Warn(text)
	if err := reportMissed(l.menders, text); err != nil {
		l.Fatalf("note a lost block: %v", err)
	}
}

// Errorf is the only place where the server tells of every failed write. Its health check misses those of an erasure.
func (l *serverLog) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	// It takes a batch whose last event has been removed for a half-written one. No half-written one was acknowledged.
	if strings.Contains(text, "Failed restoring partial batch write") {
		l.logger.Debug(text)
		return
	}
	l.logger.Error(text)
	if l.writeFailed != nil && strings.Contains(strings.ToLower(text), "critical write error") {
		l.writeFailed(errors.New(text))
	}
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
