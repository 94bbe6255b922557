package broker

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/minio/highwayhash"
)

// A block file is a run of records, as the server's filestore.go writes them. Its numbers are little-endian.
//
//	length (4) | sequence (8) | time (8) | subject's length (2) | subject | [headers' length (4) | headers] | body | checksum (8)
const (
	headerBytes   = 22
	checksumBytes = 8

	hasHeadersBit = 1 << 31 // of the length
	erasedBit     = 1 << 63 // of the sequence: the record has been overwritten
	tombstoneBit  = 1 << 62 // of the sequence: the record says that an earlier one is removed
)

var order = binary.LittleEndian

// block is the content of a block file.
type block struct {
	data []byte
	hash hash.Hash
}

func newBlock(stream string, number int, data []byte) *block {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", stream, number))
	digest, _ := highwayhash.New64(key[:]) // fails only for a key of another size
	return &block{data: data, hash: digest}
}

// isCompressed is true in a stream that someone has turned compression on for.
func isCompressed(block []byte) bool { return bytes.HasPrefix(block, []byte("cmp")) }

// record is a stretch of a block. Unless it is whole, it is what lies between two records that are.
type record struct {
	data  []byte
	whole bool
}

func (r record) seq() uint64 { return order.Uint64(r.data[4:]) }

// identity tells an event from another that got its sequence after a loss. Its tombstone has the same.
type identity struct{ seq, time uint64 }

func (r record) identity() identity {
	return identity{r.seq() &^ tombstoneBit, order.Uint64(r.data[12:])}
}

// records yields all of the block.
func (b *block) records(yield func(record) bool) {
	for rest := b.data; len(rest) > 0; {
		length := b.wholeLength(rest)
		whole := length > 0
		if !whole {
			for length = 1; length < len(rest) && b.wholeLength(rest[length:]) == 0; {
				length++
			}
		}
		if !yield(record{data: rest[:length], whole: whole}) {
			return
		}
		rest = rest[length:]
	}
}

// wholeLength returns the length of the record that data starts with, or 0 if it starts with none.
func (b *block) wholeLength(data []byte) int {
	length, subjectEnd, bodyStart := layout(data)
	if length > len(data) || bodyStart+checksumBytes > length {
		return 0
	}
	end := length - checksumBytes
	if !bytes.Equal(b.checksum(data[4:20], data[headerBytes:subjectEnd], data[bodyStart:end]), data[end:length]) {
		return 0
	}
	return length
}

// layout reads what a record's header claims.
func layout(data []byte) (length, subjectEnd, bodyStart int) {
	if len(data) < headerBytes {
		return headerBytes + checksumBytes, headerBytes, headerBytes
	}
	word := order.Uint32(data)
	subjectEnd = headerBytes + int(order.Uint16(data[20:]))
	if bodyStart = subjectEnd; word&hasHeadersBit != 0 {
		bodyStart += 4
	}
	return int(word &^ hasHeadersBit), subjectEnd, bodyStart
}

func (b *block) checksum(parts ...[]byte) []byte {
	b.hash.Reset()
	for _, part := range parts {
		b.hash.Write(part)
	}
	return b.hash.Sum(nil)
}

// erase overwrites a whole record, as the server would have.
func (b *block) erase(r record) {
	seq, end := r.seq(), len(r.data)-checksumBytes
	clear(r.data)
	order.PutUint32(r.data, uint32(len(r.data)))
	order.PutUint64(r.data[4:], seq|erasedBit)
	copy(r.data[end:], b.checksum(r.data[4:20], r.data[headerBytes:end]))
}

// split cuts a stretch into records by the lengths that they claim. It returns nil unless those add up.
func (r record) split() (parts []record) {
	for rest := r.data; len(rest) > 0; {
		length, _, _ := layout(rest)
		if length < headerBytes+checksumBytes || length > len(rest) {
			return nil
		}
		parts = append(parts, record{data: rest[:length]})
		rest = rest[length:]
	}
	return parts
}

// isCutShort reports whether a record claims more bytes than it has, as a write that a crash interrupted does.
func (r record) isCutShort() bool {
	length, _, _ := layout(r.data)
	return length > len(r.data)
}

// subject returns what a damaged record gives as its subject, if that looks like one.
func (r record) subject() string {
	const maxSubjectBytes = 256
	_, end, _ := layout(r.data)
	if end > min(len(r.data), headerBytes+maxSubjectBytes) || !bytes.Contains(r.data[headerBytes:end], []byte("task.")) {
		return "unreadable"
	}
	return string(r.data[headerBytes:end])
}
