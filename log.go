package taskbrief

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A session's log is the truth, as the stream is for a worker. It is a Bolt file with one bucket, which has each event
// under its sequence. The bucket's name is the format's version.
const (
	logFolder = "sessions"
	logBucket = "events-1"
)

// entry is an event of a log. Event is its body on the wire, and Type the second token of its subject.
type entry struct {
	event.Position `json:"-"`
	Stored         time.Time       `json:"stored"`
	Type           string          `json:"type"`
	Event          json.RawMessage `json:"event"`
	input          event.Input
}

// newEntry reads an input back from its JSON, so that it is checked and tidied as a worker would.
func newEntry(session string, at event.Position, input event.Input) (e entry, err error) {
	e = entry{Position: at, Stored: at.Time, Type: inbound.KindOf(input)}
	if e.Type == "" {
		return e, fmt.Errorf("cannot add a %T: pass an event.Task, Result, Knowledge or Forget", input)
	}
	if e.Event, err = plainjson.Marshal(input); err != nil {
		return e, err
	}
	err = e.decode(session)
	return e, err
}

func (e *entry) decode(session string) error {
	input, refusal := inbound.ParseBody(e.Type, session, e.Event)
	if refusal != nil {
		return refusal
	}
	e.input = input
	return nil
}

// eventLog has its file open only during a call, so any number of sessions take no descriptors.
type eventLog struct{ session, path string }

// logOf uses a hash, which is safe as a name on any file system.
func logOf(dir, session string) *eventLog {
	sum := sha256.Sum256([]byte(session))
	return &eventLog{session: session, path: filepath.Join(dir, logFolder, hex.EncodeToString(sum[:16])+".db")}
}

func keyOf(seq uint64) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

// read visits the events after a sequence, in order.
func (l *eventLog) read(ctx context.Context, after uint64, visit func(entry) error) error {
	if l.isNew() {
		return nil
	}
	return l.transact(l.path, false, func(tx *bbolt.Tx) error {
		events := tx.Bucket([]byte(logBucket))
		if events == nil { // its first write did not end
			return nil
		}
		cursor := events.Cursor()
		for key, value := cursor.Seek(keyOf(after + 1)); key != nil; key, value = cursor.Next() {
			var e entry
			if err := errors.Join(ctx.Err(), json.Unmarshal(value, &e), e.decode(l.session)); err != nil {
				return err
			}
			e.Position = event.Position{Seq: binary.BigEndian.Uint64(key), Time: e.Stored}
			if err := visit(e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *eventLog) isNew() bool {
	info, err := os.Stat(l.path)
	return errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0
}

func (l *eventLog) append(entries []entry) error {
	if l.isNew() {
		defer l.syncFolder()
	}
	return l.put(l.path, entries)
}

// syncFolder makes a new file's name outlast a power cut, on the systems that allow it.
func (l *eventLog) syncFolder() {
	if folder, err := os.Open(filepath.Dir(l.path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// rewrite appends some events and leaves others out, in a new file: Bolt keeps what is deleted in its free pages.
func (l *eventLog) rewrite(added []entry, erased []uint64) error {
	var entries []entry
	err := l.read(context.Background(), 0, func(e entry) error {
		entries = append(entries, e)
		return nil
	})
	if err != nil {
		return err
	}
	slices.Sort(erased)
	entries = slices.DeleteFunc(append(entries, added...), func(e entry) bool {
		_, isErased := slices.BinarySearch(erased, e.Seq)
		return isErased
	})
	next := l.path + ".new"
	if err := os.RemoveAll(next); err != nil {
		return err
	}
	if err := l.put(next, entries); err != nil {
		return err
	}
	defer l.syncFolder()
	return os.Rename(next, l.path)
}

func (l *eventLog) put(path string, entries []entry) error {
	return l.transact(path, true, func(tx *bbolt.Tx) error {
		events, err := tx.CreateBucketIfNotExists([]byte(logBucket))
		if err != nil {
			return err
		}
		events.FillPercent = 1 // keys only rise
		for _, e := range entries {
			value, err := plainjson.Marshal(e)
			if err == nil {
				err = events.Put(keyOf(e.Seq), value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// transact runs work in a transaction. Bolt panics on a damaged page, and faults past the end of a file that was cut short.
func (l *eventLog) transact(path string, writes bool, work func(*bbolt.Tx) error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	err := fault.Catch(func() (err error) {
		// A panic in Open leaves the file locked, which the next call must not wait for.
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: !writes, Timeout: time.Second})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		if writes {
			return db.Update(work)
		}
		return db.View(work)
	})
	switch {
	case fault.IsPanic(err):
		return fmt.Errorf("the log of session %s, %s, is damaged: restore it from a backup: %w", l.session, path, err)
	case err != nil:
		return fmt.Errorf("the log of session %s, %s: %w", l.session, path, err)
	}
	return nil
}
