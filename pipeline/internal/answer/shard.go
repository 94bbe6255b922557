package answer

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// MaxShards keeps the durables, two a shard, well under the 1,000 consumers that a stream takes.
const MaxShards = 128

// Shard is a worker's share of the sessions. Its Index counts from 1.
type Shard struct{ Index, Of int }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Of) }

// Owns must give the same answer in every version: workers of two versions share a layout during an upgrade.
func (s Shard) Owns(session string) bool {
	if s.Of == 1 {
		return true
	}
	sum := sha256.Sum256([]byte(session))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Of) == uint64(s.Index-1)
}
