package pipeline

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
	"github.com/taskbrief/taskbrief/pipeline/internal/query"
)

var (
	rejectionCodes = []string{
		"invalid_json", "missing_field", "invalid_field", "over_limit", "invalid_session", "session_mismatch", "too_large", "internal_error",
		"too_many_waiting",
	}
	queryStatuses = []int{
		http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests,
		http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
)

// startAtZero makes every series at once. A rate needs the zero before the first event, or an alert misses that event.
func (m *metrics) startAtZero() {
	for _, kind := range subject.Inputs {
		m.inputs.WithLabelValues(kind)
	}
	for _, code := range rejectionCodes {
		m.rejected.WithLabelValues(code)
	}
	for _, cause := range session.Causes {
		m.released.WithLabelValues(string(cause))
	}
	for _, name := range slices.Concat([]string{"status"}, query.OfSession, claims.Requests) {
		for _, status := range queryStatuses {
			m.queries.WithLabelValues(name, strconv.Itoa(status))
		}
	}
}
