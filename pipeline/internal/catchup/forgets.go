package catchup

import (
	"context"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// forgets is what a round knows of the forgets that lie ahead of its index. It keeps what has been erased from being
// indexed again, whether or not those events have left the stream yet.
type forgets struct {
	// whole is the newest forget of the whole session, if any.
	whole journal.Record
	// erasedAll is the sequence of the newest erasure of the whole session, and erased that of each document's.
	erasedAll uint64
	erased    map[event.Key]uint64
}

// asForget decodes only forgets.
func asForget(ns subject.Namespace, record journal.Record) (forget event.Forget, valid bool) {
	if kind, _ := ns.Split(record.Subject); kind == subject.Forget {
		input, _ := inbound.Parse(ns, record)
		forget, valid = input.(event.Forget)
	}
	return forget, valid
}

func (f *forgets) add(forget event.Forget, seq uint64) {
	switch key := document.Forgets(forget).Key; {
	case !forget.Erase:
	case forget.All:
		f.erasedAll = max(f.erasedAll, seq)
	case f.erased == nil:
		f.erased = map[event.Key]uint64{key: seq}
	default:
		f.erased[key] = max(f.erased[key], seq)
	}
}

// covers reports whether a later erasure removes an input.
func (f *forgets) covers(seq uint64, input event.Input) bool {
	if f.erasedAll == 0 && f.erased == nil {
		return false
	}
	key, isDocument := document.KeyOf(seq, input)
	return isDocument && seq < max(f.erasedAll, f.erased[key], f.erased[event.Key{ID: key.ID}])
}

// lookAhead finds the forgets that an index at a sequence has not applied, and those of the batch. They are read when
// they are needed, so that a worker holds nothing for the sessions that have come and gone.
func (r *round) lookAhead(ctx context.Context, after uint64, isNew bool) error {
	if r.forgets != nil && after >= r.forgetsAfter {
		return nil
	}
	found, ns := &forgets{}, r.journal.Namespace
	last, err := r.lastForget(ctx, isNew)
	if err == nil && last > after {
		err = r.replayKinds(ctx, r.journal.Skim, r.feed.session, []string{subject.Forget}, after, min(last, r.from), func(record journal.Record) error {
			forget, _ := asForget(ns, record)
			if found.add(forget, record.Seq); forget.All {
				found.whole = record
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	for _, record := range r.batch {
		forget, _ := asForget(ns, record)
		found.add(forget, record.Seq)
	}
	r.forgets, r.forgetsAfter = found, after
	return nil
}

// lastForget asks the stream once for each feed. From then on the follower keeps it current, and readers may use the index.
func (r *round) lastForget(ctx context.Context, isNew bool) (uint64, error) {
	var stored journal.Record
	if !r.feed.trusted && !isNew {
		var err error
		if stored, err = r.journal.Last(ctx, r.journal.Namespace.Event(subject.Forget, r.feed.session)); err != nil {
			return 0, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.feed.lastForget = max(r.feed.lastForget, stored.Seq, r.bare[r.feed.session].last(subject.Forget))
	r.feed.trusted = true
	return r.feed.lastForget, nil
}
