package document

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ParseTime reads a time in any spelling that an event may have. Decoding passes over an unusable expires, as it must for
// stored events; this is for a person who has just typed one, and wants to be told. The error starts with the field's name.
func ParseTime(field, text string) (time.Time, error) {
	body, _ := json.Marshal(map[string]string{"title": "any", "time": text}) // strings always encode
	decoded, err := event.DecodeKnowledge(body)
	if err != nil {
		return time.Time{}, errors.New(field + strings.TrimPrefix(err.Error(), "time"))
	}
	return decoded.Time, nil
}
