package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

type getRequest struct {
	Seq  uint64 `json:"seq,omitempty"`
	Next string `json:"next_by_subj,omitempty"`
	Last string `json:"last_by_subj,omitempty"`
}

type getReply struct {
	Error   *jetstream.APIError `json:"error"`
	Message struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Time    time.Time `json:"time"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
	} `json:"message"`
}

// At returns the event with that sequence, unless it has been removed.
func (j *Journal) At(ctx context.Context, seq uint64) (Record, bool, error) {
	return j.get(ctx, getRequest{Seq: seq})
}

// Each visits the events with some sequences, in that order. It leaves out those that have been removed.
func (j *Journal) Each(ctx context.Context, seqs []uint64, visit func(Record) error) error {
	const atOnce = 16
	for some := range slices.Chunk(seqs, atOnce) {
		records := make([]Record, len(some))
		var requests errgroup.Group
		for i, seq := range some {
			requests.Go(func() (err error) {
				records[i], _, err = j.At(ctx, seq)
				return err
			})
		}
		if err := requests.Wait(); err != nil {
			return err
		}
		for _, record := range slices.DeleteFunc(records, func(r Record) bool { return r.Seq == 0 }) {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// Next returns the first event on a subject after a sequence. The subject may hold wildcards.
func (j *Journal) Next(ctx context.Context, filter string, after uint64) (Record, bool, error) {
	return j.get(ctx, getRequest{Seq: after + 1, Next: filter})
}

// Last returns the newest event on any of the subjects, or the zero Record if there is none.
func (j *Journal) Last(ctx context.Context, filters ...string) (Record, error) {
	records := make([]Record, len(filters))
	var requests errgroup.Group
	for i, filter := range filters {
		requests.Go(func() (err error) {
			records[i], _, err = j.get(ctx, getRequest{Last: filter})
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return Record{}, err
	}
	return slices.MaxFunc(records, bySeq), nil
}

// Walk visits the events in a range, in order, with one request each. For a handful that
// costs the server far less than the consumer that [Journal.Scan] needs. Prefer literal subjects: among many
// sessions, the server finds the next match of a wildcard by reading every event on the way.
func (j *Journal) Walk(ctx context.Context, span Range, visit func(Record) error) error {
	type head struct {
		Record
		filter string
	}
	var heads []head // the next event of each filter that has one
	advance := func(filter string, after uint64) error {
		record, found, err := j.Next(ctx, filter, after)
		if found && record.Seq <= span.Through {
			heads = append(heads, head{record, filter})
		}
		return err
	}
	for _, subject := range span.Subjects {
		if err := advance(subject, span.After); err != nil {
			return err
		}
	}
	for len(heads) > 0 {
		slices.SortFunc(heads, func(a, b head) int { return bySeq(a.Record, b.Record) })
		first := heads[0]
		heads = heads[1:]
		if err := visit(first.Record); err != nil {
			return err
		}
		if err := advance(first.filter, first.Seq); err != nil {
			return err
		}
	}
	return nil
}

func bySeq(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) }

// SeqAt returns the sequence of the last event stored before a time, or one that has been removed.
func (j *Journal) SeqAt(ctx context.Context, before time.Time) (uint64, error) {
	tail, err := j.Tail(ctx)
	if err != nil {
		return 0, err
	}
	low, high := uint64(0), tail.Seq // servers before 2.11 cannot look up by time
	for low < high {
		middle := low + (high-low)/2
		record, found, err := j.Next(ctx, ">", middle)
		if err != nil {
			return 0, err
		}
		if found && record.Time.Before(before) {
			low = record.Seq
		} else {
			high = middle
		}
	}
	return low, nil
}

func (j *Journal) get(ctx context.Context, request getRequest) (Record, bool, error) {
	return j.getFrom(ctx, j.Name, request)
}

// getFrom always asks the leader. The client's own GetMsg may ask a replica that lacks an acknowledged event.
func (j *Journal) getFrom(ctx context.Context, stream string, request getRequest) (Record, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return Record{}, false, err
	}
	msg, err := j.conn.RequestWithContext(ctx, j.domain.API()+"STREAM.MSG.GET."+stream, body)
	var reply getReply
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err == nil && reply.Error != nil {
		if reply.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
			return Record{}, false, nil
		}
		err = reply.Error
	}
	if err != nil {
		return Record{}, false, fmt.Errorf("read stream %s: %w", stream, err)
	}
	stored := reply.Message
	record := j.newRecord(Position{Seq: stored.Seq, Time: stored.Time}, stored.Subject, stored.Data)
	if len(stored.Header) > 0 {
		record.Header, _ = nats.DecodeHeadersMsg(stored.Header) // an event is usable without them
	}
	return record, true, nil
}
