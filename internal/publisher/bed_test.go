package publisher

import (
	"context"
	"os"
	"path/filepath"
	"strings"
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
}

func newBed(t *testing.T) *bed {
	started := testbed.Start(t, pipeline.Config{})
	js, err := jetstream.New(started.Conn)
	if err != nil {
		t.Fatal(err)
	}
	return &bed{t: t, url: started.URL, js: js, folder: t.TempDir()}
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
