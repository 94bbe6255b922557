package answer

import (
	"fmt"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// omissions are the parts of a brief that give way to the payload limit, in the order that they do.
var omissions = []struct {
	name  string
	empty func(*event.Brief) (wasFilled bool)
}{
	{"inputs", func(b *event.Brief) bool { return len(take(&b.Inputs, nil)) > 0 }},
	{"prompt", func(b *event.Brief) bool { return take(&b.Prompt, "") != "" }},
	{"context", func(b *event.Brief) bool { return take(&b.Context, "") != "" }},
	{"sections", func(b *event.Brief) bool { return len(take(&b.Sections, b.Sections[:0])) > 0 }},
	{"dropped", func(b *event.Brief) bool { return len(take(&b.Dropped, b.Dropped[:0])) > 0 }},
	{"places", func(b *event.Brief) bool { return len(take(&b.Places, b.Places[:0])) > 0 }},
	{"hits", func(b *event.Brief) bool { return len(take(&b.Hits, b.Hits[:0])) > 0 }},
	{"restored", func(b *event.Brief) bool { return len(take(&b.Restored, b.Restored[:0])) > 0 }},
	{"pinned", func(b *event.Brief) bool { return len(take(&b.Pinned, b.Pinned[:0])) > 0 }},
	{"results", func(b *event.Brief) bool { return len(take(&b.Results, nil)) > 0 }},
	{"options", func(b *event.Brief) bool { return take(&b.Options, nil) != nil }},
}

func take[T any](field *T, replacement T) T {
	old := *field
	*field = replacement
	return old
}

// FitReadyWithHeader is [FitReady] for an event that shares the limit with its task's headers. They give way last, and all
// together, so that they never cost a task.
func FitReadyWithHeader(ready event.Ready, limit, headerBytes int) (body []byte, carried bool, err error) {
	if headerBytes <= inbound.MaxOwnHeaderBytes {
		body, err = FitReady(ready, limit-headerBytes)
		if err == nil || headerBytes == 0 {
			return body, true, err
		}
	}
	ready.Brief.Omitted = append(ready.Brief.Omitted, "headers")
	body, err = FitReady(ready, limit)
	return body, false, err
}

// FitReady encodes a ready event in at most limit bytes, or returns the [event.Error] that rejects its task.
func FitReady(ready event.Ready, limit int) ([]byte, error) {
	body, err := ready.MarshalJSON()
	for _, omission := range omissions {
		if err != nil || len(body) <= limit {
			break
		}
		if omission.empty(&ready.Brief) {
			ready.Brief.Omitted = append(ready.Brief.Omitted, omission.name)
			body, err = ready.MarshalJSON()
		}
	}
	switch {
	case err != nil:
		return nil, &event.Error{Code: CodeInternal, ID: ready.ID, Message: "the task could not be encoded again: " + err.Error()}
	case len(body) > limit:
		return nil, &event.Error{Code: CodeTooLarge, ID: ready.ID, Message: fmt.Sprintf(
			"the task with an empty brief takes %d bytes, and an event may take %d: publish its long description or context as task.knowledge", len(body), limit)}
	}
	return body, nil
}
