package journal

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// Durables lists the stream's durable consumers: the workers' and the users'.
func (j *Journal) Durables(ctx context.Context) ([]*jetstream.ConsumerInfo, error) {
	var durables []*jetstream.ConsumerInfo
	list := j.Stream.ListConsumers(ctx)
	for info := range list.Info() {
		if info.Config.Durable != "" {
			durables = append(durables, info)
		}
	}
	if err := list.Err(); err != nil {
		return nil, fmt.Errorf("list the consumers of stream %s: %w", j.Name, err)
	}
	return durables, nil
}

// Passed returns the sequence up to which a consumer has nothing left to do, at most limit.
// The limit must have been stored before the call. A consumer's own floor stays behind events that it filters out.
func (j *Journal) Passed(ctx context.Context, consumer *jetstream.ConsumerInfo, limit uint64) (uint64, error) {
	floor := consumer.AckFloor.Stream
	if consumer.NumAckPending == 0 {
		floor = max(floor, consumer.Delivered.Stream)
	}
	if floor >= limit {
		return limit, nil
	}
	pending := uint64(math.MaxUint64)
	for _, filter := range Filters(consumer) {
		record, found, err := j.Next(ctx, filter, floor)
		if err != nil {
			return 0, err
		}
		if found {
			pending = min(pending, record.Seq)
		}
	}
	return min(pending-1, limit), nil
}

// Filters returns the subjects that a consumer reads.
func Filters(consumer *jetstream.ConsumerInfo) []string {
	switch config := consumer.Config; {
	case len(config.FilterSubjects) > 0:
		return config.FilterSubjects
	case config.FilterSubject != "":
		return []string{config.FilterSubject}
	}
	return []string{">"}
}

// Reads reports whether a consumer is given the events on a literal subject.
func Reads(consumer *jetstream.ConsumerInfo, subject string) bool {
	return slices.ContainsFunc(Filters(consumer), func(filter string) bool { return covers(filter, subject) })
}
