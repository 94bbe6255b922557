package enrich

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The codes of the warnings that this package gives.
const (
	codeInvalidOption = "invalid_option"
	codeInvalidScope  = "invalid_scope"
	codeUnknownRole   = "unknown_role"
	codeLimit         = "over_limit"
	codeOverBudget    = "over_budget"
	codeSearchFailed  = "search_failed"
	codeSearchTimeout = "search_timeout"
)

const maxWarningBytes = 500

// notes collects what went wrong on the way to a brief or a reply.
type notes struct {
	warnings []event.Warning
	degraded bool
	// partial says that a search gave only some of what it should have.
	partial      bool
	failedScopes []string
}

// warn adds a warning, once. Messages reach logs and may quote anything, so they are redacted and bounded.
func (n *notes) warn(code, format string, args ...any) {
	warning := event.Warning{Code: code, Message: shorten(scrub.Secrets(fmt.Sprintf(format, args...)), maxWarningBytes)}
	if !slices.Contains(n.warnings, warning) {
		n.warnings = append(n.warnings, warning)
	}
}

func (n *notes) adopt(warnings []event.Warning) {
	for _, warning := range warnings {
		n.warn(warning.Code, "%s", warning.Message)
	}
}

// degrade records that a step failed, so that the outcome may lack something.
func (n *notes) degrade(step string, err error) {
	n.degraded = true
	if errors.Is(err, context.DeadlineExceeded) {
		n.warn(codeSearchTimeout, "%s ran out of time: %v", step, err)
	} else {
		n.warn(codeSearchFailed, "%s failed: %v", step, err)
	}
}

// degradeBy records the warnings of a search that partly failed. A skipped event is none of those: the search was
// whole, and every later one will lack that event too.
func (n *notes) degradeBy(warnings []event.Warning) {
	if slices.ContainsFunc(warnings, func(w event.Warning) bool { return w.Code != "event_skipped" }) {
		n.degraded, n.partial = true, true
	}
	n.adopt(warnings)
}
