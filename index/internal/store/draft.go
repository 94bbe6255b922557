package store

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxPassageBytes keeps a report, an abstract or a page in one piece, and maxWorkBytes a task with its result.
	maxPassageBytes = 3000
	maxWorkBytes    = excerpt.MaxBytes
	// A text of up to maxOwnTitleBytes without a title is its own.
	maxOwnTitleBytes = 160
	// definitionEndBytes bounds what is indexed of each end of a task's description. Between them lies what was pasted.
	definitionEndBytes = 32 << 10
	// maxIndexedFiles bounds the paths by which a result is found. A sweeping change is about none of its files.
	maxIndexedFiles = 50
)

// draft is an analysed record that has no ordinals yet.
type draft struct {
	entry
	// terms holds each passage's terms.
	terms [][]termCount
}

var analyzers = sync.Pool{New: func() any { return new(analysis.Analyzer) }}

func newDraft(b *body) draft {
	key := event.Key{Kind: b.Kind, ID: b.ID}
	r := &Record{
		body: b, seq: b.Seq, unixMicro: b.Time.UnixMicro(), from: newProvenance(b.Source, b.Hash), role: roleOf(key, b.Source),
		firstPart: b.Part, lastPart: b.Part + len(b.PartStarts), attempt: b.Attempt, failed: b.Failed, marks: marksOf(&b.Knowledge),
	}
	d := draft{entry: entry{key: key, thread: b.Thread, place: b.Seq, record: r}}
	analyzer := analyzers.Get().(*analysis.Analyzer)
	defer analyzers.Put(analyzer)
	if b.Kind == event.KindCode {
		d.addCode(b, analyzer)
	} else {
		d.addProse(b, analyzer)
	}
	r.count = uint32(len(d.extents))
	return d
}

func (d *draft) addProse(b *body, analyzer *analysis.Analyzer) {
	b.Readable, b.outlines = "", nil
	if readable, changed := analysis.Unescape(b.ownText()); changed && !b.isFile() {
		b.Readable = scrub.Secrets(readable) // an escape may have hidden one
	}
	text, start, field, definition := b.text(), 0, fieldOf(d.key, d.record), b.definitionBytes()
	denseBytes := 0
	for _, piece := range b.cut(text) {
		passage := text[start:piece.End]
		if start >= definitionEndBytes && piece.End <= definition-definitionEndBytes {
			b.outlines = append(b.outlines, nil)
			d.terms, d.extents, start = append(d.terms, nil), append(d.extents, extent{endByte: uint32(piece.End)}), piece.End
			continue
		}
		// A text that shows no language gets the terms of every reading, so that any query can find it.
		tokens, language := analyzer.Analyze(passage, analysis.Other)
		if isDense(tokens, len(passage)) {
			denseBytes += len(passage)
			if denseBytes > maxDenseBytes {
				tokens = withoutParts(tokens)
			}
		}
		c := counter{field: field, counts: make([]termCount, 0, len(tokens)+48)}
		c.add(tokens, 1)
		if len(passage) == len(text) && IsNote(b.Kind) && !b.isFile() && b.Part == 0 {
			d.record.sketch = sketchOf(tokens)
		}
		if !b.isFile() {
			b.outlines = append(b.outlines, excerpt.NewOutline(passage, tokens))
		}
		if b.Title == "" && !b.isFile() && len(text) <= maxOwnTitleBytes {
			c.markTitle(tokens)
		}
		tokens, headingLanguage := analyzer.Analyze(b.shortHeading(), language)
		c.add(tokens, headingRepeats)
		if b.isFile() {
			tokens, _ = analyzer.Analyze(strings.Join(piece.Names, "\n"), language)
			c.add(tokens, 1)
		} else {
			tokens = slices.DeleteFunc(tokens, func(t analysis.Token) bool { return int(t.Start) >= len(b.Title) })
		}
		c.markTitle(tokens)
		opening, hasOpening := analysis.FormPart{}, false
		if start == 0 && (b.Kind == event.KindTask || b.Kind == event.KindResult) {
			opening, hasOpening = analysis.Opening(b.shortHeading(), tokens)
		}
		if start == 0 {
			for _, file := range b.Files[:min(len(b.Files), maxIndexedFiles)] {
				tokens, _ = analyzer.Analyze(file, analysis.English)
				c.add(slices.DeleteFunc(tokens, func(t analysis.Token) bool { return !t.Joined }), 1)
			}
		}
		terms, extent := c.finish(piece.End)
		if strings.TrimSpace(text) == "" {
			language = headingLanguage
		}
		if language != analysis.English {
			terms = append(terms, newTermCount(field.of(ForeignMark), 1))
		}
		if start == 0 && field == Prose {
			terms = appendLabels(terms, b, analyzer)
		}
		if hasOpening {
			terms = append(terms, newTermCount(Line.of(opening.Term), 1))
		}
		d.terms, d.extents, start = append(d.terms, terms), append(d.extents, extent), piece.End
	}
}

// cut returns the passages of a record's text. Only a file's have names.
func (b *body) cut(text string) (pieces []chunk.Chunk) {
	if b.isFile() {
		return chunk.Cut(b.ID, text)
	}
	size := maxPassageBytes
	if b.Kind == event.KindTask || b.Kind == event.KindResult {
		size = maxWorkBytes
	}
	for _, end := range excerpt.Cut(text, size) {
		pieces = append(pieces, chunk.Chunk{End: end})
	}
	return pieces
}

// appendLabels adds the terms that stand for the record as a whole: its id, and the lines that may be a form's.
func appendLabels(terms []termCount, b *body, analyzer *analysis.Analyzer) []termCount {
	words := len(terms)
	if id, ok := analyzer.IDTerm(b.ID); ok && !b.isFile() && b.Kind != event.KindMessage {
		terms = append(terms, newTermCount(ID.of(id), 1))
	}
	for _, line := range analysis.FormParts(b.report()) {
		if term := newTermCount(Line.of(line.Term), 1); !slices.Contains(terms[words:], term) {
			terms = append(terms, term)
		}
	}
	return terms
}

// A passage with an identifier in every bytesPerIdentifier is a dump or a listing. Each part of each identifier is a term of its own, and
// costs time and memory. So after maxDenseBytes of those, a record's identifiers are only found whole.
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

// isFile reports source code, and the documents that were synced with it. Their passages are chunks of whole lines.
func isFile(kind, source string) bool {
	return kind == event.KindCode || kind == event.KindContext && source == event.SourceSync
}

// roleOf returns 0 for a document that is no file.
func roleOf(key event.Key, source string) filekind.Role {
	if !isFile(key.Kind, source) {
		return 0
	}
	return filekind.RoleOf(key.ID)
}

// folderShare is what a folder's name counts for, beside the file's own.
const folderShare = 0.6

// These terms of the [Defined] field mark chunks.
const (
	// Preamble marks those that hold little but imports.
	Preamble analysis.Term = 1
	// Continuation marks those that go on with the declaration before them.
	Continuation analysis.Term = 2
)

func (d *draft) addCode(b *body, analyzer *analysis.Analyzer) {
	b.declarations = nil
	start := 0
	for _, piece := range b.cut(b.Content) {
		text := b.Content[start:piece.End]
		tokens, language := analyzer.Analyze(text, analysis.English)
		c := counter{field: Code, counts: make([]termCount, 0, len(tokens)+16)}
		c.add(tokens, 1)
		var names []termCount
		if start == 0 {
			tokens, _ = analyzer.Analyze(b.shortHeading(), analysis.English)
			c.add(tokens, 1)
		}
		if start == 0 && b.Part == 0 {
			names = appendPath(names, analyzer, b.ID)
		}
		terms, extent := c.finish(piece.End)
		extent.length = max(extent.length, 1)
		if language != analysis.English {
			terms = append(terms, newTermCount(Code.of(ForeignMark), 1))
		}
		for _, name := range piece.Names {
			names = appendName(names, analyzer, name, Defined, 1)
		}
		if excerpt.PreambleEnd(text) > len(text)*2/3 {
			names = append(names, newTermCount(Defined.of(Preamble), 1))
		}
		var declaration chunk.Declaration
		if piece.Declaration == nil {
			names = append(names, newTermCount(Defined.of(Continuation), 1))
		} else {
			declaration = *piece.Declaration
			names = appendName(names, analyzer, declaration.Parent, Parent, 1)
		}
		b.declarations = append(b.declarations, declaration)
		d.terms, d.extents, start = append(d.terms, append(terms, largestShares(names)...)), append(d.extents, extent), piece.End
	}
}

func appendPath(counts []termCount, analyzer *analysis.Analyzer, file string) []termCount {
	folder, name := path.Split(file)
	counts = appendName(counts, analyzer, strings.TrimSuffix(name, path.Ext(name)), Path, 1)
	for name := range strings.SplitSeq(folder, "/") {
		counts = appendName(counts, analyzer, name, Path, folderShare)
	}
	return counts
}

// appendName shares a name out among its words. An identifier's last token is all of it.
func appendName(counts []termCount, analyzer *analysis.Analyzer, name string, field Field, weight float32) []termCount {
	tokens, _ := analyzer.Analyze(name, analysis.English)
	if last := len(tokens) - 1; last >= 0 && tokens[last].Start == tokens[0].Start {
		counts, tokens = append(counts, newTermCount(field.of(tokens[last].Term), int(weight*MaxCount))), tokens[:last]
	}
	for _, token := range tokens {
		counts = append(counts, newTermCount(field.of(token.Term), max(1, int(weight*MaxCount)/max(2, len(tokens)))))
	}
	return counts
}

// largestShares keeps each word's best name: half of two names is not all of one.
func largestShares(names []termCount) []termCount {
	slices.Sort(names)
	slices.Reverse(names)
	return slices.CompactFunc(names, func(a, b termCount) bool { return a.term() == b.term() })
}
