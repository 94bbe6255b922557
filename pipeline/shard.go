package pipeline

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// maxShards keeps the durables, two a shard, well under the 1,000 consumers that a stream takes.
const maxShards = 128

// shard is a worker's share of the sessions. Its index counts from 1.
type shard struct{ index, of int }

func (s shard) String() string { return fmt.Sprintf("%d/%d", s.index, s.of) }

// owns must give the same answer in every version: workers of two versions share a layout during an upgrade.
func (s shard) owns(session string) bool {
	if s.of == 1 {
		return true
	}
	sum := sha256.Sum256([]byte(session))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.of) == uint64(s.index-1)
}
