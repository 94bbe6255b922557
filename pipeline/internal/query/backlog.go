package query

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// backlogCounting is the time that a status spends on reading the inputs behind shards without a worker. The next goes on.
const backlogCounting = time.Second

// stalled counts the inputs of other shards that a durable without a worker has yet to be given.
type stalled struct{ after, through, others uint64 }

// backlog counts the inputs that are not finished. Every shard's durable is given every input, so one that stands still
// also piles up all that the other shards have answered.
func (a *Answers) backlog(ctx context.Context, workers []event.WorkerStatus) (uint64, error) {
	counting, cancel := context.WithTimeout(ctx, backlogCounting)
	defer cancel()
	var total uint64
	for _, queue := range []answer.Queue{answer.Tasks, answer.Records} {
		var undelivered uint64
		for index := 1; index <= a.Shard.Of; index++ {
			shard := answer.Shard{Index: index, Of: a.Shard.Of}
			durable, err := a.Journal.Stream.Consumer(ctx, queue.DurableName(shard))
			if errors.Is(err, jetstream.ErrConsumerNotFound) {
				continue
			} else if err != nil {
				return 0, err
			}
			info := durable.CachedInfo()
			total += uint64(info.NumAckPending)
			if slices.ContainsFunc(workers, func(w event.WorkerStatus) bool { return w.Shard == shard.String() }) {
				undelivered = max(undelivered, info.NumPending) // the slowest has them all
			} else if info.NumPending > 0 {
				total += info.NumPending - min(a.countOthers(counting, shard, info), info.NumPending)
			}
		}
		total += undelivered
	}
	return total, nil
}

// countOthers returns how many of a durable's pending inputs are known not to be its shard's.
func (a *Answers) countOthers(ctx context.Context, shard answer.Shard, durable *jetstream.ConsumerInfo) uint64 {
	known, _ := a.stalled.Get(durable.Name)
	if delivered := durable.Delivered.Stream; known.after != delivered {
		known = stalled{after: delivered, through: delivered}
	}
	span := journal.Range{Subjects: journal.Filters(durable), After: known.through}
	_ = a.Journal.Scan(ctx, span, func(record journal.Record) error { // what is not read counts as the shard's
		if record.Time.After(durable.TimeStamp) {
			return journal.ErrStop // it is not among the pending
		}
		known.through = record.Seq
		if !shard.Owns(inbound.Read(a.Journal.Namespace, record).Session) {
			known.others++
		}
		return nil
	})
	a.stalled.Add(durable.Name, known)
	return known.others
}
