package inspector

import "cmp"

// The engine's reasons that the pages also go by.
const (
	reasonBudget    = "token_budget"
	reasonInContext = "in_context"
	reasonHasResult = "has_result"
)

// The answers for a document that the engine did not pass over.
const (
	reasonHeld          = "held"
	reasonLater         = "stored_later"
	reasonLaterOrPruned = "later_or_pruned"
	reasonOtherScope    = "other_scope"
	reasonNoResult      = "no_result"
	reasonUnread        = "unread"
	reasonUnrecorded    = "unrecorded"
	reasonUnknown       = "unknown"
)

var reasons = map[string]string{
	"min_score":         "Scores below min_score",
	"few_words":         "Has too few of the task's words",
	"max_results":       "Better hits filled max_results",
	reasonBudget:        "No room left in token_budget",
	"duplicate":         "Repeats another document of the brief",
	reasonInContext:     "Already in another part of the context",
	reasonHasResult:     "Its result takes its place",
	"dependent":         "It depends on this task, so it comes after it",
	"docs_limit":        "Two sections of the project's docs are shown already",
	"unfinished_limit":  "Two unfinished tasks are shown already",
	"pinned_limit":      "Other pinned documents left no room for it",
	"hidden_by_session": "Hidden by the session's own document",
	"scope_segment":     "A scope's conversation is never restored",
	"own_task":          "A task never finds itself",
	"enabled":           "Search was off",
	"superseded":        "Superseded by a newer document",
	"expired":           "Had expired",

	reasonHeld:          "It is in this brief",
	reasonLater:         "Stored later: its session did not hold it then",
	reasonLaterOrPruned: "Stored later, or its version of the time has been pruned",
	reasonOtherScope:    "Its session is not among the task's scopes",
	reasonNoResult:      "Had no result yet",
	reasonUnread:        "Had no result yet, or it could not be read in time",
	reasonUnrecorded:    "The brief does not record whether it had a result that fitted",
	reasonUnknown:       "Not known without a replay",
}

// Why words the reason. Any that is not listed is the name of a filter.
func (h hitRow) Why() string {
	why := cmp.Or(reasons[h.Reason], "Filtered out by "+h.Reason)
	switch {
	case !h.Unsure:
		return why
	case h.Reason == reasonHeld:
		return "Not known for sure. The replay has it as a hit"
	}
	return "Not known for sure. In the replay: " + why
}

// IsHeld reports the answer that a document was not left out at all.
func (h hitRow) IsHeld() bool { return h.Reason == reasonHeld && !h.Unsure }
