package inspector

import "cmp"

// The reasons of a near miss that the pages treat in a way of their own.
const (
	reasonMinScore   = "min_score"
	reasonBudget     = "token_budget"
	reasonInContext  = "in_context"
	reasonHasResult  = "has_result"
	reasonSuperseded = "superseded"
	reasonExpired    = "expired"
	reasonKinds      = "kinds"
	reasonUntil      = "until"
	reasonFewWords   = "few_words"
)

// The reasons that only the inspector gives.
const (
	reasonHeld        = "held"
	reasonHeldEarlier = "held_earlier"
	reasonLater       = "stored_later"
	reasonHitNow      = "hit_now"
	reasonBarredSince = "barred_since"
	reasonDegraded    = "degraded"
	reasonOwn         = "own"
	reasonSearchOff   = "search_off"
	reasonOtherScope  = "other_scope"
	reasonPinnedShare = "pinned_share"
	reasonNotRestored = "not_restored"
	reasonNoResult    = "no_result"
	reasonUnread      = "unread"
	reasonUnrecorded  = "unrecorded"
	reasonUnknown     = "unknown"
)

var reasons = map[string]string{
	reasonMinScore:      "Scores below min_score",
	reasonFewWords:      "Has too few of the task's words to be ranked",
	"max_results":       "Better hits filled max_results",
	reasonBudget:        "No room left in token_budget",
	"duplicate":         "Repeats a hit",
	reasonInContext:     "Already in another part of the context",
	reasonHasResult:     "Its result takes its place",
	"dependent":         "It depends on this task, so it comes after it",
	"docs_limit":        "Two sections of the project's docs are shown already",
	"unfinished_limit":  "Two unfinished tasks are shown already",
	"hidden_by_session": "Hidden by the session's own document",
	reasonSuperseded:    "Superseded by a newer document",
	reasonExpired:       "Had expired",
	reasonKinds:         "Filtered out by kinds",
	"path_prefix":       "Filtered out by path_prefix",
	"exclude":           "Filtered out by exclude",
	"tags":              "Filtered out by tags",
	"exclude_tags":      "Filtered out by exclude_tags",
	"since":             "Filtered out by since",
	reasonUntil:         "Filtered out by until",

	reasonHeld:        "It is in this brief",
	reasonHeldEarlier: "An earlier version is in this brief",
	reasonLater:       "Stored later: this version came after the task",
	reasonHitNow:      "Would be in the brief now, but lost by its score then",
	reasonBarredSince: "Nothing barred it then, so it lost by its score",
	reasonDegraded:    "Perhaps missed because the brief was degraded",
	reasonOwn:         "A task never finds itself",
	reasonSearchOff:   "Search was off",
	reasonOtherScope:  "Its session is not among the task's scopes",
	reasonPinnedShare: "Pinned, but a copy, or past the quarter of token_budget that pinned documents get",
	reasonNotRestored: "Not restored: that takes two of the task's keywords, and room in token_budget",
	reasonNoResult:    "Had no result yet",
	reasonUnread:      "Had no result yet, or it could not be read in time",
	reasonUnrecorded:  "Had a result; the brief does not record whether it fitted",
	reasonUnknown:     "Not known, as a new search failed",
}

// Why words the reason.
func (h hitRow) Why() string {
	why := cmp.Or(reasons[h.Reason], h.Reason)
	if h.Reason == h.presentDefault {
		why += ", as the worker sets it now"
	}
	return why
}

// IsHeld reports the answer that a document was not left out at all.
func (h hitRow) IsHeld() bool { return h.Reason == reasonHeld }
