package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// How much is read of the end of a transcript, which may have grown to hundreds of megabytes.
const (
	recentBytes = 1 << 20
	turnBytes   = 8 << 20
	prunedBytes = 16 << 20
)

// maxCaughtUp bounds the earlier turns that are stored along with one that has just ended.
const maxCaughtUp = 20

func (c *call) readTranscript(lastBytes int64) transcript.Chat {
	return transcript.Read(c.field("transcript_path"), lastBytes)
}

// turnName is what Codex or Claude Code calls the turn, here and in its transcript. Older versions do not say.
func (c *call) turnName() string { return cmp.Or(c.field("turn_id"), c.field("prompt_id")) }

// noteOwn records the turns that the chat still has in its context.
func (c *call) noteOwn(turns []*transcript.Turn) {
	for _, turn := range turns {
		if turn.ID != "" && !turn.Pruned && !slices.Contains(c.chat.Own, turn.ID) {
			c.chat.Own = append(c.chat.Own, turn.ID)
		}
	}
}

// storeTurns stores the turn that has ended, and the earlier ones that were interrupted or ended while the server was away.
func (c *call) storeTurns(ctx context.Context) error {
	// Most often the very end reaches back to a turn that is stored already, and so holds all that is new.
	turns := c.readTranscript(recentBytes).Turns
	if at := slices.IndexFunc(turns, c.isStored); at < 0 || at == len(turns)-1 {
		turns = c.readTranscript(turnBytes).Turns
	}
	turns = c.withEndedTurn(turns)
	c.noteOwn(turns)
	_ = c.chat.save() // the turn is stored all the same

	var results []event.Input
	for i, turn := range turns {
		// The last turn may end again, if another hook makes the model go on.
		if result, worthy := turn.Result(); worthy && (i == len(turns)-1 || !c.isStored(turn) && i >= len(turns)-1-maxCaughtUp) {
			results, c.chat.Stored = append(results, result), append(c.chat.Stored, turn.ID)
		}
	}
	if err := c.publish(ctx, results); err != nil {
		return err
	}
	c.chat.removeOld()
	return c.chat.save()
}

func (c *call) isStored(turn *transcript.Turn) bool { return slices.Contains(c.chat.Stored, turn.ID) }

// withEndedTurn makes the last turn the one that the event reports. The tools write their transcripts in the
// background, so it may lack its answer there, or be missing altogether.
func (c *call) withEndedTurn(turns []*transcript.Turn) []*transcript.Turn {
	ended, answer := c.chat.Turn, c.field("last_assistant_message")
	if name := c.turnName(); name != "" && ended.ID != transcript.TurnID(name) {
		ended = transcript.Turn{ID: transcript.TurnID(name)} // no prompt of the user's started it
	}
	ended.ID = cmp.Or(ended.ID, transcript.TurnID(cmp.Or(answer, rand.Text())))
	if len(turns) > 0 {
		switch last := turns[len(turns)-1]; {
		case last.ID == "": // it began before the part that was read
			ended.Files, ended.Answer, turns = last.Files, last.Answer, turns[:len(turns)-1]
		case last.ID == ended.ID, ended.Prompt == "", strings.HasPrefix(last.Prompt, ended.Prompt), strings.HasSuffix(last.Prompt, ended.Prompt),
			!slices.Contains(c.chat.Own, last.ID) && (!last.Finished || strings.HasSuffix(last.Answer, answer)):
			ended, turns = *last, turns[:len(turns)-1]
		}
	}
	if answer != "" && (!ended.Finished || !strings.HasSuffix(ended.Answer, answer)) {
		ended.End(answer, time.Now())
	}
	ended.Finished, ended.Pruned, c.chat.Turn.Finished = true, false, true
	return append(turns, &ended)
}
