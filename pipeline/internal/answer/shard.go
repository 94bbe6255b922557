package answer

import (
	"fmt"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// MaxShards keeps the durables, two a shard, well under the 1,000 consumers that a stream takes.
const MaxShards = 128

// Shard is a worker's share of the sessions. Its Index counts from 1.
type Shard struct{ Index, Of int }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Of) }

// Owns reports whether a session is the shard's.
func (s Shard) Owns(session string) bool { return subject.ShardOf(session, s.Of) == s.Index }
