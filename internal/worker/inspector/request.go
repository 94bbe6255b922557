package inspector

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// maxFormBytes has room for a task of 1 MiB with every byte escaped.
const maxFormBytes = 4 << 20

// problem is an error that is worded for the visitor.
type problem struct {
	Status  int
	Message string
}

func (p problem) Error() string { return p.Message }

func badRequest(format string, args ...any) error {
	return problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return problem{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

// redirect sends the visitor on to another address.
type redirect string

func (r redirect) Error() string { return "see " + string(r) }

// address takes parameters as pairs of name and value, and leaves out those that are empty or 0.
func address(path string, parameters ...any) string {
	var query []string
	for n := 0; n < len(parameters); n += 2 {
		if value := parameters[n+1]; value != "" && value != 0 && value != uint64(0) {
			query = append(query, fmt.Sprint(parameters[n], "=", url.QueryEscape(fmt.Sprint(value))))
		}
	}
	return strings.TrimSuffix(path+"?"+strings.Join(query, "&"), "?")
}

// parameter is without the spaces that come along when a name is pasted.
func parameter(r *http.Request, name string) string { return strings.TrimSpace(r.FormValue(name)) }

func readForm(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodPost {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(pageTimeout)) // every real connection has one
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return badRequest("The request cannot be read: %v.", err)
	}
	return nil
}

// seqParameter returns 0 for a parameter that is not given.
func seqParameter(r *http.Request, name string) (uint64, error) {
	text := parameter(r, name)
	if text == "" {
		return 0, nil
	}
	seq, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, badRequest("%s must be a sequence number, not %.40q.", name, text)
	}
	return seq, nil
}

// sessionParameter returns a session that is safe to put in a subject.
func sessionParameter(r *http.Request) (string, error) {
	session := parameter(r, "session")
	if err := subject.CheckSession(session); err != nil {
		return "", badRequest("This session cannot be used: %v.", err)
	}
	return session, nil
}

// isRefresh reports whether the page's script sent the request, rather than the visitor.
func isRefresh(r *http.Request) bool { return r.Header.Get("X-Refresh") != "" }
