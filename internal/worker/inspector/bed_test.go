package inspector

import (
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// bed is the pages of a real worker in the namespace acme.
type bed struct {
	*testbed.Bed
	t      *testing.T
	client *client.Client
	pages  http.Handler
	// replays is the folder for their indexes.
	replays string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBed(t *testing.T, config Config) *bed { return newBedOf(t, config, pipeline.Config{}) }

func newBedOf(t *testing.T, config Config, worker pipeline.Config) *bed {
	t.Parallel()
	worker.Namespace = "acme"
	config.Replay.Brief = worker.Brief
	config.Replay.Index.Dir = t.TempDir()
	b := &bed{t: t, Bed: testbed.Start(t, worker), replays: config.Replay.Index.Dir}
	b.client = must(client.New(b.Conn, client.Config{Namespace: "acme"}))
	config.Conn, config.Namespace, config.Server = b.Conn, "acme", b.URL
	config.Listener = &net.TCPAddr{IP: net.IPv6loopback}
	b.pages = must(New(config))
	return b
}

func (b *bed) publish(session string, inputs ...event.Input) {
	for _, input := range inputs {
		must(b.client.Publish(b.t.Context(), session, input))
	}
}

// brief also waits for the stream, which the pages read: a client can hear a ready event just before it is stored.
func (b *bed) brief(session string, task event.Task) event.Ready {
	ctx := b.t.Context()
	ready := must(b.client.Brief(ctx, session, task))
	stream := must(journal.Find(ctx, b.Conn, "acme"))
	testbed.Eventually(b.t, func() error {
		last, err := stream.Last(ctx, stream.Namespace.Event(subject.Ready, ready.SessionID))
		if err == nil && last.Seq < ready.Brief.Seq {
			err = errors.New("the ready event is not stored yet")
		}
		return err
	})
	return ready
}

// visit is an answer, or one part of its page.
type visit struct {
	*httptest.ResponseRecorder
	bed  *bed
	html string
}

// send takes headers as pairs of name and value.
func (b *bed) send(method, path string, form url.Values, headers ...string) visit {
	request := httptest.NewRequestWithContext(b.t.Context(), method, "http://localhost:8090"+path, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for n := 0; n < len(headers); n += 2 {
		if request.Header.Set(headers[n], headers[n+1]); headers[n] == "Host" {
			request.Host = headers[n+1]
		}
	}
	answer := httptest.NewRecorder()
	b.pages.ServeHTTP(answer, request)
	return visit{answer, b, answer.Body.String()}
}

func (b *bed) get(path string, headers ...string) visit {
	return b.send(http.MethodGet, path, nil, headers...)
}

// eventually gets a page until it shows a text.
func (b *bed) eventually(path, text string) (page visit) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		if page = b.get(path); !strings.Contains(page.text(), text) {
			return fmt.Errorf("no %q in: %s", text, strings.Fields(page.text()))
		}
		return nil
	})
	return page
}

func (v visit) is(status int) visit {
	v.bed.t.Helper()
	if v.Code != status {
		v.bed.t.Errorf("got status %d, want %d: %s", v.Code, status, v.text())
	}
	return v
}

// onward follows a redirect, if the answer is one.
func (v visit) onward() visit {
	if v.Code == http.StatusSeeOther {
		return v.bed.get(v.Header().Get("Location"))
	}
	return v
}

func (v visit) part(id string) visit {
	_, rest, _ := strings.Cut(v.html, `id="`+id+`"`)
	v.html, _, _ = strings.Cut(rest, "</section>")
	return v
}

var tag = regexp.MustCompile(`<[^>]*>`)

func (v visit) text() string { return html.UnescapeString(tag.ReplaceAllString(v.html, "")) }

func (v visit) shows(texts ...string) visit {
	v.bed.t.Helper()
	for _, text := range texts {
		if !strings.Contains(v.text(), text) {
			v.bed.t.Errorf("no %q in: %s", text, strings.Fields(v.text()))
		}
	}
	return v
}

func (v visit) lacks(texts ...string) visit {
	v.bed.t.Helper()
	for _, text := range texts {
		if strings.Contains(v.text(), text) {
			v.bed.t.Errorf("%q is in: %s", text, strings.Fields(v.text()))
		}
	}
	return v
}

// link returns the address of the first link whose text starts so.
func (v visit) link(text string) string {
	v.bed.t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(text)).FindStringSubmatch(v.html)
	if found == nil {
		v.bed.t.Fatalf("no link %q in: %s", text, v.html)
	}
	return html.UnescapeString(found[1])
}

func (v visit) follow(text string) visit {
	v.bed.t.Helper()
	path, _, _ := strings.Cut(v.link(text), "#")
	return v.bed.get(path).onward().is(http.StatusOK)
}
