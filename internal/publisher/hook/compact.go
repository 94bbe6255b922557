package hook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	segmentSource = "hook"
	segmentPrefix = "chat-"
	// segmentBytes keeps a segment to about one subject. A whole chat would hold two keywords of any prompt.
	segmentBytes    = 3000
	maxMessageBytes = 16 << 10
	maxSegments     = 200
)

// storePruned stores what a compaction is about to take out of the chat's context.
func (c *call) storePruned(ctx context.Context) error {
	c.chat.Told, c.chat.Pinned, c.chat.Own = nil, nil, nil
	_ = c.chat.save() // the segments are stored all the same

	groups := group(c.readTranscript(prunedBytes).Live)
	var segments []event.Input
	var title string
	for _, messages := range groups[max(len(groups)-maxSegments, 0):] {
		if at := slices.IndexFunc(messages, isUsers); at >= 0 {
			title, _ = transcript.Split(messages[at].Content)
		}
		segments = append(segments, event.Knowledge{
			// A compaction that failed is tried again, and then replaces its segments.
			ID:   fmt.Sprintf("%s%s-%.6x", segmentPrefix, c.chat.name, sha256.Sum256(fmt.Append(nil, messages))),
			Kind: event.KindSegment, Title: title, Messages: messages, Source: segmentSource, Tags: []string{transcript.Tag},
			Expires: time.Now().Add(chatLifetime), // after that, the results of its turns stand for it
		})
	}
	return c.publish(ctx, segments)
}

// group cuts a conversation into segments: before a prompt where it can, and within a turn where that is long.
func group(messages []event.Message) (groups [][]event.Message) {
	size := 0
	for _, message := range messages {
		message.Content = clip.Middle(message.Content, maxMessageBytes)
		limit := segmentBytes
		if isUsers(message) {
			limit /= 2
		}
		if len(groups) == 0 || size > limit {
			groups, size = append(groups, nil), 0
		}
		groups[len(groups)-1], size = append(groups[len(groups)-1], message), size+len(message.Content)
	}
	return groups
}

func isUsers(message event.Message) bool { return message.Role == "user" }
