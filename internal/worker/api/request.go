package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
)

const (
	maxBodyBytes = 8 << 20
	// memoryBytes bounds what all bodies hold beyond their first smallBodyBytes, so large ones never keep out small ones.
	memoryBytes    = 64 << 20
	smallBodyBytes = 64 << 10
	// maxServing bounds the requests whose bodies have arrived.
	maxServing = 1024
)

// request is an HTTP request with its body.
type request struct {
	*http.Request
	grant   gate.Grant
	session string
	body    []byte
}

var (
	errBusy     = newProblem(http.StatusTooManyRequests, "busy", "too many requests are being served, and nothing was stored: try again")
	errTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large", "a body holds at most %d MiB: send a long document in parts", maxBodyBytes>>20)
)

// read checks and reads a request. Its place and its share of the memory are held until release.
func (a *api) read(w http.ResponseWriter, r *request) (release func(), err error) {
	isBodiless := r.PathValue("claim") != "" && r.ContentLength == 0
	if r.Method == http.MethodPost && !isBodiless {
		if !r.hasUsableType() {
			return nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body with Content-Type: application/json; only an input may be application/cloudevents+json")
		}
		if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body without a Content-Encoding")
		}
	}
	if err := subject.CheckSession(r.session); err != nil && r.session != "" {
		return nil, newProblem(http.StatusBadRequest, "invalid_session", "%v", err)
	}
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	body := &meteredBody{memory: a.memory}
	err = body.receive(w, r.Request)
	if err == nil && !a.serving.TryAcquire(1) {
		err = errBusy
	}
	if err != nil {
		body.release()
		return nil, err
	}
	r.body = body.data
	return func() { body.release(); a.serving.Release(1) }, nil
}

// takeInputs has the ends of the routes whose body is an input, which may come in an envelope.
var takeInputs = []string{"tasks", "results", "knowledge", "forget", "enrich", "result"}

// hasUsableType refuses every type that a page may send to any site without asking it first.
func (r *request) hasUsableType() bool {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return kind == "application/json" || kind == "application/cloudevents+json" && slices.Contains(takeInputs, path.Base(r.Pattern))
}

// meteredBody takes its share of the memory as it arrives, so a slow request keeps none from the others by announcing much.
type meteredBody struct {
	data   []byte
	memory *semaphore.Weighted
	share  int64
}

func (b *meteredBody) Write(more []byte) (int, error) {
	needed := max(int64(len(b.data)+len(more))-smallBodyBytes, 0)
	if !b.memory.TryAcquire(needed - b.share) {
		return 0, errBusy
	}
	b.share = needed
	b.data = append(b.data, more...)
	return len(more), nil
}

func (b *meteredBody) release() { b.memory.Release(b.share) }

func (b *meteredBody) receive(w http.ResponseWriter, r *http.Request) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // every server of package http can
	_, err := io.CopyBuffer(b, http.MaxBytesReader(w, r.Body, maxBodyBytes), make([]byte, 4<<10))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return errTooLarge
	case errors.Is(err, errBusy):
		return err
	case err != nil:
		return newProblem(http.StatusRequestTimeout, "incomplete_body", "the body broke off, or took more than %s to arrive", patience)
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end a request that waits for its brief
	return nil
}
