package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	maxBodyBytes = 8 << 20
	// memoryBytes bounds the bodies of all requests that are being served. Each counts as minShareBytes at least, which
	// bounds their number too.
	memoryBytes   = 64 << 20
	minShareBytes = 64 << 10
)

// request is an HTTP request with its body.
type request struct {
	*http.Request
	session string
	body    []byte
}

var errTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large", "a body holds at most %d MiB: send a long document in parts", maxBodyBytes>>20)

// read checks and reads a request. Its share of the memory is held until release.
func (a *api) read(w http.ResponseWriter, r *http.Request) (read request, release func(), err error) {
	read = request{Request: r, session: r.PathValue("session")}
	isBodiless := r.PathValue("claim") != "" && r.ContentLength == 0
	if r.Method == http.MethodPost && !isBodiless {
		// A page may send other types to any site without asking it first.
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
			return read, nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body with Content-Type: application/json")
		}
		if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return read, nil, newProblem(http.StatusUnsupportedMediaType, "not_json", "send the body without a Content-Encoding")
		}
	}
	if err := subject.CheckSession(read.session); err != nil && read.session != "" {
		return read, nil, newProblem(http.StatusBadRequest, "invalid_session", "%v", err)
	}
	share := max(r.ContentLength, minShareBytes)
	if r.ContentLength < 0 {
		share = maxBodyBytes
	}
	if share > maxBodyBytes {
		return read, nil, errTooLarge
	}
	if !a.memory.TryAcquire(share) {
		return read, nil, newProblem(http.StatusTooManyRequests, "busy", "too many requests are being served, and nothing was stored: try again")
	}
	read.body, err = readBody(w, r)
	kept := min(max(int64(len(read.body)), minShareBytes), share) // less than the share if no length was announced
	if err != nil {
		kept = 0
	}
	a.memory.Release(share - kept)
	return read, func() { a.memory.Release(kept) }, err
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // every server of package http can
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, newProblem(http.StatusRequestTimeout, "incomplete_body", "the body broke off, or took more than %s to arrive", patience)
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end a request that waits for its brief
	return body, nil
}
