package enrich

import (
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
	// edgeTriples counts the triples that reach past a text's start or end, which a longer text cannot hold.
	edgeTriples = 4
)

// fingerprint is the sorted hashes of a text's word triples. Case, spacing and punctuation do not change it.
type fingerprint []uint32

func fingerprintOf(text string) fingerprint {
	const offset, prime = 2166136261, 16777619 // FNV-1a
	triples := make(fingerprint, 0, len(text)/5+3)
	var first, second uint32
	add := func(third uint32) {
		triples = append(triples, (first*prime+second)*prime+third)
		first, second = second, third
	}
	word := uint32(offset)
	for _, r := range text {
		inWord := isWordRune(r)
		if inWord {
			word = (word ^ uint32(unicode.ToLower(r))) * prime
		}
		if word != offset && (!inWord || isIdeograph(r)) {
			add(word)
			word = offset
		}
	}
	if word != offset {
		add(word)
	}
	add(0)
	add(0)
	slices.Sort(triples)
	return slices.Compact(triples)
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
	needed := nearCopy * float64(len(f)+len(other)) / 2
	if inner := len(f) - edgeTriples; inner >= 2 {
		needed = min(needed, contained*float64(inner))
	}
	possible := len(f)
	for _, triple := range f {
		at, found := slices.BinarySearch(other, triple)
		other = other[at:]
		if !found {
			if possible--; float64(possible) < needed {
				return false
			}
		}
	}
	return float64(possible) >= needed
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
