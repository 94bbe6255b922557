package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/pipeline/client"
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

// readNewTurns returns the end of the chat, if it can from a turn on that is stored already and still stands.
func (c *call) readNewTurns() []*transcript.Turn {
	turns := c.readTranscript(recentBytes).Turns
	at := slices.IndexFunc(turns, func(turn *transcript.Turn) bool { return slices.Contains(c.chat.Stored, turn.ID) && !turn.Undone })
	if at < 0 || at == len(turns)-1 || turns[len(turns)-1].IsDetached {
		turns = c.readTranscript(turnBytes).Turns
	}
	return turns
}

// storeTurns tells the session of what it has not heard yet: a turn that has just been answered, those that were interrupted
// or ended while the server was away, and those that were undone.
func (c *call) storeTurns(ctx context.Context, isAnswered bool) error {
	turns := c.readNewTurns()
	var answered *transcript.Turn
	prompted := c.chat.Turn
	isForgotten := func(turn *transcript.Turn) bool {
		// A turn that ends for the first time is stored also if the forgets cannot be read. Only one of the session could name it.
		if turn == answered && prompted.Prompt != "" && !prompted.Finished && !slices.Contains(c.chat.Stored, turn.ID) {
			return c.isForgotten(prompted.Reference()) && c.forgetsErr == nil
		}
		return c.isForgotten(turn.Reference())
	}
	if isAnswered {
		turns = c.withEndedTurn(turns)
		answered = turns[len(turns)-1]
	}
	c.chat.noteTurns(turns)
	_ = c.chat.save() // the turns are stored all the same

	var events []client.Outgoing
	for i, turn := range turns {
		isStored := slices.Contains(c.chat.Stored, turn.ID)
		switch {
		case turn.ID == "", turn.Undone && slices.Contains(c.chat.Undone, turn.ID):
			continue
		case turn.Undone && turn.WhyNoise() != "":
			if isStored || !turn.IsTask && turn.Finished { // another chat may have stored it, before a fork
				events = append(events, history.Withdrawal(c.Session, turn.ID))
			}
		case turn.WhyNoise() != "":
			continue
		// The turn may end again, if another hook makes the model go on.
		case turn != answered && !turn.Undone && (isStored || i < len(turns)-1-maxCaughtUp):
			continue
		case isForgotten(turn):
			if turn == answered && c.forgetsErr == nil {
				c.chat.Turn.Prompt, c.chat.Turn.Topic = "", ""
			}
			continue
		default:
			turn.DropTopicIf(c.isForgotten)
			if turn == answered {
				c.chat.noteEnded(turn) // without a topic that was erased
			}
			events = append(events, client.Outgoing{Session: c.Session, Input: turn.Result()})
		}
		if !isStored {
			c.chat.Stored = append(c.chat.Stored, turn.ID)
		}
		if turn.Undone {
			c.chat.Undone = append(c.chat.Undone, turn.ID)
		}
	}
	if err := c.publish(ctx, events); err != nil {
		return err
	}
	c.chat.removeOld()
	return errors.Join(c.chat.save(), c.forgetsErr)
}

// withEndedTurn makes the last turn the one that the event reports. The tools write their transcripts in the
// background, so it may lack its answer there, or be missing altogether.
func (c *call) withEndedTurn(turns []*transcript.Turn) []*transcript.Turn {
	ended, answer := c.chat.Turn, c.field("last_assistant_message")
	if name := c.turnName(); name != "" && ended.ID != transcript.TurnID(name) {
		ended = transcript.Turn{ID: transcript.TurnID(name)} // no prompt of the user's started it
	}
	ended.ID = cmp.Or(ended.ID, transcript.TurnID(cmp.Or(answer, rand.Text())))
	if len(turns) > 0 && !turns[len(turns)-1].Undone {
		switch last := turns[len(turns)-1]; {
		case last.ID == "": // it began before the part that was read
			ended.Files, ended.Answer = last.Files, last.Answer
			turns = turns[:len(turns)-1]
		case last.ID == ended.ID, ended.Prompt == "", strings.HasPrefix(last.Prompt, ended.Prompt), strings.HasSuffix(last.Prompt, ended.Prompt),
			!slices.Contains(c.chat.Own, last.ID) && (!last.Finished || last.HasAnswer(answer)):
			ended = *last
			turns = turns[:len(turns)-1]
		}
	}
	ended.EndWith(answer, time.Now())
	c.chat.noteEnded(&ended)
	return append(turns, &ended)
}

// readForgets returns a test for the turns whose words must not be stored again. If the stream cannot be read in time, that is
// every turn: the next run goes on reading.
func (c *call) readForgets(ctx context.Context) func(transcript.Reference) bool {
	read := sync.OnceValue(func() (forgets history.Forgets) {
		ctx, cancel := c.forSideStep(ctx)
		defer cancel()
		stream, err := c.openStream(ctx)
		if err == nil {
			file := cacheFile(c.Server, c.Session)
			statefile.Read(file, &forgets)
			err = forgets.Update(ctx, stream, c.Session, transcript.IDPrefix)
			_ = statefile.Write(file, forgets) // without it, the next run reads them all again
		}
		c.forgetsErr = err
		return forgets
	})
	return func(turn transcript.Reference) bool {
		forgets := read()
		return c.forgetsErr != nil || forgets.HasTurn(turn)
	}
}
