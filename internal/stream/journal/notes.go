package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// notesBucket holds the little that must outlive removed events. It is made when the first one is removed.
const notesBucket = "TASKBRIEF"

// Note reads a note into value, and leaves value alone if there is none.
func (j *Journal) Note(ctx context.Context, name string, value any) error {
	if j.Adopted {
		return nil // nothing is ever removed from it
	}
	bucket, err := j.js.KeyValue(ctx, j.Namespace.Stream(notesBucket))
	if err == nil {
		_, err = j.readNote(ctx, bucket, name, value)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
		return fmt.Errorf("read the note %s: %w", name, err)
	}
	return nil
}

// UpdateNote reads a note into value, calls change, and stores value. It fails if another worker changed it between.
func (j *Journal) UpdateNote(ctx context.Context, name string, value any, change func()) error {
	bucket, err := j.notes(ctx)
	if err != nil {
		return err
	}
	revision, err := j.readNote(ctx, bucket, name, value)
	if err != nil {
		return err
	}
	change()
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if revision == 0 {
		_, err = bucket.Create(ctx, j.noteKey(name), data)
	} else {
		_, err = bucket.Update(ctx, j.noteKey(name), data, revision)
	}
	if err != nil {
		return fmt.Errorf("write the note %s: %w", name, err)
	}
	return nil
}

// DeleteNote removes a note.
func (j *Journal) DeleteNote(ctx context.Context, name string) error {
	bucket, err := j.notes(ctx)
	if err != nil {
		return err
	}
	return bucket.Delete(ctx, j.noteKey(name))
}

func (j *Journal) readNote(ctx context.Context, bucket jetstream.KeyValue, name string, value any) (revision uint64, err error) {
	entry, err := bucket.Get(ctx, j.noteKey(name))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return entry.Revision(), json.Unmarshal(entry.Value(), value)
}

func (j *Journal) noteKey(name string) string { return j.Epoch + "." + name }

func (j *Journal) notes(ctx context.Context) (jetstream.KeyValue, error) {
	const maxNotesBytes = 16 << 20
	name := j.Namespace.Stream(notesBucket)
	bucket, err := j.js.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = j.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket:      name,
			Description: "taskbrief's notes on expiry and erasure",
			MaxBytes:    maxNotesBytes,
			Replicas:    j.Stream.CachedInfo().Config.Replicas,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", name, err)
	}
	return bucket, nil
}
