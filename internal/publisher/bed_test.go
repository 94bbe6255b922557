package publisher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
)

// bed runs command lines against a real server and worker.
type bed struct {
	t      *testing.T
	url    string
	js     jetstream.JetStream
	folder string
	worker *testbed.Worker
}

func newBed(t *testing.T) *bed { return newBedWith(t, pipeline.Config{}) }

func newBedWith(t *testing.T, config pipeline.Config) *bed {
	started := testbed.Start(t, config)
	js, err := jetstream.New(started.Conn)
	if err != nil {
		t.Fatal(err)
	}
	return &bed{t: t, url: started.URL, js: js, folder: t.TempDir(), worker: started.Worker}
}

// publish stores a body without the client's checks.
func (b *bed) publish(subject, body string) {
	b.t.Helper()
	if _, err := b.js.Publish(b.t.Context(), subject, []byte(body)); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) file(name, text string) string {
	b.t.Helper()
	path := filepath.Join(b.folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		b.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.t.Fatal(err)
	}
	return path
}

type outcome struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func (b *bed) run(args ...string) outcome { return b.pipe("", args...) }

func (b *bed) pipe(stdin string, args ...string) outcome {
	ctx, cancel := context.WithTimeout(b.t.Context(), testbed.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	code := Run(ctx, append([]string{"--nats", b.url}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return outcome{b.t, args, code, stdout.String(), stderr.String()}
}

// background is a command that is still running.
type background struct {
	t      *testing.T
	ended  chan outcome
	mu     sync.Mutex
	output strings.Builder
}

func (c *background) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(data)
}

func (b *bed) start(args ...string) *background {
	c := &background{t: b.t, ended: make(chan outcome, 1)}
	go func() {
		ctx, cancel := context.WithTimeout(b.t.Context(), testbed.Patience)
		defer cancel()
		var stdout, stderr strings.Builder
		code := Run(ctx, append([]string{"--nats", b.url}, args...), nil, io.MultiWriter(&stdout, c), io.MultiWriter(&stderr, c))
		c.ended <- outcome{b.t, args, code, stdout.String(), stderr.String()}
	}()
	return c
}

// says returns once the command has printed a text, on either of its outputs.
func (c *background) says(text string) *background {
	c.t.Helper()
	testbed.Eventually(c.t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !strings.Contains(c.output.String(), text) {
			return fmt.Errorf("no %q in:\n%s", text, &c.output)
		}
		return nil
	})
	return c
}

func (c *background) end() outcome { return <-c.ended }

// prints checks that the command succeeded and printed each text, and returns its output.
func (o outcome) prints(texts ...string) string {
	o.t.Helper()
	o.check(0, o.stdout, texts)
	return o.stdout
}

func (o outcome) fails(code int, texts ...string) {
	o.t.Helper()
	o.check(code, o.stderr, texts)
}

func (o outcome) check(code int, output string, texts []string) {
	o.t.Helper()
	ok := o.code == code
	for _, text := range texts {
		ok = ok && strings.Contains(output, text)
	}
	if !ok {
		o.t.Errorf("%q: got code %d, want %d with %q\nstdout: %.2000s\nstderr: %s", o.args, o.code, code, texts, o.stdout, o.stderr)
	}
}

// delayFirst returns the address of a relay to the server, which calls meanwhile before it passes on the first bytes with a text.
func (b *bed) delayFirst(text string, meanwhile func()) string {
	listener, err := new(net.ListenConfig).Listen(b.t.Context(), "tcp", "127.0.0.1:0")
	must(b.t, err)
	server, err := new(net.Dialer).DialContext(b.t.Context(), "tcp", strings.TrimPrefix(b.url, "nats://"))
	must(b.t, err)
	b.t.Cleanup(func() { _ = errors.Join(listener.Close(), server.Close()) })
	once := sync.OnceFunc(meanwhile)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(conn, server) }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = conn.Read(buffer)
			if strings.Contains(string(buffer[:n]), text) {
				once()
			}
			_, _ = server.Write(buffer[:n])
		}
	}()
	return "nats://" + listener.Addr().String()
}
