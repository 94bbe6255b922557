package answer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// Queue is a family of durable consumers: one for each shard of each layout that has been run.
type Queue struct {
	// Name also names the note of how far inputs were finished when answers were last removed from the stream.
	Name  string
	Kinds []string
}

// Tasks have a queue of their own, so that a bulk load of records is not in front of them.
var (
	Tasks   = Queue{Name: "taskbrief-tasks", Kinds: []string{subject.Created}}
	Records = Queue{Name: "taskbrief-records", Kinds: []string{subject.Result, subject.Knowledge, subject.Forget}}
)

// DurableName names the consumer of one shard.
func (q Queue) DurableName(s Shard) string {
	if s.Of == 1 {
		return q.Name
	}
	return fmt.Sprintf("%s-%d-of-%d", q.Name, s.Index, s.Of)
}

func (q Queue) shardOf(durable string) (s Shard, member bool) {
	s = Shard{Index: 1, Of: 1}
	_, _ = fmt.Sscanf(strings.TrimPrefix(durable, q.Name), "-%d-of-%d", &s.Index, &s.Of)
	return s, q.DurableName(s) == durable
}

// Finished returns a sequence, at most limit, up to which every event of the queue has been answered.
// Each layout covers all sessions, so the best layout counts, by its slowest shard.
func (q Queue) Finished(ctx context.Context, stream *journal.Journal, limit uint64) (uint64, error) {
	durables, err := stream.Durables(ctx)
	if err != nil {
		return 0, err
	}
	return q.FinishedAmong(ctx, stream, durables, limit)
}

// FinishedAmong is [Queue.Finished] for a caller that has listed the durables, after limit was stored.
func (q Queue) FinishedAmong(ctx context.Context, stream *journal.Journal, durables []*jetstream.ConsumerInfo, limit uint64) (uint64, error) {
	layouts := map[int][]uint64{}
	for _, durable := range durables {
		if shard, member := q.shardOf(durable.Name); member {
			passed, err := stream.Passed(ctx, durable, limit)
			if err != nil {
				return 0, err
			}
			layouts[shard.Of] = append(layouts[shard.Of], passed)
		}
	}
	var finished uint64
	for shards, passed := range layouts {
		if len(passed) == shards {
			finished = max(finished, slices.Min(passed))
		}
	}
	return finished, nil
}

// StartOf returns the sequence after which a new durable starts. What it is given again from there on is recognised
// by its answer in the stream.
func (q Queue) StartOf(ctx context.Context, stream *journal.Journal) (uint64, error) {
	tail, err := stream.Tail(ctx)
	if err != nil {
		return 0, err
	}
	finished, err := q.Finished(ctx, stream, tail.Seq)
	if err != nil {
		return 0, err
	}
	var noted uint64
	if err := stream.Note(ctx, q.Name, &noted); err != nil || noted > tail.Seq {
		return finished, err // a note past the tail is from before a restore
	}
	return max(finished, noted), nil
}

// IsWorkers tells the workers' durable consumers from those of users.
func IsWorkers(durable string) bool {
	_, takesTasks := Tasks.shardOf(durable)
	_, takesRecords := Records.shardOf(durable)
	return takesTasks || takesRecords
}

// Backlog counts the inputs that a shard has not finished.
func Backlog(ctx context.Context, stream *journal.Journal, of Shard) (events uint64, err error) {
	for _, q := range []Queue{Tasks, Records} {
		durable, err := stream.Stream.Consumer(ctx, q.DurableName(of))
		if err != nil {
			return 0, err
		}
		info := durable.CachedInfo()
		events += info.NumPending + uint64(info.NumAckPending)
	}
	return events, nil
}
