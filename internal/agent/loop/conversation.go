package loop

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/prompt"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// bytesPerToken is on the safe side for code, and for scripts of three bytes a character.
	bytesPerToken = 3
	// The bounds of what a model sees of one reply's results.
	minOutputBytes, maxOutputBytes = 2 << 10, 64 << 10
	minCutBytes                    = 256
)

// turn is a reply and the answer to it. They stay or go together, as endpoints refuse a call without its result.
type turn struct {
	reply, answer chat.Message
	// recalled is what the memory added to the answer. It is in the memory already, so no segment repeats it.
	recalled string
	// holds names the documents whose text the turn has.
	holds   []event.Key
	details details
}

// details is what a user's message says of the workspace. It has no files if an earlier message shows the same.
type details struct{ status, files string }

func (d details) String() string { return prompt.Details(d.status, d.files) }

// conversation is what a model sees. The system prompt and the task always stay. Between prunings it only grows, since
// an endpoint's cache and Claude's thinking hold only while all that came before is unchanged.
type conversation struct {
	system, opening string
	openingDetails  details
	tools           []chat.Tool
	turns           []*turn
	pruned          int
	// room is the most bytes that a request should have.
	room int
}

// describe gives the newest message its details.
func (c *conversation) describe(now details) {
	if len(c.turns) == 0 {
		c.openingDetails = now
		return
	}
	shown, last := c.openingDetails.files, len(c.turns)-1
	for _, t := range c.turns[:last] {
		shown = cmp.Or(t.details.files, shown)
	}
	if now.files == shown {
		now.files = ""
	}
	c.turns[last].details = now
}

// request puts details before a message's text, as a small model answers what it read last.
func (c *conversation) request() chat.Request {
	messages := []chat.Message{{Text: paragraphs(c.openingDetails.String(), c.opening)}}
	if c.pruned > 0 {
		messages[0].Text = paragraphs(messages[0].Text, prompt.Pruned(c.pruned))
	}
	for _, t := range c.turns {
		answer := t.answer
		answer.Text = paragraphs(t.details.String(), paragraphs(answer.Text, t.recalled))
		messages = append(messages, t.reply, answer)
	}
	return chat.Request{System: c.system, Messages: messages, Tools: c.tools}
}

// prune removes and returns the oldest turns if the request would pass its room. It frees half of the turns' room
// at once, since every pruning also empties the endpoint's cache. The newest turn stays.
func (c *conversation) prune() []*turn {
	room := c.room - c.fixedSize()
	size := c.size() - c.fixedSize()
	if size <= room {
		return nil
	}
	count := 0
	for ; count < len(c.turns)-1 && size > room/2; count++ {
		size -= c.turns[count].size()
	}
	if count == 0 {
		return nil
	}
	c.openingDetails.files = "" // it is out of date, and the newest message shows the files again
	for _, t := range c.turns[count:] {
		t.reply.Original.Displaced = true
	}
	old := c.turns[:count:count]
	c.turns, c.pruned = append([]*turn(nil), c.turns[count:]...), c.pruned+count
	return old
}

// tighten answers an endpoint's refusal of a request of that size, and reports whether the next will be smaller.
func (c *conversation) tighten(refused int) bool {
	fixed := c.fixedSize()
	c.room = min(c.room, fixed+(refused-fixed)*2/3)
	if len(c.turns) != 1 {
		return len(c.turns) > 1
	}
	last := c.turns[0]
	before := last.size()
	last.recalled = ""
	for i, result := range last.answer.Results {
		if len(result.Text) > minCutBytes {
			last.answer.Results[i].Text = clip.Middle(result.Text, len(result.Text)/2)
		}
	}
	return last.size() < before
}

// outputRoom is how many bytes of one reply's results the model gets.
func (c *conversation) outputRoom() int {
	return min(max((c.room-c.fixedSize())/4, minOutputBytes), maxOutputBytes)
}

func (c *conversation) size() int {
	size := c.fixedSize()
	for _, t := range c.turns {
		size += t.size()
	}
	return size
}

func (c *conversation) fixedSize() int {
	described, _ := json.Marshal(c.tools) // the schemas came from JSON
	return len(c.system) + len(c.opening) + len(c.openingDetails.String()) + len(described)
}

func (t *turn) size() int {
	return sizeOf(t.reply) + sizeOf(t.answer) + len(t.recalled) + len(t.details.String())
}

func sizeOf(message chat.Message) int {
	const framing = 30
	size := framing + len(message.Text) + message.Original.ReasoningBytes
	for _, call := range message.Calls {
		size += framing + len(call.Name) + len(call.Arguments)
	}
	for _, result := range message.Results {
		size += framing + len(result.Text)
	}
	return size
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return strings.TrimRight(first, "\n") + "\n\n" + second
}
