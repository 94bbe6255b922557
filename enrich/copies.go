package enrich

import (
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	// nearCopy is the share of their word triples that two near-copies have in common. One changed word makes a
	// different text of up to 12 words, and a near-copy of a longer one.
	nearCopy = 0.8
	// contained is the share of a text's word triples that a longer text must hold to be said to contain it.
	contained = 0.9
)

// fingerprint is the set of a text's word triples. Case, spacing and punctuation do not change it.
type fingerprint struct {
	triples []triple
	// inner counts the triples that are not at an edge.
	inner int
	// slots is a hash table of triples, with 0 for a free slot. It is built for every hit, so it must be cheap.
	slots []triple
}

// triple is the hash of three words in a row. Its lowest bit marks one that reaches past the text's start or end,
// which a longer text cannot hold.
type triple uint32

const atEdge triple = 1

func fingerprintOf(text string) fingerprint {
	words := append(appendWords(make([]uint32, 2, len(text)/5+4), text), 0, 0)
	f := fingerprint{triples: make([]triple, 0, len(words)), slots: make([]triple, 2<<bits.Len(uint(len(words))))}
	for i := range len(words) - 2 {
		t := triple((words[i]*fnvPrime+words[i+1])*fnvPrime+words[i+2])<<2 | 2
		if words[i] == 0 || words[i+2] == 0 {
			t |= atEdge
		}
		if slot := f.slotOf(t); *slot == 0 {
			*slot, f.triples = t, append(f.triples, t)
			f.inner += int(^t & atEdge)
		}
	}
	return f
}

// slotOf returns the slot that holds a triple, or the free one where it belongs.
func (f fingerprint) slotOf(t triple) *triple {
	for at := int(t>>2 ^ t>>17); ; at++ {
		if slot := &f.slots[at&(len(f.slots)-1)]; *slot == t || *slot == 0 {
			return slot
		}
	}
}

const fnvOffset, fnvPrime = 2166136261, 16777619

// appendWords appends a hash of each of a text's words.
func appendWords(words []uint32, text string) []uint32 {
	word := uint32(fnvOffset)
	for _, r := range text {
		if 'a' <= r && r <= 'z' {
			word = (word ^ uint32(r)) * fnvPrime
			continue
		}
		inWord := isWordRune(r)
		if inWord {
			word = (word ^ uint32(unicode.ToLower(r))) * fnvPrime
		}
		if word != fnvOffset && (!inWord || isIdeograph(r)) {
			words, word = append(words, word), fnvOffset
		}
	}
	if word != fnvOffset {
		words = append(words, word)
	}
	return words
}

func isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// isIdeograph reports the characters that count as words, as their scripts have no spaces.
func isIdeograph(r rune) bool {
	return r >= 0x2E80 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// repeats reports whether f adds nothing to other: it is a near-copy of it, or a part of it.
func (f fingerprint) repeats(other fingerprint) bool {
	var lacking, lackingInner int
	for _, t := range f.triples {
		if *other.slotOf(t) != 0 {
			continue
		}
		lacking++
		lackingInner += int(^t & atEdge)
		if lacking > 4+len(f.triples)/3 { // too many for either test
			return false
		}
	}
	isNearCopy := float64(2*(len(f.triples)-lacking)) >= nearCopy*float64(len(f.triples)+len(other.triples))
	isContained := f.inner >= 2 && float64(f.inner-lackingInner) >= contained*float64(f.inner)
	return isNearCopy || isContained
}

// texts is a set of texts that a new one must not repeat. Fingerprints are taken only once there is one to test.
type texts struct {
	pending []string
	prints  []fingerprint
}

func (t *texts) add(f fingerprint) { t.prints = append(t.prints, f) }

func (t *texts) hold(f fingerprint) bool {
	for _, text := range t.pending {
		t.add(fingerprintOf(text))
	}
	t.pending = nil
	return slices.ContainsFunc(t.prints, f.repeats)
}
