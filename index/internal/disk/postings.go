package disk

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"

	bleveDocument "github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Bleve takes a microsecond for each term of each document, and several for each distinct term of a batch. So all the postings
// of a batch, its group, are one document, whose terms are buckets of ours. A bucket's postings are the array positions of
// its one location.

const (
	// bucketBits trades the cost of writing a group against that of reading past other terms' postings.
	bucketBits = 12
	// PassageShift is how many bits of a posting's value lie below its passage.
	PassageShift = 6
)

// Posting says that a passage holds a term.
type Posting struct {
	Term  analysis.Term
	Value uint32
}

// Postings returns the values of a term's postings, in rising order. Some may be in passages that have been deleted.
func (d *Index) Postings(term analysis.Term) (values []uint32, err error) {
	err = d.view(func(snapshot *scorch.IndexSnapshot) error {
		groups, err := snapshot.TermFieldReader(context.Background(), []byte(bucketOf(term)), termsField, true, false, true)
		if err != nil {
			return err
		}
		defer groups.Close()
		for scratch := new(bleve.TermFieldDoc); ; {
			next, err := groups.Next(scratch.Reset())
			if err != nil || next == nil {
				return err
			}
			for other, gaps := range packed(next.Vectors[0].ArrayPositions).terms {
				if other == term {
					values = slices.AppendSeq(values, valuesOf(gaps))
				}
			}
		}
	})
	slices.Sort(values)
	return values, err
}

func bucketOf(term analysis.Term) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(term>>(analysis.TermBits-bucketBits))))
}

// packed holds a group's postings. For each term it has the term, how many they are, and the gaps between their values.
type packed []uint64

// pack takes postings by rising term and value, and keeps those of some passages.
func pack(postings iter.Seq[Posting], keeps func(passage uint32) bool) (p packed) {
	var last Posting
	countAt := 0
	for posting := range postings {
		if !keeps(posting.Value >> PassageShift) {
			continue
		}
		if len(p) == 0 || posting.Term != last.Term {
			p = append(p, uint64(posting.Term), 0)
			countAt = len(p) - 1
			last.Value = 0
		}
		p = append(p, uint64(posting.Value-last.Value))
		p[countAt]++
		last = posting
	}
	return p
}

const headerNumbers = 2

// firstEnd is where the second term begins.
func (p packed) firstEnd() int { return headerNumbers + int(p[1]) }

// terms yields each term with its gaps.
func (p packed) terms(yield func(analysis.Term, []uint64) bool) {
	for len(p) > 0 {
		end := p.firstEnd()
		if !yield(analysis.Term(p[0]), p[headerNumbers:end]) {
			return
		}
		p = p[end:]
	}
}

func valuesOf(gaps []uint64) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		var value uint32
		for _, gap := range gaps {
			value += uint32(gap)
			if !yield(value) {
				return
			}
		}
	}
}

func (p packed) postings(yield func(Posting) bool) {
	for term, gaps := range p.terms {
		for value := range valuesOf(gaps) {
			if !yield(Posting{term, value}) {
				return
			}
		}
	}
}

// document also stores the postings as its body, since Bleve cannot list a document's terms, and [Index.thin] needs them.
func (p packed) document(id string) *bleveDocument.Document {
	buckets := bleve.TokenFrequencies{}
	for rest := p; len(rest) > 0; {
		bucket := bucketOf(analysis.Term(rest[0]))
		end := 0
		for end < len(rest) && bucketOf(analysis.Term(rest[end])) == bucket {
			end += rest[end:].firstEnd()
		}
		buckets[bucket] = &bleve.TokenFreq{Locations: []*bleve.TokenLocation{{ArrayPositions: rest[:end]}}}
		buckets[bucket].SetFrequency(1)
		rest = rest[end:]
	}
	d := bleveDocument.NewDocument(id)
	d.AddField(&field{name: termsField, options: bleve.IndexField | bleve.IncludeTermVectors, terms: buckets})
	d.AddField(&field{name: bodyField, options: bleve.StoreField, value: seal(p.encode())})
	return d
}

func (p packed) encode() []byte {
	data := make([]byte, 0, 3*len(p))
	for _, number := range p {
		data = binary.AppendUvarint(data, number)
	}
	return data
}

// decodePacked takes bytes that have passed their checksum.
func decodePacked(data []byte) (p packed) {
	for len(data) > 0 {
		number, size := binary.Uvarint(data)
		p = append(p, number)
		data = data[size:]
	}
	return p
}
