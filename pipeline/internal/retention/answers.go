package retention

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// maxKept bounds the sessions whose answers are kept between forgets, and keptFor what those hold of expired events.
	maxKept = 128
	keptFor = time.Hour
	// maxReading bounds the sessions being read at once, each of which may take a consumer.
	maxReading = 8
)

// answers says which answers quote a session's documents, as far as they have been read. So each is read once, however
// many documents are forgotten.
type answers struct {
	lock    *semaphore.Weighted
	begun   time.Time
	through uint64
	// quotes is by the document's id.
	quotes map[string][]quote
	// rejections has the sequence of each, by that of its input.
	rejections map[uint64]uint64
}

// retainedBrief is a ready event in the stream, or a claim, which names documents but holds none of their text.
type retainedBrief struct {
	// taskSeq is a claim's own sequence, since its brief saw all that was stored before.
	seq, taskSeq uint64
	taskID       string
	isClaim      bool
}

type quote struct {
	*retainedBrief
	kind unique.Handle[string]
	// given is false for a mention: the event has some words of the document, but its agent was not given it.
	given bool
}

// holders finds the answers that hold what a forget names: the briefs that quote it, and the rejections of some inputs.
// It also returns the tasks that were briefed with it, each once and in the order of its first brief.
func (m *Manager) holders(ctx context.Context, d answer.Delivery, forget event.Forget, inputs []uint64) (holding []uint64, briefed []string, err error) {
	p, err := m.awaitTasks(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	a := m.answersOf(d.Session, forget.All)
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer a.lock.Release(1)
	if err := m.readAnswers(ctx, a, d.Session, p.tail); err != nil {
		return nil, nil, err
	}
	for input, rejection := range a.rejections {
		if _, named := slices.BinarySearch(inputs, input); named || forget.All && input < d.Seq {
			holding = append(holding, rejection)
		}
	}
	briefed = []string{}
	listed := map[string]bool{}
	for _, q := range a.quotesOf(forget) {
		if q.taskSeq > d.Seq { // a later task's brief quotes a later document of the same name
			continue
		}
		if !q.isClaim {
			holding = append(holding, q.seq)
		}
		if q.given && !listed[q.taskID] {
			listed[q.taskID] = true
			briefed = append(briefed, q.taskID)
		}
	}
	return holding, briefed, nil
}

// answersOf returns what has been read of a session's answers. After a forget of everything, that is not worth keeping.
func (m *Manager) answersOf(id string, all bool) *answers {
	m.mu.Lock()
	defer m.mu.Unlock()
	a, kept := m.answers.Get(id)
	if !kept {
		a = &answers{lock: semaphore.NewWeighted(1), begun: time.Now(), quotes: map[string][]quote{}, rejections: map[uint64]uint64{}}
	}
	if all {
		m.answers.Remove(id)
	} else {
		m.answers.Add(id, a)
	}
	return a
}

func (m *Manager) dropKeptAnswers(_ context.Context, before time.Time) error {
	for _, id := range m.answers.Keys() {
		if a, kept := m.answers.Peek(id); kept && a.begun.Before(before) {
			m.answers.Remove(id)
		}
	}
	return nil
}

// quotesOf returns the quotes of what a forget names, oldest first.
func (a *answers) quotesOf(forget event.Forget) (found []quote) {
	// A hit shows an id that looks like a secret in its redacted form.
	ids := slices.Compact([]string{forget.ID, scrub.Secrets(forget.ID)})
	if forget.All {
		ids = slices.Collect(maps.Keys(a.quotes))
	}
	for _, id := range ids {
		for _, q := range a.quotes[id] {
			if forget.Kind == "" || forget.Kind == q.kind.Value() {
				found = append(found, q)
			}
		}
	}
	slices.SortFunc(found, func(a, b quote) int { return cmp.Compare(a.seq, b.seq) })
	return found
}

func (m *Manager) readAnswers(ctx context.Context, a *answers, id string, through uint64) error {
	if through <= a.through {
		return nil
	}
	if err := m.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.reading.Release(1)
	ns := m.Journal.Namespace
	quoting := document.QuotingSubjects(ns, id)
	read := m.Journal.Skim
	if strings.HasSuffix(quoting[0], "*") {
		read = m.Journal.Scan
	}
	span := journal.Range{Subjects: append(quoting, ns.Event(subject.Rejected, id)), After: a.through, Through: through}
	err := read(ctx, span, func(record journal.Record) error {
		kind, home := ns.Split(record.Subject)
		switch {
		case kind == subject.Rejected:
			input, _ := answer.InputOf(record)
			a.rejections[cmp.Or(input, record.Seq)] = record.Seq
		case home != id && !bytes.Contains(record.Data, plainStart(id)):
			// Decoding is the costly part, and another session's brief can only quote this one by naming it.
		case kind == subject.Claim:
			a.addClaim(record, home, id)
		default:
			a.addBrief(record, home, id)
		}
		a.through = record.Seq
		return nil
	})
	if err == nil {
		a.through = through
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

func (a *answers) addBrief(record journal.Record, home, id string) {
	var ready event.Ready
	if json.Unmarshal(record.Data, &ready) != nil {
		return // not a worker's
	}
	// Decoded texts may share the whole event's memory.
	brief := &retainedBrief{seq: record.Seq, taskSeq: ready.Brief.Seq, taskID: strings.Clone(ready.ID)}
	a.add(brief, document.Quotes(ready, home, id))
}

func (a *answers) addClaim(record journal.Record, home, id string) {
	var claim event.ClaimEvent
	_ = json.Unmarshal(record.Data, &claim) // one that no worker wrote lists nothing
	a.add(&retainedBrief{seq: record.Seq, taskSeq: record.Seq, taskID: claim.TaskID, isClaim: true}, document.ClaimQuotes(claim, home, id))
}

func (a *answers) add(brief *retainedBrief, quotes []document.Quote) {
	for _, each := range quotes {
		quoted := strings.Clone(each.ID)
		a.quotes[quoted] = append(a.quotes[quoted], quote{brief, unique.Make(each.Kind), each.Place != document.Mention})
	}
}
