package retention

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unique"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// briefs holds the ready events that quote a session's documents, up to a sequence.
type briefs struct {
	through uint64
	// quotes is by the document's id.
	quotes map[string][]quote
}

type retainedBrief struct {
	target
	taskSeq uint64
	taskID  string
}

type quote struct {
	*retainedBrief
	kind unique.Handle[string]
	// given is false for the definition of a task, which the event has text of, but did not find for its agent.
	given bool
}

// holders finds the ready events that hold what a forget names, and the tasks that were briefed with it, each once and
// in the order of its first brief.
func (k *Keeper) holders(ctx context.Context, d answer.Delivery, forget event.Forget) (holding []target, briefed []string, err error) {
	p, err := k.awaitTasks(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	var quotes []quote
	err = k.shelf.use(ctx, d.Session, forget.All, func(c *contents) error {
		if err := k.readBriefs(ctx, c, d.Session, p.tail); err != nil {
			return err
		}
		quotes = c.briefs.quotesOf(forget)
		return nil
	})
	slices.SortFunc(quotes, func(a, b quote) int { return cmp.Compare(a.seq, b.seq) })
	briefed, listed := []string{}, map[string]bool{}
	for _, q := range quotes {
		if q.taskSeq > d.Seq { // a later task's brief quotes a later document of the same name
			continue
		}
		if holding = append(holding, q.target); q.given && !listed[q.taskID] {
			briefed, listed[q.taskID] = append(briefed, q.taskID), true
		}
	}
	return slices.Compact(holding), briefed, err
}

func (b *briefs) quotesOf(forget event.Forget) (found []quote) {
	if forget.All {
		for _, quotes := range b.quotes {
			found = append(found, quotes...)
		}
		return found
	}
	// A hit shows an id that looks like a secret in its redacted form.
	for _, id := range slices.Compact([]string{forget.ID, scrub.Secrets(forget.ID)}) {
		for _, q := range b.quotes[id] {
			if forget.Kind == "" || forget.Kind == q.kind.Value() {
				found = append(found, q)
			}
		}
	}
	return found
}

func (k *Keeper) readBriefs(ctx context.Context, c *contents, session string, through uint64) error {
	if through <= c.briefs.through {
		return nil
	}
	ns := k.Journal.Namespace
	readies, read := document.QuotingSubject(ns, session), k.Journal.Skim
	if strings.HasSuffix(readies, "*") {
		read = k.Journal.Scan
	}
	err := read(ctx, journal.Range{Subjects: []string{readies}, After: c.briefs.through, Through: through}, func(record journal.Record) error {
		// Decoding is the costly part, and another session's brief can only quote this one by naming it.
		if _, home := ns.Split(record.Subject); home == session || bytes.Contains(record.Data, plainStart(session)) {
			c.briefs.add(record, home, session)
		}
		c.briefs.through = record.Seq
		c.read++
		return nil
	})
	if err == nil {
		c.briefs.through = through
	}
	return err
}

// plainStart returns a text up to the first character that JSON might escape.
func plainStart(text string) []byte {
	if end := strings.IndexFunc(text, func(r rune) bool { return r > '~' || strings.ContainsRune(`"\/<>&`, r) }); end >= 0 {
		text = text[:end]
	}
	return []byte(text)
}

func (b *briefs) add(record journal.Record, home, session string) {
	var ready event.Ready
	if json.Unmarshal(record.Data, &ready) != nil {
		return // not a worker's
	}
	if b.quotes == nil {
		b.quotes = map[string][]quote{}
	}
	// Decoded texts may share the whole event's memory.
	brief := &retainedBrief{target: targetOf(record), taskSeq: ready.Brief.Seq, taskID: strings.Clone(ready.ID)}
	for _, each := range document.Quotes(ready, home, session) {
		id := strings.Clone(each.ID)
		b.quotes[id] = append(b.quotes[id], quote{brief, unique.Make(each.Kind), each.Place != document.Definition})
	}
}
