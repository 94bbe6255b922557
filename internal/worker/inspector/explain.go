package inspector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// bound limits a replay.
type bound struct {
	bytes int
	time  time.Duration
}

// A brief's page replays a short log unasked, and a long one on demand.
var (
	unasked  = bound{2 << 20, 10 * time.Second}
	onDemand = bound{64 << 20, time.Minute}
)

// turnPatience is how long a page waits for another's replay to end.
const turnPatience = 5 * time.Second

func (i *inspector) replayConfig(stream *journal.Journal, session string) replay.Config {
	config := i.Replay
	config.Journal = stream
	config.Session = session
	return config
}

// explain makes a stored brief again. Its errors are worded for the visitor.
func (i *inspector) explain(ctx context.Context, stream *journal.Journal, stored storedBrief, asked []event.Key, within bound) (replay.Explanation, error) {
	select {
	case i.replaying <- struct{}{}:
		defer func() { <-i.replaying }()
	case <-time.After(turnPatience):
		return replay.Explanation{}, errors.New("this worker is busy with another replay")
	}
	ctx, cancel := context.WithTimeout(ctx, within.time)
	defer cancel()
	config := i.replayConfig(stream, stored.Session)
	if i.Semantic != nil {
		config.Index.Semantic = i.Semantic()
		defer config.Index.Semantic.ForgetRecent() // no erasure reaches this engine
	}
	explanation, err := replay.Explain(ctx, config, replay.Question{
		Task: stored.Task, TaskSeq: stored.Brief.Seq, At: stored.At, IsClaim: stored.Agent != "", Given: stored.given,
		Context: stored.Brief.Context, Options: stored.Brief.Options, WhyNot: asked, MaxBytes: within.bytes,
	})
	switch {
	case errors.Is(err, replay.ErrTooLarge):
		err = fmt.Errorf("the log before this brief has more than %d MiB", within.bytes>>20)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("a replay takes more than %s", formatDuration(within.time))
	}
	return explanation, err
}

// doubtOf says why a replay's reasons may not be those of the time, or returns "".
func doubtOf(stored storedBrief, again replay.Explanation) string {
	switch {
	case stored.Brief.Degraded:
		return "The brief was degraded, so it may have missed what the replay finds."
	case again.Erased:
		return "Something has been erased since, which the brief may have seen and the replay cannot."
	case again.Pruned:
		return "A version that the brief held has been pruned from the log."
	case again.Brief.Degraded:
		return "A search failed in the replay."
	case !again.IsSame:
		return "The replay gives another brief. Old versions of synced files may have been pruned, or the worker's release, embedder or settings have changed."
	}
	return ""
}
