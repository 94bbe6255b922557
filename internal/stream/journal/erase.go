package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
)

const (
	// EmbeddedPrefix starts the name of the embedded server. Its process erases events itself, when asked on EraserSubject.
	EmbeddedPrefix = "taskbrief-embedded-"
	EraserSubject  = "$TASKBRIEF.ERASE"
	// erasedPerRequest shares the reading of a block among its events.
	erasedPerRequest = 128
	eraserPatience   = time.Minute
)

// EraserRequest names the events to erase.
type EraserRequest struct {
	Stream string   `json:"stream"`
	Seqs   []uint64 `json:"seqs"`
}

// Any other server first marks an event as removed, and then overwrites it. If it is killed between the two, the text stays
// in its files, where no request can reach it. So workers note when they are overwriting, to be able to say so.
const (
	overwritesNote = "overwrites"

	overwrittenPerTurn = 16
	// abandonedAfter is longer than a turn can take.
	abandonedAfter = 2 * overwrittenPerTurn * requestTimeout
	// maxDoubted bounds the sessions that are listed. Beyond it, every session is in doubt.
	maxDoubted = 200
)

type overwrites struct {
	// Open holds the turns that have begun and not ended, by job.
	Open map[string]overwrite `json:"open,omitempty"`
	// Doubted lists the sessions of the turns that the server may not have lived through.
	Doubted []string `json:"doubted,omitempty"`
}

type overwrite struct {
	Session string    `json:"session"`
	Server  string    `json:"server,omitempty"`
	Began   time.Time `json:"began"`
}

// Erase overwrites the bytes of a session's events, and removes them. Deleting or purging would leave them in the
// server's block file. An event that is already gone is no error. A job that is resumed must keep its name.
func (j *Journal) Erase(ctx context.Context, session, job string, seqs ...uint64) error {
	for turn := range slices.Chunk(seqs, j.ErasedPerTurn()) {
		if err := j.eraseTurn(ctx, session, job, turn); err != nil {
			return err
		}
	}
	return nil
}

// ErasedPerTurn is how many events a job erases before the next has its turn.
func (j *Journal) ErasedPerTurn() int {
	if j.IsEmbedded() {
		return erasedPerRequest
	}
	return overwrittenPerTurn
}

func (j *Journal) eraseTurn(ctx context.Context, session, job string, seqs []uint64) error {
	if err := j.erasing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.erasing.Release(1)
	if j.IsEmbedded() {
		return j.askEraser(ctx, seqs)
	}
	return j.overwriteEach(ctx, session, job, seqs)
}

func (j *Journal) askEraser(ctx context.Context, seqs []uint64) error {
	// A worker that takes the job over must not find the events gone before they are overwritten.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eraserPatience)
	defer cancel()
	ctx, stop := j.UntilReconnect(ctx)
	defer stop()
	request, err := json.Marshal(EraserRequest{Stream: j.Name, Seqs: seqs})
	if err == nil {
		_, err = rpc.Call(ctx, j.conn, EraserSubject, request)
	}
	if err != nil {
		return fmt.Errorf("erase events of stream %s: %w", j.Name, err)
	}
	return nil
}

// overwriteEach rests between events, since the server stores nothing while it writes an event's block again.
func (j *Journal) overwriteEach(ctx context.Context, session, job string, seqs []uint64) error {
	toTheEnd := context.WithoutCancel(ctx) // a stopping worker must not leave a doubt
	err := j.noteOverwrites(toTheEnd, func(note *overwrites) {
		note.settle(job, j.serverRun(), j.Now())
		note.Open[job] = overwrite{Session: session, Server: j.serverRun(), Began: j.Now()}
	})
	for i := 0; err == nil && i < len(seqs) && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(j.restUntil))
		started := time.Now()
		err = j.overwrite(toTheEnd, session, seqs[i])
		j.restUntil = time.Now().Add(min(time.Since(started)/2, time.Second))
	}
	if err != nil {
		return err
	}
	return errors.Join(ctx.Err(), j.noteOverwrites(toTheEnd, func(note *overwrites) { delete(note.Open, job) }))
}

func (j *Journal) overwrite(ctx context.Context, session string, seq uint64) error {
	err := Removal(seq, j.Stream.SecureDeleteMsg(ctx, seq))
	if !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		return err
	}
	// If the server's write failed, the event looks gone, though its text is not.
	if _, found, _ := j.At(ctx, seq); !found {
		return errors.Join(err, j.noteOverwrites(ctx, func(note *overwrites) { note.doubt(session) }))
	}
	return err
}

// noteOverwrites goes without the note if there is no room for it, since erasing is how room is made.
func (j *Journal) noteOverwrites(ctx context.Context, change func(*overwrites)) error {
	var note overwrites
	err := j.UpdateNote(ctx, overwritesNote, &note, func() {
		if note.Open == nil {
			note.Open = map[string]overwrite{}
		}
		change(&note)
	})
	if IsOutOfRoom(err) {
		return nil
	}
	return err
}

// settle closes the turns that were abandoned, which those of a job that asks were.
func (o *overwrites) settle(askingJob, server string, now time.Time) {
	for job, turn := range o.Open {
		known := server != "" && turn.Server != ""
		restarted := known && turn.Server != server
		if !restarted && job != askingJob && now.Sub(turn.Began) < abandonedAfter {
			continue
		}
		delete(o.Open, job)
		if restarted || !known {
			o.doubt(turn.Session)
		}
	}
}

func (o *overwrites) doubt(session string) {
	if !o.doubts(session) {
		o.Doubted = append(o.Doubted, session)
	}
}

func (o *overwrites) doubts(session string) bool {
	return len(o.Doubted) >= maxDoubted || slices.Contains(o.Doubted, session)
}

// Interrupted reports whether the server may ever have stopped in the middle of erasing one of a session's events. If
// so, it returns the command that makes workers forget that.
func (j *Journal) Interrupted(ctx context.Context, session, job string) (reset string, err error) {
	var note overwrites
	if err := j.Note(ctx, overwritesNote, &note); err != nil {
		return "", err
	}
	if note.settle(job, j.serverRun(), j.Now()); !note.doubts(session) {
		return "", nil
	}
	return fmt.Sprintf("nats kv del %s %s", j.bucketName(), j.noteKey(overwritesNote)), nil
}

// serverRun names the process that holds the stream. It is empty if that may not be the one that we are connected to.
func (j *Journal) serverRun() string {
	if !j.isLocal() {
		return ""
	}
	return j.conn.ConnectedServerId()
}

// IsEmbedded reports whether the stream is in a worker's own server, whose events are cheap to overwrite.
func (j *Journal) IsEmbedded() bool {
	return j.isLocal() && strings.HasPrefix(j.conn.ConnectedServerName(), EmbeddedPrefix)
}

func (j *Journal) isLocal() bool {
	hasJetStream, _ := j.conn.ConnectedServerJetStream()
	return hasJetStream && j.conn.ConnectedClusterName() == "" && (j.domain == "" || string(j.domain) == j.conn.ConnectedDomain())
}
