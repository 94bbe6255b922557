package client_test

import (
	"errors"
	"log/slog"
	"net"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

// streamName is not the workers' own, as a client must find a stream of any name.
const streamName = "ADOPTED"

// bed is a client on a real server, which a test can stop, restart or cut off.
type bed struct {
	*client.Client
	t       *testing.T
	options server.Options
	server  *server.Server
	conn    *nats.Conn
	js      jetstream.JetStream
	stream  jetstream.Stream
	cutOff  atomic.Bool
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	b := &bed{t: t, options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}}
	b.options.MaxPayload = 64 << 10 // so that a large document is cheap
	b.start()
	t.Cleanup(func() { b.server.Shutdown() })
	b.conn = b.connect(nats.SetCustomDialer(b))
	b.js, b.Client = must(jetstream.New(b.conn)), must(client.New(b.conn, client.Config{}))
	return b
}

func (b *bed) start() {
	b.server = must(server.NewServer(b.options.Clone()))
	if b.server.Start(); !b.server.ReadyForConnections(testbed.Patience) {
		b.t.Fatal("the server did not start")
	}
	b.options.Port = b.server.Addr().(*net.TCPAddr).Port
}

func (b *bed) connect(options ...nats.Option) *nats.Conn {
	return testbed.Connect(b.t, b.server.ClientURL(), options...)
}

func (b *bed) Dial(network, address string) (net.Conn, error) {
	if b.cutOff.Load() {
		return nil, errors.New("cut off")
	}
	return net.Dial(network, address)
}

// breaking runs something that breaks the client's connection, and waits until the client has noticed.
func (b *bed) breaking(fault func()) {
	broken := b.conn.StatusChanged(nats.RECONNECTING)
	defer b.conn.RemoveStatusListener(broken)
	fault()
	<-broken
}

func (b *bed) stop() { b.breaking(b.server.Shutdown) }

func (b *bed) restart() {
	b.stop()
	b.start()
}

func (b *bed) disconnect() (release func()) {
	b.cutOff.Store(true)
	b.breaking(func() { check(b.server.DisconnectClientByID(must(b.conn.GetClientID()))) })
	return func() { b.cutOff.Store(false) }
}

func (b *bed) withStream(config jetstream.StreamConfig) *bed {
	config.Name, config.Subjects = streamName, []string{"task.>"}
	b.stream = must(b.js.CreateStream(b.t.Context(), config))
	return b
}

func (b *bed) withWorker() *bed {
	testbed.StartWorker(b.t, b.connect(), pipeline.Config{Logger: slog.New(slog.DiscardHandler)})
	return b
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
