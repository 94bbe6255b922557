package document

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Place is where in a ready event a document is quoted.
type Place string

// The places. The agent is given all but a near miss, which is only named, and a definition: the task's own, or the
// subject and description that come with a result.
const (
	Hit        Place = "hit"
	Pinned     Place = "pinned"
	Restored   Place = "restored"
	Dependency Place = "dependency"
	Attempt    Place = "previous attempt"
	NearMiss   Place = "near miss"
	Definition Place = "definition"
)

// Quote is one use of a document.
type Quote struct {
	event.Key
	Place Place
	// Score is set for what a search found.
	Score float64
}

// QuotingSubject matches the ready events that may quote a session's documents. A scope's may be in any session's.
func QuotingSubject(ns subject.Namespace, session string) string {
	if strings.HasPrefix(session, subject.ScopePrefix) {
		return ns.Event(subject.Ready, "*")
	}
	return ns.Event(subject.Ready, session)
}

// Quotes lists the documents of session that a ready event of the session home quotes.
func Quotes(ready event.Ready, home, session string) []Quote {
	var all []Quote
	add := func(place Place, kind, id string, score float64) {
		all = append(all, Quote{Key: event.Key{Kind: kind, ID: id}, Place: place, Score: score})
	}
	found := func(place Place, hit event.Hit) {
		if hit.Scope == session || hit.Scope == "" && home == session {
			add(place, hit.Kind, hit.ID, hit.Score)
			for _, id := range hit.Turns {
				add(place, event.KindMessage, id, hit.Score)
			}
			if hit.Kind == event.KindResult {
				add(Definition, event.KindTask, hit.ID, 0)
			}
		}
	}
	for _, hit := range ready.Brief.Pinned {
		found(Pinned, hit)
	}
	for _, hit := range ready.Brief.Hits {
		found(Hit, hit)
	}
	for _, hit := range ready.Brief.Restored {
		found(Restored, hit)
	}
	if home == session {
		add(Definition, event.KindTask, ready.ID, 0)
		for _, id := range ready.DependsOn {
			if !slices.Contains(ready.Brief.Missing, id) {
				add(Dependency, event.KindResult, id, 0)
				add(Definition, event.KindTask, id, 0)
			}
		}
		if ready.Attempt > 1 {
			add(Attempt, event.KindResult, ready.ID, 0)
		}
	}
	for _, dropped := range ready.Brief.Dropped {
		found(NearMiss, dropped.Hit)
	}
	return all
}
