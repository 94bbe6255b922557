package pipeline

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const defaultAckWait = 10 * time.Second

// Config sets up a [Worker]. Only Index.Dir is required.
type Config struct {
	// Index sets where indexes are kept, and how many stay open. The folder is the worker's alone.
	Index index.Config
	// Brief sets the defaults of a task's options, the wording and the deadline.
	Brief enrich.Config

	// Namespace goes before every subject, and has its own stream. Default: none.
	Namespace string
	// Domain is the JetStream domain that holds the stream, for a worker on a leaf node. Default: the server's own.
	Domain string
	// Shard and Shards give this worker a share of the sessions: Shard counts from 1. Default: 1 of 1.
	Shard, Shards int
	// Replicas is the least number of copies of a stream that the worker made. Default: 1.
	Replicas int
	// StreamMaxBytes bounds a stream that the worker makes. Default: the server's limit.
	StreamMaxBytes int64
	// BatchAnswers has the answers of a burst share their syncs, on a single server of 2.12 or later that syncs every event.
	// On any other it only costs time.
	BatchAnswers bool

	// OutputTTL is how long ready, rejected and forgotten events are kept. Default: 7 days; negative keeps them.
	OutputTTL time.Duration
	// SessionTTL forgets a session that has been idle for that long. Default: never.
	SessionTTL time.Duration
	// PurgeAfter removes a session's events from the stream, that long after all of it was forgotten. Default: never.
	PurgeAfter time.Duration
	// EraseWait is how long an erasure waits for consumers to read the events that it removes. Default: 1 minute.
	EraseWait time.Duration
	// NotErased lists copies of events that the program keeps outside the stream, for each erasure's report. Default: none.
	NotErased func() []event.Warning

	// WaitLimit is how long a task waits for its dependencies if it names no limit. Default: 24 hours.
	WaitLimit time.Duration
	// Lease is how long a claim holds without a heartbeat. Default: 30 seconds.
	Lease time.Duration
	// RetryDelay is how long a claimed task is held back after its first failure. It doubles with each. Default: 10 seconds.
	RetryDelay time.Duration

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Metrics is where the worker registers its metrics. Default: nowhere.
	Metrics prometheus.Registerer

	// ackWait is how long a silent worker keeps an event, and a task waits for an index that is stuck. Default: 10 seconds.
	ackWait time.Duration
	// Tests use these to make a step slow, or panic.
	beforeApply, beforeHandle func(journal.Record)
}

func (c Config) withDefaults() Config {
	if c.Shards == 0 && c.Shard == 0 {
		c.Shard, c.Shards = 1, 1
	}
	c.OutputTTL = cmp.Or(c.OutputTTL, 7*24*time.Hour)
	c.EraseWait = cmp.Or(c.EraseWait, time.Minute)
	c.WaitLimit = cmp.Or(c.WaitLimit, 24*time.Hour)
	c.Lease = cmp.Or(c.Lease, 30*time.Second)
	c.RetryDelay = cmp.Or(c.RetryDelay, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Index.Logger = cmp.Or(c.Index.Logger, c.Logger)
	c.Brief.Logger = cmp.Or(c.Brief.Logger, c.Logger)
	c.ackWait = cmp.Or(c.ackWait, defaultAckWait)
	return c
}

func (c Config) validate() error {
	const maxReplicas = 5
	switch {
	case c.Index.Dir == "":
		return errors.New("no folder for the indexes: set Index.Dir")
	case c.Shard < 1 || c.Shard > c.Shards || c.Shards > answer.MaxShards:
		return errors.New("the shard is not usable: use i/n with i from 1 to n, and n at most 128")
	case c.Replicas < 0 || c.Replicas > maxReplicas:
		return errors.New("the number of replicas is not usable: use 1 to 5")
	case c.StreamMaxBytes < 0:
		return errors.New("the stream's size limit is negative: use 0 for the server's limit")
	case c.SessionTTL < 0:
		return errors.New("the session TTL is negative: use 0 to keep sessions")
	case c.PurgeAfter < 0:
		return errors.New("the time to purge after is negative: use 0 to keep forgotten sessions' events")
	case c.EraseWait < 0:
		return errors.New("the erase wait is negative")
	case c.WaitLimit < 0:
		return errors.New("the wait limit is negative")
	case c.Lease < 0 || c.RetryDelay < 0:
		return errors.New("the lease or the retry delay is negative")
	}
	return errors.Join(subject.Namespace(c.Namespace).Check(), subject.Domain(c.Domain).Check())
}
