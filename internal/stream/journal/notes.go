package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
)

const (
	// notesBucket holds the little that must outlive removed events.
	notesBucket = "TASKBRIEF"
	// The bucket may take a sixteenth of what the stream may, within these bounds.
	minNotesBytes, maxNotesBytes = 64 << 10, 16 << 20
	// shrunkKey marks a stream that has given up room for the bucket, so that it does so only once.
	shrunkKey = "taskbrief.shrunk"
)

// Note reads a note into value, and leaves value alone if there is none.
func (j *Journal) Note(ctx context.Context, name string, value any) error {
	if j.Adopted {
		return nil // nothing is ever removed from it
	}
	bucket, err := j.js.KeyValue(ctx, j.bucketName())
	if err == nil {
		_, _, err = j.readNote(ctx, bucket, name, value)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
		return fmt.Errorf("read the note %s: %w", name, err)
	}
	return nil
}

// UpdateNote reads a note into value, calls change, and stores value. If another worker changed the note between, it
// starts again from that worker's value.
func (j *Journal) UpdateNote(ctx context.Context, name string, value any, change func()) error {
	bucket, err := j.notes(ctx)
	if err != nil {
		return err
	}
	err = retry.For(ctx, requestTimeout, func() error {
		err := j.updateNote(ctx, bucket, name, value, change)
		if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
			return retry.Final(err)
		}
		reflect.ValueOf(value).Elem().SetZero()
		return err
	})
	if err != nil {
		return fmt.Errorf("write the note %s: %w", name, err)
	}
	return nil
}

func (j *Journal) updateNote(ctx context.Context, bucket jetstream.KeyValue, name string, value any, change func()) error {
	stored, revision, err := j.readNote(ctx, bucket, name, value)
	if err != nil {
		return err
	}
	change()
	data, err := json.Marshal(value)
	switch {
	case err != nil || bytes.Equal(data, stored):
	case revision == 0:
		_, err = bucket.Create(ctx, j.noteKey(name), data)
	default:
		_, err = bucket.Update(ctx, j.noteKey(name), data, revision)
	}
	return err
}

// RaiseNote stores a sequence in a note, unless that has a higher one.
func (j *Journal) RaiseNote(ctx context.Context, name string, seq uint64) error {
	var noted uint64
	return j.UpdateNote(ctx, name, &noted, func() { noted = max(noted, seq) })
}

// DeleteNote removes a note. That leaves a small marker, until [Journal.PurgeNotes].
func (j *Journal) DeleteNote(ctx context.Context, name string) error {
	bucket, err := j.notes(ctx)
	if err != nil {
		return err
	}
	return bucket.Delete(ctx, j.noteKey(name))
}

// NotesRevision returns the bucket's revision, or 0 if it holds no note or marker whose name matches the filter.
func (j *Journal) NotesRevision(ctx context.Context, filter string) (uint64, error) {
	bucket, err := j.js.Stream(ctx, j.bucketStream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	info, err := bucket.Info(ctx, jetstream.WithSubjectFilter(j.notesSubject("*."+filter)))
	if err != nil || len(info.State.Subjects) == 0 {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// PurgeNotes removes the matching notes and markers up to a revision, those of earlier streams included.
func (j *Journal) PurgeNotes(ctx context.Context, filter string, revision uint64) error {
	bucket, err := j.js.Stream(ctx, j.bucketStream())
	if err != nil {
		return err
	}
	return bucket.Purge(ctx, jetstream.WithPurgeSubject(j.notesSubject("*."+filter)), jetstream.WithPurgeSequence(revision+1))
}

func (j *Journal) readNote(ctx context.Context, bucket jetstream.KeyValue, name string, value any) (stored []byte, revision uint64, err error) {
	// The client's Get is direct, which any replica may answer. With one there is no lag, nor a need for a further permission.
	if j.Stream.CachedInfo().Config.Replicas > 1 {
		record, _, err := j.getFrom(ctx, j.bucketStream(), getRequest{Last: j.notesSubject(j.noteKey(name))})
		if err != nil || len(record.Data) == 0 { // a deleted note leaves an empty marker
			return nil, record.Seq, err
		}
		return record.Data, record.Seq, json.Unmarshal(record.Data, value)
	}
	entry, err := bucket.Get(ctx, j.noteKey(name))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), json.Unmarshal(entry.Value(), value)
}

func (j *Journal) noteKey(name string) string     { return j.Epoch + "." + name }
func (j *Journal) bucketName() string             { return j.Namespace.Stream(notesBucket) }
func (j *Journal) bucketStream() string           { return "KV_" + j.bucketName() }
func (j *Journal) notesSubject(key string) string { return "$KV." + j.bucketName() + "." + key }

func (j *Journal) notesBytes() int64 {
	if limit := j.Stream.CachedInfo().Config.MaxBytes; limit > 0 {
		return min(max(limit/16, minNotesBytes), maxNotesBytes)
	}
	return maxNotesBytes
}

func (j *Journal) notes(ctx context.Context) (jetstream.KeyValue, error) {
	bucket, err := j.js.KeyValue(ctx, j.bucketName())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		// The client's CreateKeyValue asks for a duplicate window of two minutes, which a server may forbid.
		_, err = j.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:              j.bucketStream(),
			Description:       "taskbrief's notes on expiry and erasure",
			Subjects:          []string{j.notesSubject(">")},
			MaxMsgsPerSubject: 1,
			MaxBytes:          j.notesBytes(),
			Discard:           jetstream.DiscardNew,
			Replicas:          j.Stream.CachedInfo().Config.Replicas,
			AllowRollup:       true,
			AllowDirect:       true,
			DenyDelete:        true,
		})
		if err == nil {
			bucket, err = j.js.KeyValue(ctx, j.bucketName())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", j.bucketName(), err)
	}
	return bucket, nil
}

// reserveNotes makes the bucket at the start, while there is room. A stream that has reserved all of the account's
// storage gives some up, but only while it is far from full: the server drops old events to meet a lower limit.
func (j *Journal) reserveNotes(ctx context.Context, logger *slog.Logger) error {
	_, err := j.notes(ctx)
	info := j.Stream.CachedInfo()
	smaller := info.Config
	smaller.MaxBytes -= j.notesBytes()
	if hasCode(err, codeNoStorage) && int64(info.State.Bytes) < smaller.MaxBytes/4*3 && smaller.Metadata[shrunkKey] == "" {
		logger.Warn("lowering the stream's limit, to leave room for the worker's notes", "stream", j.Name, "max_bytes", smaller.MaxBytes)
		smaller.Metadata = maps.Clone(smaller.Metadata)
		smaller.Metadata[shrunkKey] = "true"
		if j.Stream, err = j.js.UpdateStream(ctx, smaller); err != nil {
			return err
		}
		_, err = j.notes(ctx)
	}
	switch {
	case hasCode(err, codeNoStorage):
		return unusable("the server has no storage left for the bucket %s: raise max_file for the account or the server by %d bytes a replica, or lower the limit of stream %s by as much",
			j.bucketName(), j.notesBytes(), j.Name)
	case hasCode(err, codeTooManyStreams):
		return errTooManyStreams
	}
	return err
}

// replicateNotes gives the bucket as many copies as the stream has come to have, so that no one machine's loss takes the notes.
func (j *Journal) replicateNotes(ctx context.Context, logger *slog.Logger) {
	replicas := j.Stream.CachedInfo().Config.Replicas
	if replicas <= 1 {
		return
	}
	bucket, err := j.js.Stream(ctx, j.bucketStream())
	if err == nil && bucket.CachedInfo().Config.Replicas < replicas {
		raised := bucket.CachedInfo().Config
		raised.Replicas = replicas
		_, err = j.js.UpdateStream(ctx, raised)
	}
	if err != nil {
		logger.Warn("could not give the bucket as many replicas as the stream has", "bucket", j.bucketName(), "error", err)
	}
}
