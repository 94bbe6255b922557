package retention

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// target is an event to erase.
type target struct {
	seq     uint64
	subject string
	bytes   int
	// mayWait marks a task that is acknowledged before it has its answer.
	mayWait bool
}

func targetOf(record journal.Record) target {
	return target{seq: record.Seq, subject: record.Subject, bytes: len(record.Subject) + len(record.Data)}
}

// inputs holds a session's inputs and their rejections, each up to a sequence. Valid forgets are left out: they hold only
// ids, and an absent worker must still find them.
type inputs struct {
	through, rejectedThrough uint64
	// byID has the inputs whose id could not be read under the empty one.
	byID map[string][]input
	// rejections is by the sequence of the input.
	rejections map[uint64]target
}

type input struct {
	target
	// kind is that of its document. It is empty for a rejected input, which holds the document's text too.
	kind string
}

// findTargets lists the inputs before a sequence that hold what a forget names, their rejections, and the briefs, oldest
// first. It leaves out those that have gone since they were read.
func (k *Keeper) findTargets(ctx context.Context, session string, forget event.Forget, before uint64, briefs []target) (targets []target, err error) {
	err = k.shelf.use(ctx, session, forget.All, func(c *contents) error {
		if err := k.readInputs(ctx, c, session); err != nil {
			return err
		}
		targets = append(c.inputs.named(k.Journal.Namespace, forget, before), briefs...)
		return nil
	})
	slices.SortFunc(targets, func(a, b target) int { return cmp.Compare(a.seq, b.seq) })
	if forget.All {
		return targets, err
	}
	targets = slices.DeleteFunc(targets, func(t target) bool {
		found := false
		if err == nil {
			_, found, err = k.Journal.At(ctx, t.seq)
		}
		return !found
	})
	return targets, err
}

func (in *inputs) named(ns subject.Namespace, forget event.Forget, before uint64) (targets []target) {
	candidates := in.byID[forget.ID]
	if forget.All {
		candidates = slices.Concat(slices.Collect(maps.Values(in.byID))...)
		for seq, rejection := range in.rejections {
			if seq < before {
				targets = append(targets, rejection)
			}
		}
	}
	for _, each := range candidates {
		carrier, _ := ns.Split(each.subject)
		if each.seq >= before || forget.Kind != "" && each.kind != forget.Kind && (each.kind != "" || !carries(carrier, forget.Kind)) {
			continue
		}
		targets = append(targets, each.target)
		if rejection, found := in.rejections[each.seq]; found && !forget.All {
			targets = append(targets, rejection)
		}
	}
	return targets
}

// carries reports whether an input of one kind can hold a document of another.
func carries(input, document string) bool {
	switch document {
	case event.KindTask:
		return input == subject.Created
	case event.KindResult:
		return input == subject.Result
	}
	return input == subject.Knowledge
}

// readInputs reads as far as the follower has come, which serves the erasures behind this one too.
func (k *Keeper) readInputs(ctx context.Context, c *contents, session string) error {
	ns, in, through := k.Journal.Namespace, &c.inputs, k.Sessions.Position().Seq
	if in.byID == nil {
		in.byID, in.rejections = map[string][]input{}, map[uint64]target{}
	}
	err := k.Sessions.Replay(ctx, session, in.through, through, func(record journal.Record) error {
		parsed, fault := inbound.Parse(ns, record)
		key, isDocument := document.KeyOf(record.Seq, parsed)
		if fault != nil {
			key.ID = fault.ID
		}
		if id := strings.Clone(key.ID); isDocument || fault != nil {
			held := input{targetOf(record), strings.Clone(key.Kind)}
			held.mayWait = waiting.Holds(record, parsed)
			in.byID[id] = append(in.byID[id], held)
		}
		in.through = record.Seq
		c.read++
		return nil
	})
	if err != nil {
		return err
	}
	in.through = through
	rejections := journal.Range{Subjects: []string{ns.Event(subject.Rejected, session)}, After: in.rejectedThrough, Through: math.MaxUint64}
	return k.Journal.Skim(ctx, rejections, func(record journal.Record) error {
		seq, _ := answer.InputOf(record)
		in.rejections[cmp.Or(seq, record.Seq)], in.rejectedThrough = targetOf(record), record.Seq
		return nil
	})
}
