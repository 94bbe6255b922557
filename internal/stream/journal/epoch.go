package journal

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A stream's epoch is its creation time as a worker first saw it, kept in its metadata. The server's own figure will not
// do: before 2.14.6, a restart, an update of the stream and another restart move it to the time of the first restart.
const (
	epochKey  = "taskbrief.epoch"
	epochBase = 36
)

func epochOf(info *jetstream.StreamInfo) string {
	// A stream that is made from a copy of another's settings has that one's metadata too. Until something is removed from a
	// stream, its first event tells the two cases apart, and no note says anything that the stream does not.
	hasPast := info.State.Msgs != info.State.LastSeq || predatesItsCreation(info)
	if kept := info.Config.Metadata[epochKey]; kept != "" && hasPast {
		return kept
	}
	return strconv.FormatInt(info.Created.UnixNano(), epochBase)
}

func predatesItsCreation(info *jetstream.StreamInfo) bool {
	return info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created)
}

// takeOverNotes copies the notes that were written before the creation time of an unmarked stream moved.
func (j *Journal) takeOverNotes(ctx context.Context) error {
	info := j.Stream.CachedInfo()
	if !predatesItsCreation(info) {
		return nil
	}
	names, err := j.noteNames(ctx)
	if err != nil {
		return err
	}
	current := info.Created.UnixNano()
	for _, epoch := range slices.Backward(slices.Sorted(maps.Keys(names))) {
		if epoch >= current {
			continue
		}
		former := *j
		former.Epoch = strconv.FormatInt(epoch, epochBase)
		for _, name := range names[epoch] {
			if !slices.Contains(names[current], name) {
				err = errors.Join(err, j.copyNote(ctx, &former, name))
			}
		}
		if epoch <= info.State.FirstTime.UnixNano() {
			break // any before it were other streams
		}
	}
	return err
}

// noteNames lists the notes, deleted ones included, by their epoch.
func (j *Journal) noteNames(ctx context.Context) (map[int64][]string, error) {
	bucket, err := j.js.Stream(ctx, j.bucketStream())
	if err != nil {
		return nil, err
	}
	info, err := bucket.Info(ctx, jetstream.WithSubjectFilter(j.notesSubject(">")))
	if err != nil {
		return nil, err
	}
	names := map[int64][]string{}
	for subject := range info.State.Subjects {
		text, name, _ := strings.Cut(strings.TrimPrefix(subject, j.notesSubject("")), ".")
		if epoch, err := strconv.ParseInt(text, epochBase, 64); err == nil {
			names[epoch] = append(names[epoch], name)
		}
	}
	return names, nil
}

// copyNote leaves a note alone that j has already.
func (j *Journal) copyNote(ctx context.Context, from *Journal, name string) error {
	var theirs, ours json.RawMessage
	if err := from.Note(ctx, name, &theirs); err != nil || theirs == nil {
		return err
	}
	return j.UpdateNote(ctx, name, &ours, func() {
		if ours == nil {
			ours = theirs
		}
	})
}
