package history

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// stored is the latest that a session has heard of one result.
type stored struct {
	digest [sha256.Size]byte
	// isSettled says that somebody else published the result, or forgot it. History does not overrule either.
	isSettled bool
}

// New returns the results that a session lacks, or holds in an older form. It asks the stream, so no worker has to
// run, and it makes no difference which machine sent the rest.
func (p *Past) New(ctx context.Context, stream *journal.Journal, session string) ([]event.Result, error) {
	kinds := []string{subject.Result, subject.Forget}
	subjects := append(stream.Namespace.Events(kinds, session), stream.Namespace.Events(kinds, "")...)
	held := map[string]stored{}
	err := stream.Scan(ctx, journal.Range{Subjects: subjects}, func(record journal.Record) error {
		e := inbound.Read(stream.Namespace, record)
		if e.Session != session {
			return nil
		}
		switch input, _ := e.Input(); input := input.(type) {
		case event.Result:
			held[input.TaskID] = stored{digest: digestOf(input), isSettled: !slices.Contains(input.Tags, p.tag)}
		case event.Forget:
			if input.All {
				clear(held)
			} else if document.Forgets(input).Names(event.Key{Kind: event.KindResult, ID: input.ID}) {
				held[input.ID] = stored{isSettled: true}
			}
		}
		return nil
	})
	return slices.DeleteFunc(slices.Clone(p.Results), func(result event.Result) bool {
		return held[result.TaskID].isSettled || held[result.TaskID].digest == digestOf(result)
	}), err
}

// digestOf leaves out the time of a turn, which its hook and its transcript give a moment apart. It only counts the
// files: if a move sent old work again, the worker would take that for the most recent.
func digestOf(result event.Result) [sha256.Size]byte {
	result.Files = make([]string, len(result.Files))
	result.SessionID = ""
	if slices.Contains(result.Tags, transcript.Tag) {
		result.Time = time.Time{}
	}
	body, _ := plainjson.Marshal(result) // it was decoded from JSON
	return sha256.Sum256(body)
}
