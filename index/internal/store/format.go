package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unique"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// layoutVersion changes whenever the same events would be stored differently.
const layoutVersion = 14

// formatVersion covers all that shapes an index. One with another version is rebuilt.
var formatVersion = fmt.Sprintf("layout %d, analysis %d, scrub %s, chunk %d", layoutVersion, analysis.Version, scrub.Version, chunk.Version)

// checkpoint is stored with every batch, and says what the index then holds.
type checkpoint struct {
	Version  string
	Position event.Position
	// Passages is the next ordinal.
	Passages uint32
	Records  int
}

// encodeBody keeps the long texts, the messages and the outlines out of the JSON, which makes reading a large one cheap.
func encodeBody(b *body) ([]byte, error) {
	details := *b
	details.Content, details.Description, details.Readable, details.Messages = "", "", "", nil
	details.Value = nil
	header, err := json.Marshal(details)
	data := appendSized(make([]byte, 0, b.bytes()), header)
	for _, text := range []string{b.Content, b.Description, b.Readable} {
		data = appendSized(data, text)
	}
	data = appendSized(data, b.Value)
	data = binary.AppendUvarint(data, uint64(len(b.Messages)))
	for _, m := range b.Messages {
		data = appendSized(appendSized(data, m.Role), m.Content)
	}
	data = binary.AppendUvarint(data, uint64(len(b.declarations)))
	for _, d := range b.declarations {
		data = appendSized(appendSized(data, d.Name), d.Parent)
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(d.StartLine)), uint64(d.EndLine))
	}
	for _, o := range b.outlines {
		data = appendSized(data, o)
	}
	return data, err
}

func decodeBody(data []byte) (*body, error) {
	in, b := decoder{rest: data}, new(body)
	if err := json.Unmarshal(in.bytes(), b); err != nil {
		return nil, err
	}
	b.Content, b.Description, b.Readable = in.text(), in.text(), in.text()
	if value := in.bytes(); len(value) > 0 {
		b.Value = value
	}
	for left := in.number(); left > 0 && !in.failed; left-- {
		b.Messages = append(b.Messages, event.Message{Role: in.text(), Content: in.text()})
	}
	for left := in.number(); left > 0 && !in.failed; left-- {
		b.declarations = append(b.declarations, chunk.Declaration{Name: in.text(), Parent: in.text(), StartLine: int(in.number()), EndLine: int(in.number())})
	}
	for len(in.rest) > 0 {
		b.outlines = append(b.outlines, in.bytes())
	}
	return b, nil
}

func appendSized[T ~string | ~[]byte](data []byte, value T) []byte {
	return append(binary.AppendUvarint(data, uint64(len(value))), value...)
}

const (
	failedFlag = 1 << iota
	markedFlag
	pinnedFlag
)

// encodeEntry is binary because opening an index decodes every entry.
func encodeEntry(e entry) []byte {
	r := e.record
	var flags uint64
	if r.failed {
		flags |= failedFlag
	}
	if r.marks != nil {
		flags |= markedFlag
	}
	if r.marks.orEmpty().Pinned {
		flags |= pinnedFlag
	}
	data := make([]byte, 0, 96)
	source, hash := r.from.fields()
	for _, text := range []string{source, hash, e.key.Kind, e.key.ID, e.thread} {
		data = appendSized(data, text)
	}
	for _, number := range []uint64{
		e.place, r.seq, uint64(r.unixMicro), uint64(r.first), uint64(r.firstPart), uint64(r.lastPart), uint64(r.attempt),
		uint64(r.sketch), flags,
	} {
		data = binary.AppendUvarint(data, number)
	}
	if r.marks != nil {
		data = appendMarks(data, r.marks)
	}
	for _, x := range e.extents {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(x.endByte)), uint64(x.length)<<16|uint64(x.norm)<<8|uint64(x.titleWords))
	}
	return data
}

func decodeEntry(data []byte) (entry, error) {
	in, r := decoder{rest: data}, new(Record)
	e := entry{record: r}
	source, hash := in.text(), in.text()
	e.key.Kind, e.key.ID, e.thread, e.place = in.text(), in.text(), in.text(), in.number()
	r.from, r.role = newProvenance(source, hash), roleOf(e.key, source)
	r.seq, r.unixMicro, r.first = in.number(), int64(in.number()), uint32(in.number())
	r.firstPart, r.lastPart, r.attempt = int(in.number()), int(in.number()), int(in.number())
	r.sketch = sketch(in.number())
	flags := in.number()
	if flags&markedFlag != 0 {
		r.marks = in.marks(flags&pinnedFlag != 0)
	}
	r.failed = flags&failedFlag != 0
	for len(in.rest) > 0 {
		end, sizes := in.number(), in.number()
		e.extents = append(e.extents, extent{endByte: uint32(end), length: uint16(sizes >> 16), norm: uint8(sizes >> 8), titleWords: uint8(sizes)})
	}
	r.count = uint32(len(e.extents))
	if in.failed || r.count == 0 {
		return e, errors.New("an entry is cut short")
	}
	return e, nil
}

func appendMarks(data []byte, m *marks) []byte {
	for _, number := range []int64{m.Expires.Unix(), int64(m.Expires.Nanosecond()), int64(len(m.Tags))} {
		data = binary.AppendUvarint(data, uint64(number))
	}
	for _, tag := range m.Tags {
		data = appendSized(data, tag)
	}
	data = binary.AppendUvarint(data, uint64(len(m.Supersedes)))
	for _, key := range m.Supersedes {
		data = appendSized(appendSized(data, key.Kind), key.ID)
	}
	return data
}

func (d *decoder) marks(pinned bool) *marks {
	m := &marks{Pinned: pinned, Expires: time.Unix(int64(d.number()), int64(d.number())).UTC()}
	for left := d.number(); left > 0 && !d.failed; left-- {
		m.Tags = append(m.Tags, unique.Make(d.text()).Value())
	}
	for left := d.number(); left > 0 && !d.failed; left-- {
		m.Supersedes = append(m.Supersedes, event.Key{Kind: d.text(), ID: d.text()})
	}
	return m
}

// decoder reads numbers and texts. After a failure it returns zeros.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) bytes() (value []byte) {
	size := d.number()
	if size > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	value, d.rest = d.rest[:size], d.rest[size:]
	return value
}

func (d *decoder) text() string { return string(d.bytes()) }
