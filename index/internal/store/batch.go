package store

import (
	"encoding/binary"

	bleveDocument "github.com/blevesearch/bleve/v2/document"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Each passage is one Bleve document with its terms. A record's first passage also stores the record.
const (
	termsField    = "terms"
	entryField    = "entry"
	bodyField     = "body"
	checkpointKey = "checkpoint"
)

type batch = bleve.Batch

// newBatch turns a buffer into one Bleve batch, so that documents and position change together.
func newBatch(b *buffer, entries []entry, next checkpoint) (*batch, error) {
	result := bleve.NewBatch()
	for _, ordinal := range b.obsolete {
		result.Delete(passageID(ordinal))
	}
	terms := termsByPassage(b)
	for _, e := range entries {
		stored, err := encodeBody(e.record.body)
		if err != nil {
			return nil, err
		}
		for ordinal := e.record.first; ordinal < e.record.end(); ordinal++ {
			d := bleveDocument.NewDocument(passageID(ordinal))
			d.AddField(&field{name: termsField, options: bleve.IndexField, terms: terms[ordinal-b.first]})
			if ordinal == e.record.first {
				d.AddField(&field{name: entryField, options: bleve.StoreField, value: encodeEntry(e)})
				d.AddField(&field{name: bodyField, options: bleve.StoreField, value: stored})
			}
			result.Update(d)
		}
	}
	data, err := encodeCheckpoint(next)
	result.SetInternal([]byte(checkpointKey), data)
	return result, err
}

// termsByPassage turns the buffer's postings round, into the form that Bleve takes.
func termsByPassage(b *buffer) []bleve.TokenFrequencies {
	sizes, total := make([]int, b.passages), 0
	for _, r := range b.runs {
		for _, p := range b.postings(r) {
			sizes[p.Ordinal()-b.first]++
		}
		total += int(r.length)
	}
	terms := make([]bleve.TokenFrequencies, b.passages)
	for i, size := range sizes {
		terms[i] = make(bleve.TokenFrequencies, size)
	}
	frequencies := make([]bleve.TokenFreq, total)
	for term, r := range b.runs {
		spelled := string(appendTerm(nil, term))
		for _, p := range b.postings(r) {
			total--
			// The whole posting goes in as the frequency. Bleve's own document numbers change with every merge,
			// and looking each one up would cost more than reading the posting.
			frequencies[total].SetFrequency(int(p))
			terms[p.Ordinal()-b.first][spelled] = &frequencies[total]
		}
	}
	return terms
}

func passageID(ordinal uint32) string { return string(binary.BigEndian.AppendUint32(nil, ordinal)) }

func appendTerm(data []byte, term analysis.Term) []byte {
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], uint64(term))
	return append(data, whole[8-analysis.TermBits/8:]...)
}

// field is a Bleve field that needs no analysis: it has either terms or a value to store.
type field struct {
	name    string
	options bleve.FieldIndexingOptions
	terms   bleve.TokenFrequencies
	value   []byte
}

func (f *field) Name() string                                     { return f.name }
func (f *field) Options() bleve.FieldIndexingOptions              { return f.options }
func (f *field) Value() []byte                                    { return f.value }
func (f *field) AnalyzedTokenFrequencies() bleve.TokenFrequencies { return f.terms }
func (f *field) Size() int                                        { return len(f.value) }
func (f *field) NumPlainTextBytes() uint64                        { return uint64(len(f.value)) }
func (*field) AnalyzedLength() int                                { return 1 }
func (*field) ArrayPositions() []uint64                           { return nil }
func (*field) EncodedFieldType() byte                             { return 't' }
func (*field) Analyze()                                           {}
