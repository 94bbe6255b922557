package event

import (
	"bytes"
	"fmt"
	"strings"
)

var (
	forgetNames = newVocabulary("id", "session_id", "kind", "all", "erase", "part")
	// reportNames are the fields that task.forgotten adds to the request.
	reportNames = newVocabulary("seq", "briefed", "briefed_omitted", "erased", "not_erased")
	// remarkNames are fields that cannot have been meant to narrow a forget.
	remarkNames = newVocabulary("reason", "comment", "note", "meta", "metadata", "request_id", "requested_by",
		"correlation_id", "trace", "trace_id", "traceparent", "event_id", "actor", "timestamp", "ts", "created_at", "sent_at")
)

// DecodeForget reads the body of task.forget. It refuses whatever might have been meant to forget less.
func DecodeForget(data []byte) (Forget, error) { return Decoder{}.Forget(data) }

// Forget is [DecodeForget].
func (d Decoder) Forget(data []byte) (Forget, error) {
	o, malformed := d.readInput(data, forgetNames, "kind", "all")
	forget := Forget{
		ID:        read(&o, "id", value.id),
		SessionID: read(&o, "session_id", value.session),
		Kind:      read(&o, "kind", parseAnyKind),
		All:       read(&o, "all", value.boolean),
		Erase:     read(&o, "erase", value.boolean),
	}
	err := firstError(forget.ID, forget.SessionID, malformed, o.refusal(),
		missing(forget.ID == "" && !forget.All, `id is missing: name a document, or send {"all": true} for the whole session`),
		ambiguity(&o, forget))
	if err != nil {
		return Forget{}, err
	}
	var unknown []byte
	for _, m := range o.members {
		if m.name == "" && reportNames.find(m.key) == "" {
			unknown = fmt.Appendf(unknown, ",%s:%s", []byte(m.key), []byte(m.value))
		}
	}
	forget.unknown = string(unknown)
	return forget, nil
}

// ambiguity finds a field that makes the extent of a forget uncertain.
func ambiguity(o *object, forget Forget) *Error {
	refuse := func(format string, args ...any) *Error {
		return &Error{Code: codeInvalidField, Message: fmt.Sprintf(format, args...)}
	}
	seen := map[string]value{}
	for _, m := range o.members {
		switch {
		case string(m.value) == "null":
		case m.name == "":
			if (forget.ID == "" || forget.Kind == "") && !isRemark(m.key) {
				return refuse("%s is not a field of a forget, and ignoring it might forget too much: use id, kind, all and erase", excerpt(m.key.literal()))
			}
		case m.name == "part":
			return refuse("part cannot be forgotten alone: leave it out to forget the whole document")
		case forget.All && (m.name == "id" || m.name == "kind"):
			return refuse("all and %s are both given: all forgets the whole session, so send one or the other", m.name)
		case seen[m.name] != nil && !bytes.Equal(seen[m.name], m.value):
			return refuse("%s is given twice, with different values: give it once", m.name)
		default:
			seen[m.name] = m.value
		}
	}
	return nil
}

func isRemark(key value) bool {
	name := strings.ToLower(key.literal())
	return remarkNames.find(key) != "" || strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "x_")
}
