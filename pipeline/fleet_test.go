//go:build unix

package pipeline_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

// fleet is servers and worker processes on loopback, under a load whose every brief can be checked.
type fleet struct {
	t               *testing.T
	random          *rand.Rand
	settings        fleetSettings
	options         []*server.Options
	servers         []*server.Server
	workers, agents []*process
	js              jetstream.JetStream
	url             string
	load
}

type fleetSettings struct {
	servers, workers, agents int
	ackWait, window          time.Duration
	// burst is how many tasks go through each fault.
	burst int
}

func startFleet(t *testing.T, settings fleetSettings) *fleet {
	f := &fleet{t: t, random: chance(t), settings: settings}
	f.startServers()
	f.js = must(jetstream.New(testbed.Connect(t, f.url), jetstream.WithDefaultTimeout(3*time.Second)))
	f.createStream()
	for range settings.workers {
		worker := &process{t: t, childSettings: childSettings{URL: f.url, Dir: t.TempDir(), AckWait: settings.ackWait}}
		worker.start()
		t.Cleanup(worker.finish)
		f.workers = append(f.workers, worker)
	}
	f.awaitReady()
	for n := range settings.agents {
		agent := &process{t: t, childSettings: childSettings{URL: f.url, Agent: fmt.Sprint(n)}}
		agent.start()
		t.Cleanup(agent.finish)
		f.agents = append(f.agents, agent)
	}
	return f
}

func (f *fleet) startServers() {
	var urls, routes []string
	for n := range f.settings.servers {
		options := &server.Options{ServerName: fmt.Sprint("n", n), Host: "127.0.0.1", Port: freePort(), NoSigs: true, NoLog: true, JetStream: true, StoreDir: f.t.TempDir()}
		if f.settings.servers > 1 {
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: freePort()}
		}
		f.options = append(f.options, options)
		urls = append(urls, fmt.Sprint("nats://127.0.0.1:", options.Port))
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", options.Cluster.Port))
	}
	f.url, f.servers = strings.Join(urls, ","), make([]*server.Server, len(f.options))
	for n, options := range f.options {
		if f.settings.servers > 1 {
			options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		}
		f.startServer(n)
		f.t.Cleanup(func() { f.stopServer(n) })
	}
}

func (f *fleet) startServer(n int) {
	f.servers[n] = must(server.NewServer(f.options[n].Clone()))
	f.servers[n].Start()
	if !f.servers[n].ReadyForConnections(testbed.Patience) {
		f.t.Fatal("a server did not start")
	}
}

func (f *fleet) stopServer(n int) {
	f.servers[n].Shutdown()
	f.servers[n].WaitForShutdown()
}

// freePort picks from below the range that the system hands out, so that nothing takes it while its server restarts.
func freePort() int {
	for {
		port := 10000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			check(listener.Close())
			return port
		}
	}
}

func (f *fleet) streamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "TASKS", Subjects: []string{"task.>"}, Discard: jetstream.DiscardNew, Metadata: map[string]string{"taskbrief.format": "1"},
		Replicas: f.settings.servers, Duplicates: f.settings.window,
	}
}

// createStream also serves to change a stream that a worker was quicker to make.
func (f *fleet) createStream() {
	f.eventually(func() error {
		_, err := f.js.CreateOrUpdateStream(context.Background(), f.streamConfig())
		return err
	})
}

func (f *fleet) stream() (stream jetstream.Stream) {
	f.eventually(func() (err error) {
		stream, err = f.js.Stream(context.Background(), "TASKS")
		return err
	})
	return stream
}

func (f *fleet) eventually(check func() error) {
	f.t.Helper()
	testbed.Eventually(f.t, check)
}

func (f *fleet) awaitReady() {
	f.t.Helper()
	for _, worker := range f.workers {
		f.eventually(worker.ready)
	}
}

func (f *fleet) anyWorker() *process { return f.workers[f.random.IntN(len(f.workers))] }

// process is a worker or an agent in a process of its own.
type process struct {
	t *testing.T
	childSettings
	command   *exec.Cmd
	readiness string
	log       logBuffer
}

func (p *process) start() {
	p.command = exec.Command(must(os.Executable()))
	p.command.Env = append(os.Environ(), childVariable+"="+string(bodyOf(p.childSettings)), "GORACE=atexit_sleep_ms=0")
	p.command.Stderr = &p.log
	must(p.command.StdinPipe()) // open for as long as this process lives
	out := must(p.command.StdoutPipe())
	check(p.command.Start())
	p.readiness = "http://" + strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

func (p *process) signal(signal syscall.Signal) { check(p.command.Process.Signal(signal)) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	_ = p.command.Wait()
}

// stop fails the test unless the worker drains, leaks no goroutine and exits with 0.
func (p *process) stop() {
	p.signal(syscall.SIGTERM)
	if err := p.command.Wait(); err != nil {
		p.t.Errorf("a worker did not stop cleanly: %v", err)
	}
}

func (p *process) finish() {
	if p.command.ProcessState == nil {
		p.signal(syscall.SIGCONT)
		p.stop()
	}
	if log := p.log.String(); p.t.Failed() {
		p.t.Logf("the end of a worker's log:\n%s", log[max(0, len(log)-6000):])
	}
}

func (p *process) ready() error {
	direct := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := direct.Get(p.readiness)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reason, _ := io.ReadAll(reply.Body); len(reason) > 0 {
		return errors.New(string(reason))
	}
	return nil
}

// logs returns a check that the worker logs a text from now on, which proves that a fault reached it.
func (p *process) logs(text string) func() error {
	from := len(p.log.String())
	return func() error {
		if !strings.Contains(p.log.String()[from:], text) {
			return fmt.Errorf("the worker has not logged %q", text)
		}
		return nil
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
