package store

import "github.com/taskbrief/taskbrief/internal/text/analysis"

// A passage with an identifier in every bytesPerIdentifier is a dump or a listing. Each part of each identifier is a term of its own, and costs Bleve
// about a kilobyte while it is written. So after maxDenseBytes of those, a record's identifiers are only found whole.
const (
	bytesPerIdentifier = 30
	maxDenseBytes      = 12 << 10
)

func isDense(tokens []analysis.Token, size int) bool {
	identifiers, last := 0, int32(-1)
	for _, token := range tokens {
		if token.Joined && token.Start != last {
			identifiers, last = identifiers+1, token.Start
		}
	}
	return identifiers*bytesPerIdentifier >= size
}

// withoutParts keeps only the last token of an identifier, which stands for the whole.
func withoutParts(tokens []analysis.Token) []analysis.Token {
	kept := tokens[:0]
	for _, token := range tokens {
		for token.Joined && len(kept) > 0 && kept[len(kept)-1].Start == token.Start {
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, token)
	}
	return kept
}
