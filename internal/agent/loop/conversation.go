package loop

import (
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
	holds []event.Key
}

// conversation is what a model sees. The system prompt and the task always stay.
type conversation struct {
	system, opening string
	tools           []chat.Tool
	turns           []*turn
	pruned          int
	// room is the most bytes that a request should have.
	room int
}

func (c *conversation) request(details string) chat.Request {
	messages := []chat.Message{{Text: c.opening}}
	if c.pruned > 0 {
		messages[0].Text = paragraphs(c.opening, prompt.Pruned(c.pruned))
	}
	for _, t := range c.turns {
		answer := t.answer
		answer.Text = paragraphs(answer.Text, t.recalled)
		messages = append(messages, t.reply, answer)
	}
	last := &messages[len(messages)-1]
	last.Text = paragraphs(details, last.Text) // a small model answers what it read last
	return chat.Request{System: c.system, Messages: messages, Tools: c.tools}
}

// prune removes and returns the oldest turns if the request would pass its room. It frees half of the turns' room
// at once, since every pruning also empties the endpoint's cache. The newest turn stays.
func (c *conversation) prune(reserved int) []*turn {
	room := c.room - c.fixedSize() - reserved
	size := c.size() - c.fixedSize()
	if size <= room {
		return nil
	}
	count := 0
	for ; count < len(c.turns)-1 && size > room/2; count++ {
		size -= c.turns[count].size()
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
	return len(c.system) + len(c.opening) + len(described)
}

func (t *turn) size() int { return sizeOf(t.reply) + sizeOf(t.answer) + len(t.recalled) }

func sizeOf(message chat.Message) int {
	const framing = 30
	size := framing + len(message.Text)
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
