//go:build unix

package pipeline

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

var ConnectOptionsFor = connectOptions

func (c Config) WithAckWait(wait time.Duration) Config {
	c.ackWait = wait
	return c
}

func (c Config) BeforeApply(hook func(journal.Record)) Config {
	c.beforeApply = hook
	return c
}

func (c Config) BeforeHandle(hook func(journal.Record)) Config {
	c.beforeHandle = hook
	return c
}

func ShardOwns(index, of int, session string) bool {
	return answer.Shard{Index: index, Of: of}.Owns(session)
}
