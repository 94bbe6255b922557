package document

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Place is where in a ready event a document is quoted.
type Place string

// The places. The agent is given all but a mention, of which the event only has some words: the title of a near miss, the
// task's own definition, or the subject and description that come with a result. Of a file that is only a
// CodePlace, it is given the names and lines of some declarations.
const (
	Hit        Place = "hit"
	CodePlace  Place = "place"
	Pinned     Place = "pinned"
	Restored   Place = "restored"
	Dependency Place = "dependency"
	Attempt    Place = "previous attempt"
	Mention    Place = "mention"
)

// Quote is one use of a document.
type Quote struct {
	event.Key
	Place Place
	// Score is set for what a search found.
	Score float64
	// Seq is the document's version, or 0 if the event does not say.
	Seq uint64
}

// QuotingSubjects matches the ready events, and then the claims, that may quote a session's documents. A scope's may be in
// any session's.
func QuotingSubjects(ns subject.Namespace, session string) []string {
	if strings.HasPrefix(session, subject.ScopePrefix) {
		session = "*"
	}
	return ns.Events([]string{subject.Ready, subject.Claim}, session)
}

// Given lists, for its claim's event, the documents that a brief gives its agent.
func Given(ready event.Ready) (given []event.Quoted) {
	for _, scope := range append([]string{""}, lists.Distinct(ready.Scopes)...) {
		for _, quote := range Quotes(ready, "", scope) {
			if quote.Place != Mention {
				given = append(given, event.Quoted{Key: quote.Key, Scope: scope, Place: string(quote.Place), Score: quote.Score, Seq: quote.Seq})
			}
		}
	}
	return given
}

// ClaimQuotes is [Quotes] for a claim.
func ClaimQuotes(claim event.ClaimEvent, home, session string) (quotes []Quote) {
	for _, given := range claim.Documents {
		if cmp.Or(given.Scope, home) == session {
			quotes = append(quotes, Quote{Key: given.Key, Place: Place(given.Place), Score: given.Score, Seq: given.Seq})
		}
	}
	return quotes
}

// Quotes lists the documents of session that a ready event of the session home quotes.
func Quotes(ready event.Ready, home, session string) []Quote {
	var all []Quote
	add := func(place Place, kind, id string, score float64, seq uint64) {
		all = append(all, Quote{Key: event.Key{Kind: kind, ID: id}, Place: place, Score: score, Seq: seq})
	}
	found := func(place Place, hit event.Hit) {
		if hit.Scope == session || hit.Scope == "" && home == session {
			add(place, hit.Kind, hit.ID, hit.Score, hit.Seq)
			for _, id := range hit.Turns {
				add(place, event.KindMessage, id, hit.Score, 0)
			}
			if hit.Kind == event.KindResult {
				add(Mention, event.KindTask, hit.ID, 0, 0)
			}
		}
	}
	for _, hit := range ready.Brief.Pinned {
		found(Pinned, hit)
	}
	for _, hit := range ready.Brief.Hits {
		found(Hit, hit)
	}
	for _, place := range ready.Brief.Places {
		isListed := slices.ContainsFunc(all, func(q Quote) bool { return q.Kind == event.KindCode && q.ID == place.Path })
		if !isListed {
			found(CodePlace, place.File())
		}
	}
	for _, hit := range ready.Brief.Restored {
		found(Restored, hit)
	}
	for _, hit := range resultsOf(ready) {
		if hit.Score = 0; hit.Via == viaAttempt {
			found(Attempt, hit)
		} else {
			found(Dependency, hit)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ready.Brief.Inputs)) {
		isShown := slices.ContainsFunc(ready.Brief.Results, func(hit event.Hit) bool { return hit.ID == id })
		if !isShown {
			found(Dependency, event.Hit{Kind: event.KindResult, ID: id})
		}
	}
	for _, dropped := range ready.Brief.Dropped {
		found(Mention, dropped.Hit)
	}
	if home == session {
		add(Mention, event.KindTask, ready.ID, 0, 0)
	}
	return all
}

const viaAttempt = "attempt"

// resultsOf returns the dependencies and attempts that a brief holds. An earlier release recorded neither those nor its
// options, so its briefs are taken to hold all that their tasks asked for.
func resultsOf(ready event.Ready) (results []event.Hit) {
	if ready.Brief.Options != nil || slices.Contains(ready.Brief.Omitted, "options") {
		return ready.Brief.Results
	}
	for _, id := range ready.DependsOn {
		if !slices.Contains(ready.Brief.Missing, id) {
			results = append(results, event.Hit{Kind: event.KindResult, ID: id})
		}
	}
	if ready.Attempt > 1 {
		results = append(results, event.Hit{Kind: event.KindResult, ID: ready.ID, Via: viaAttempt})
	}
	return results
}
