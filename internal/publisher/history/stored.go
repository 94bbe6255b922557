package history

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Stored is what a session has heard of results. The zero value is an empty session.
type Stored struct {
	Forgets Forgets
	results map[string]storedResult
}

// storedResult is the latest version of a result that the session holds.
type storedResult struct {
	digest     [sha256.Size]byte
	time       time.Time
	tags       []string
	files      int
	isRedacted bool
	hasFailed  bool
}

func newStoredResult(result event.Result) storedResult {
	return storedResult{digestOf(result), result.Time, result.Tags, len(result.Files), isRedacted(result), result.Failed()}
}

// ReadStored asks the stream, so no worker has to run, and it makes no difference which machine sent the results.
func ReadStored(ctx context.Context, stream *journal.Journal, session string) (*Stored, error) {
	s := &Stored{results: map[string]storedResult{}}
	span := journal.Range{Subjects: subjectsOf(stream, session, subject.Result, subject.Forget)}
	return s, stream.Scan(ctx, span, func(record journal.Record) error {
		e := inbound.Read(stream.Namespace, record)
		if e.Session != session {
			return nil
		}
		s.Forgets.apply(e)
		switch input, _ := e.Input(); input := input.(type) {
		case event.Result:
			s.results[input.TaskID] = newStoredResult(input)
		case event.Forget:
			if input.All {
				clear(s.results)
			} else if document.Forgets(input).Names(event.Key{Kind: event.KindResult, ID: input.ID}) {
				delete(s.results, input.ID)
			}
		}
		return nil
	})
}

// isForgotten reports whether a result must stay away. A forget of the whole session asks for a fresh start, but does not
// bring back what was erased.
func (s *Stored) isForgotten(id string) bool {
	named := s.Forgets.Named[id]
	_, isHeld := s.results[id]
	return s.Forgets.Has(event.Key{Kind: event.KindResult, ID: id}) && !isHeld && (named.IsErased || !named.At.Before(s.Forgets.ClearedAt))
}

// isForgottenTurn also counts an erasure of the whole session, since nobody can take a text out of a transcript.
func (s *Stored) isForgottenTurn(turn transcript.Reference) bool {
	_, isHeld := s.results[turn.ID]
	return s.isForgotten(turn.ID) || !isHeld && turn.Began.Before(s.Forgets.ErasedAt)
}

// commitIDs returns the ids of the commits that the session holds, and those of what it has forgotten that may be commits.
func (s *Stored) commitIDs() map[string]bool {
	ids := map[string]bool{}
	for _, id := range slices.Concat(slices.Collect(maps.Keys(s.results)), slices.Collect(maps.Keys(s.Forgets.Named))) {
		if len(id) == idLength && isHash(id) && (s.holds(id, commitTag) || s.isForgotten(id)) {
			ids[id] = true
		}
	}
	return ids
}

// holds reports whether the session's result of an id is one with a source's tag.
func (s *Stored) holds(id, tag string) bool { return slices.Contains(s.results[id].tags, tag) }

// lacks reports whether a source's result is to be sent. It does not overrule somebody else's, nor a board's later state.
func (s *Stored) lacks(result event.Result, tag string) bool {
	held, isHeld := s.results[result.TaskID]
	if !isHeld {
		return !s.isForgotten(result.TaskID)
	}
	isOlder := tag != transcript.Tag && result.Time.Before(held.time)
	return s.holds(result.TaskID, tag) && !isOlder && held.digest != digestOf(result)
}

// knowsMore reports whether the session has the same work with more of its files, as from a clone with a longer log.
func (s *Stored) knowsMore(result event.Result) bool {
	held := s.results[result.TaskID]
	isNews := result.Time.After(held.time) || result.Failed() && !held.hasFailed
	return held.files > len(result.Files) && !isNews
}

func isRedacted(result event.Result) bool {
	return strings.Contains(result.Subject, scrub.Mask) || strings.Contains(result.Description, scrub.Mask) || strings.Contains(result.Output, scrub.Mask)
}

// digestOf leaves out the time of a turn, which its hook and its transcript give a moment apart. It ignores the zone, and only
// counts the files: if a move sent old work again, the worker would take that for the most recent. For the same reason it
// leaves out a commit's declarations, which not every import reads.
func digestOf(result event.Result) [sha256.Size]byte {
	result.Files = make([]string, len(result.Files))
	result.SessionID = ""
	result.Time = result.Time.UTC()
	if slices.Contains(result.Tags, transcript.Tag) {
		result.Time = time.Time{}
	}
	if slices.Contains(result.Tags, commitTag) {
		result.Output = withoutChangedLine(result.Output)
	}
	body, _ := plainjson.Marshal(result) // it was decoded from JSON
	return sha256.Sum256(body)
}
