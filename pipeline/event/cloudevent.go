package event

import (
	"encoding/base64"
	"errors"
	"slices"
)

var (
	envelopeNames = newVocabulary("specversion", "id", "source", "type", "data", "data_base64")

	errForeignData = errors.New("of the CloudEvent is not read, as it holds no field of this event: put the event there, as a JSON object")
	errNoEnvelope  = errors.New("is not read, as this is no whole CloudEvent: give it specversion, id, source and type")
)

// Decoder reads inputs. An input may be the data of a CloudEvent in structured mode.
type Decoder struct {
	// IgnoreEnvelopes takes a CloudEvent's own attributes for the input, as the releases did that knew no envelopes. What they
	// stored must keep its meaning: a forget that they rejected must not take effect, and a task must keep its id.
	IgnoreEnvelopes bool
}

// CloudEventData returns the data of a body that has all the attributes that a CloudEvent must have.
func CloudEventData(body []byte) (data []byte, isCloudEvent bool) {
	o, _ := readBody(body, envelopeNames) // a fault is for the input's own decoding to report
	e := envelopeOf(o)
	return e.data, e.isWhole
}

// envelope is what a body has of a CloudEvent. Its zero value is for one without a specversion.
type envelope struct {
	data []byte
	// isWhole says that it has every required attribute.
	isWhole bool
}

func envelopeOf(body object) envelope {
	o := object{members: slices.Clone(body.members)}
	for i, m := range o.members {
		o.members[i].name = envelopeNames.find(m.key)
	}
	if !o.has("specversion") {
		return envelope{}
	}
	e := envelope{data: o.value("data"), isWhole: o.has("id") && o.has("source") && o.has("type")}
	if !o.has("data") {
		e.data, _ = base64.StdEncoding.DecodeString(o.value("data_base64").literal()) // what is cut short is not valid JSON
	}
	return e
}

func isSpecVersion(m member) bool { return m.name == "" && envelopeNames.find(m.key) == "specversion" }

func hasKnownField(o object) bool {
	return slices.ContainsFunc(o.members, func(m member) bool { return m.name != "" })
}

// readInput splits an input, or the data of its envelope. A body that only resembles an envelope is an input by itself if it
// has one of the essential fields. Without that rule, a result that cannot be unwrapped would count as a success.
func (d Decoder) readInput(data []byte, known vocabulary, essential ...string) (object, *Error) {
	o, malformed := readBody(data, known)
	if malformed != nil || !slices.ContainsFunc(o.members, isSpecVersion) {
		return o, malformed
	}
	outer := envelopeOf(o)
	inner, malformed := readBody(outer.data, known)
	isWrapped := outer.isWhole && hasKnownField(inner)
	switch {
	case isWrapped && d.IgnoreEnvelopes:
		o.members = slices.DeleteFunc(o.members, isSpecVersion) // so that it is the same input when it is published again
		return o, nil
	case isWrapped && envelopeOf(inner).isWhole:
		return inner, &Error{Code: codeInvalidField, Message: "data is a CloudEvent itself: wrap the event only once"}
	case isWrapped:
		return inner, malformed
	case d.IgnoreEnvelopes, !outer.isWhole && !hasKnownField(inner):
		return o, nil
	}
	unread := problem{"data", errNoEnvelope}
	if outer.isWhole {
		unread.err = errForeignData
	}
	if !slices.ContainsFunc(essential, o.has) {
		return o, &Error{Code: codeInvalidField, Message: unread.Error()}
	}
	o.ignored = append(o.ignored, unread)
	return o, nil
}
