package jsonlines

import (
	"encoding/json"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Time reads a time in any spelling that an event may have. An empty text is the zero time.
func Time(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	body, _ := json.Marshal(map[string]string{"title": "-", "time": text}) // strings always encode
	note, err := event.DecodeKnowledge(body)
	return note.Time, err
}
