package scrub

import (
	"strings"
	"sync"
)

// A credential is a secret that only its place gives away. The rule set, made for scanning repositories, passes over
// these: a password need not look random.

// finder adds the credentials that a trigger at an offset leads to. It returns the offset up to which the same
// trigger has nothing more to find, which keeps the time linear.
type finder func(c *credentials, at int) (next int)

// credentials collects what is found in one text.
type credentials struct {
	s     string
	found []span
}

type trigger struct {
	text string
	find finder
}

// triggerSet finds all triggers, in any case, in one pass.
type triggerSet struct {
	all []trigger
	// ends has a bit for the last three bytes of each trigger, hashed by [roll].
	ends  [1 << 15 / 64]uint64
	byEnd map[uint16][]int
}

const maxTriggers = 128

func roll(hash uint16, next byte) uint16 { return (hash<<5 | uint16(next&31)) & (1<<15 - 1) }

var triggers = sync.OnceValue(func() *triggerSet {
	set := &triggerSet{byEnd: map[uint16][]int{}}
	add := func(find finder, texts ...string) {
		for _, text := range texts {
			var hash uint16
			for i := range len(text) {
				hash = roll(hash, text[i])
			}
			set.ends[hash/64] |= 1 << (hash % 64)
			set.byEnd[hash] = append(set.byEnd[hash], len(set.all))
			set.all = append(set.all, trigger{text, find})
		}
	}
	add((*credentials).afterName, nameStems...)
	add((*credentials).inCookies, "cook")
	add((*credentials).inManifest, "kind")
	add((*credentials).inPipe, "echo", "printf")
	for _, f := range forms {
		add(f.find, f.triggers...)
	}
	for _, p := range programs {
		add(p.find, p.names...)
	}
	return set
})

func findCredentials(s string) []span {
	set, c := triggers(), credentials{s: s}
	var done [maxTriggers]int
	var hash uint16
	for end := range len(s) {
		hash = roll(hash, s[end])
		if set.ends[hash/64]&(1<<(hash%64)) == 0 {
			continue
		}
		for _, i := range set.byEnd[hash] {
			t := set.all[i]
			if at := end + 1 - len(t.text); at >= done[i] && strings.EqualFold(s[at:end+1], t.text) {
				done[i] = t.find(&c, at)
			}
		}
	}
	return c.found
}

// addIf keeps a value that a test accepts, unless it only stands in for a secret.
func (c *credentials) addIf(v value, accepts func(text string) bool) {
	if text := c.s[v.start:v.end]; text != "" && !isPlaceholder(text) && accepts(text) {
		c.found = append(c.found, v.span)
	}
}

// before returns up to size bytes that end at an offset, and after those that start there.
func (c *credentials) before(at, size int) string { return c.s[max(0, at-size):at] }
func (c *credentials) after(at, size int) string  { return c.s[at:min(len(c.s), at+size)] }

// byteAt is 0 outside the text.
func (c *credentials) byteAt(at int) byte {
	if at < 0 || at >= len(c.s) {
		return 0
	}
	return c.s[at]
}

// startsWord also knows a word that follows an escaped line break.
func (c *credentials) startsWord(at int) bool {
	return !alphanumeric[c.byteAt(at-1)] || c.byteAt(at-2) == '\\'
}
