package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/subject"
)

// queue is a family of durable consumers: one for each shard of each layout that has been run.
type queue struct {
	name  string
	kinds []string
}

var (
	taskQueue   = queue{name: "taskbrief-tasks", kinds: []string{subject.Created}}
	recordQueue = queue{name: "taskbrief-records", kinds: []string{subject.Result, subject.Knowledge, subject.Forget}}
)

func (q queue) durableName(s shard) string {
	if s.of == 1 {
		return q.name
	}
	return fmt.Sprintf("%s-%d-of-%d", q.name, s.index, s.of)
}

func (q queue) shardOf(durable string) (s shard, member bool) {
	s = shard{index: 1, of: 1}
	_, _ = fmt.Sscanf(strings.TrimPrefix(durable, q.name), "-%d-of-%d", &s.index, &s.of)
	return s, q.durableName(s) == durable
}

// finished returns a sequence, at most limit, up to which every event of the queue has been answered.
// Each layout covers all sessions, so the best layout counts, by its slowest shard.
func (s *service) finished(ctx context.Context, q queue, limit uint64) (uint64, error) {
	durables, err := s.journal.Durables(ctx)
	if err != nil {
		return 0, err
	}
	layouts := map[int][]uint64{}
	for _, durable := range durables {
		if shard, member := q.shardOf(durable.Name); member {
			passed, err := s.journal.Passed(ctx, durable, limit)
			if err != nil {
				return 0, err
			}
			layouts[shard.of] = append(layouts[shard.of], passed)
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

// startOf returns the sequence after which a new durable starts. What it is given again from there on is recognised
// by its answer in the stream.
func (s *service) startOf(ctx context.Context, q queue) (uint64, error) {
	tail, err := s.journal.Tail(ctx)
	if err != nil {
		return 0, err
	}
	finished, err := s.finished(ctx, q, tail.Seq)
	if err != nil {
		return 0, err
	}
	var noted uint64
	if err := s.journal.Note(ctx, q.name, &noted); err != nil || noted > tail.Seq {
		return finished, err // a note past the tail is from before a restore
	}
	return max(finished, noted), nil
}

// noteFinished must come before answers are removed from the stream, or a new durable would answer those events again.
func (s *service) noteFinished(ctx context.Context, q queue, seq uint64) error {
	var noted uint64
	return s.journal.UpdateNote(ctx, q.name, &noted, func() { noted = max(noted, seq) })
}
