//go:build unix

package pipeline

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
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
