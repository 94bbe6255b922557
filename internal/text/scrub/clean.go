package scrub

import (
	"hash/maphash"
	"sync/atomic"
)

// A task's text is scrubbed for its search, for the index, and for an embedder, and most texts have nothing to remove.
// So the hashes of the latest such texts are kept. The seed is random, so no text can be made to pass for another.
var (
	cleanHashes [1 << 12]atomic.Uint64
	cleanSeed   = maphash.MakeSeed()
)

// Text is [Secrets], and also removes ANSI codes, echoed briefs, progress bars and base64 blobs. The rest stays byte
// for byte.
func Text(s string) string {
	hash := maphash.String(cleanSeed, s)
	slot := &cleanHashes[hash%uint64(len(cleanHashes))]
	if slot.Load() == hash {
		return s
	}
	scrubbed := withoutSecretsAndNoise(s)
	if scrubbed == s {
		slot.Store(hash)
	}
	return scrubbed
}
