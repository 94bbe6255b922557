package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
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
	session string
	body    []byte
}

var (
	errBusy     = newProblem(http.StatusTooManyRequests, "busy", "too many requests are being served, and nothing was stored: try again")
	errTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large", "a body holds at most %d MiB: send a long document in parts", maxBodyBytes>>20)
)

// read checks and reads a request. Its place and its share of the memory are held until release.
func (a *api) read(w http.ResponseWriter, r *http.Request) (read request, release func(), err error) {
	read = request{Request: r, session: r.PathValue("session")}
	isBodiless := r.PathValue("claim") != "" && r.ContentLength == 0
	if r.Method == http.MethodPost && !isBodiless {
		// A page may send other types to any site without asking it first.
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" && kind != "application/cloudevents+json" {
			return read, nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body with Content-Type: application/json, or one CloudEvent as application/cloudevents+json")
		}
		if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return read, nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body without a Content-Encoding")
		}
	}
	if err := subject.CheckSession(read.session); err != nil && read.session != "" {
		return read, nil, newProblem(http.StatusBadRequest, "invalid_session", "%v", err)
	}
	if r.ContentLength > maxBodyBytes {
		return read, nil, errTooLarge
	}
	body := &meteredBody{memory: a.memory}
	err = body.receive(w, r)
	if err == nil && !a.serving.TryAcquire(1) {
		err = errBusy
	}
	if err != nil {
		body.release()
		return read, nil, err
	}
	read.body = body.data
	return read, func() { body.release(); a.serving.Release(1) }, nil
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
