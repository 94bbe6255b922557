package retention

import (
	"errors"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

func TestASessionIsNotIdleUnlessItIsKnownThatNothingWaits(t *testing.T) {
	b := newBed(t)
	b.publish("knowledge", `{"content":"x"}`)
	b.waiting.failure = errors.New("still reading")
	if err := b.forgetIdleSessions(t.Context(), later); !errors.Is(err, b.waiting.failure) {
		t.Errorf("got %v, want the failure", err)
	}
	b.holds(1)
	*b.waiting = scriptedWaiting{counts: map[string]uint64{"s": 1}}
	b.leaves(b.forgetIdleSessions, later, 1)
	b.waiting.counts = nil
	b.leaves(b.forgetIdleSessions, later, 1, 2)
}

func TestAnAnswerExpiresOnlyOnceItsInputIsFinishedAndNoted(t *testing.T) {
	b := newBed(t)
	b.publish("created", `{"id":"t","subject":"x"}`)
	b.publish("ready", `{}`)
	b.leaves(b.expireOutputs, later, 1, 2)

	b.acknowledge(answer.Tasks.Name, 1)
	b.waiting.failure = errors.New("no checkpoint")
	if err := b.expireOutputs(t.Context(), later); !errors.Is(err, b.waiting.failure) {
		t.Errorf("got %v, want the failure", err)
	}
	b.holds(1, 2)

	b.waiting.failure = nil
	b.leaves(b.expireOutputs, later, 1)
	var finished uint64
	if b.must(b.Journal.Note(t.Context(), answer.Tasks.Name, &finished)); finished != 2 {
		t.Errorf("the note says %d, want 2", finished)
	}
}

func TestAPurgeLeavesWhatCameAfterTheForget(t *testing.T) {
	b := newBed(t)
	b.AckWait = -time.Hour // no other worker needs time to see the forget
	b.publish("knowledge", `{"content":"before"}`)
	b.publish("forget", `{"all":true}`)
	b.publish("knowledge", `{"content":"after"}`)
	b.leaves(b.purgeForgotten, later, 1, 2, 3)
	b.acknowledge(answer.Records.Name, 3)
	b.leaves(b.purgeForgotten, later, 3)
}
