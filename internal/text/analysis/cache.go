package analysis

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const (
	cacheSlots     = 1 << 17
	maxCachedBytes = 128
)

// The cache holds analysed words. A word has two neighbouring slots, and a newcomer pushes out the tenant that was used longer ago.
var (
	cache     [cacheSlots]atomic.Pointer[word]
	cacheSeed = maphash.MakeSeed()
)

func cachedWord(text string) *word {
	if len(text) > maxCachedBytes {
		return newWord(text)
	}
	slot := maphash.String(cacheSeed, text) % cacheSlots &^ 1
	newer := cache[slot].Load()
	if newer != nil && newer.is(text) {
		return newer
	}
	if older := cache[slot+1].Load(); older != nil && older.is(text) {
		cache[slot+1].Store(newer)
		cache[slot].Store(older)
		return older
	}
	w := newWord(strings.Clone(text))
	cache[slot+1].Store(newer)
	cache[slot].Store(w)
	return w
}

// ClearCache forgets every word seen so far, for when a text must leave memory.
func ClearCache() {
	for i := range cache {
		if cache[i].Load() != nil {
			cache[i].Store(nil)
		}
	}
}
