package hook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

const (
	segmentSource = "hook"
	maxSegments   = 200
)

// storePruned stores the turns that a compaction is about to take out of the chat's context, each as a segment.
func (c *call) storePruned(ctx context.Context) error {
	turns := c.readTranscript(prunedBytes).Turns
	if len(turns) == 1 && turns[0].ID == "" {
		turns[0].ID = c.chat.Turn.ID // one turn has filled all that was read
	}
	c.chat.noteTurns(turns)
	c.chat.Pruned = append(c.chat.Pruned, c.chat.Own...)
	c.chat.Known, c.chat.Own = nil, nil
	_ = c.chat.save() // the segments are stored all the same

	turns = slices.DeleteFunc(turns, func(turn *transcript.Turn) bool { return turn.Pruned || turn.ID == "" })
	var segments []client.Outgoing
	for _, turn := range turns[max(len(turns)-maxSegments, 0):] {
		if segment, worthy := turn.Segment(); worthy && !c.isForgotten(turn.Reference()) {
			segment.Source = segmentSource
			segment.Expires = time.Now().Add(chatLifetime) // after that, the turn's result stands for it
			segments = append(segments, client.Outgoing{Session: c.Session, Input: segment})
		}
	}
	return errors.Join(c.publish(ctx, segments), c.forgetsErr)
}
