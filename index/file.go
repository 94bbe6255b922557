package index

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/analysis"
	"github.com/taskbrief/taskbrief/internal/chunk"
	"github.com/taskbrief/taskbrief/internal/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// file marks the records of source code, and of the documents that were synced with it. Their passages are chunks.
type file struct{ role filekind.Role }

// newFile returns nil for any other record.
func newFile(key event.Key, source string) *file {
	if !isFile(key.Kind, source) {
		return nil
	}
	return &file{role: filekind.RoleOf(key.ID)}
}

func isFile(kind, source string) bool {
	return kind == event.KindCode || kind == event.KindContext && source == event.SourceSync
}

func (c *catalog) countFile(r *record, change int) {
	if r.file != nil {
		c.files, c.chunks = c.files+change, c.chunks+change*int(r.count)
	}
}

// A word has a second term for the chunks that define it, and a third for the files whose path has it.
// The count of these is no count, but how much of the name the word is, up to wholeName.
const (
	definedSalt analysis.Term = 0x5bd1e9955bd1
	namedSalt   analysis.Term = 0x27d4eb2f1656
	wholeName                 = maxCount
)

// folderShare is what a folder's name counts for, beside the file's own.
const folderShare = 0.3

// addChunks is what newDraft does for a file.
func (d *draft) addChunks(b *body, analyzer *analysis.Analyzer) {
	heading := b.heading()
	tokens, _ := analyzer.Analyze(heading[:runeStart(heading, maxHeadingBytes)], analysis.English)
	headingCounts, headingWords := appendCounts(nil, tokens, 1)

	start := 0
	for _, c := range chunk.Cut(b.ID, b.Content) {
		tokens, language := analyzer.Analyze(b.Content[start:c.End], analysis.English)
		counts, words := appendCounts(append(make([]termCount, 0, len(tokens)+2*len(headingCounts)+16), headingCounts...), tokens, 1)
		if language != analysis.English {
			counts = append(counts, newTermCount(foreignMark, 1))
		}
		var names []termCount
		for _, name := range c.Names {
			names = appendName(names, analyzer, name, definedSalt, 1)
		}
		if start == 0 && b.Part == 0 {
			folder, name := path.Split(b.ID)
			names = appendName(names, analyzer, strings.TrimSuffix(name, path.Ext(name)), namedSalt, 1)
			for name := range strings.SplitSeq(folder, "/") {
				names = appendName(names, analyzer, name, namedSalt, folderShare)
			}
		}
		d.terms = append(d.terms, sumRepeats(append(counts, largestShares(names)...)))
		length := min(math.Ceil(float64(words+headingWords)), math.MaxUint16)
		d.extents = append(d.extents, extent{endByte: uint32(c.End), length: uint16(max(length, 1))})
		start = c.End
	}
	d.record.count = uint32(len(d.extents))
}

// appendName shares a name out among its words. An identifier's last token is all of it.
func appendName(counts []termCount, analyzer *analysis.Analyzer, name string, salt analysis.Term, weight float32) []termCount {
	tokens, _ := analyzer.Analyze(name, analysis.English)
	if last := len(tokens) - 1; last >= 0 && tokens[last].Start == tokens[0].Start {
		counts, tokens = append(counts, newTermCount(tokens[last].Term^salt, int(weight*wholeName))), tokens[:last]
	}
	for _, token := range tokens {
		counts = append(counts, newTermCount(token.Term^salt, max(1, int(weight*wholeName)/max(2, len(tokens)))))
	}
	return counts
}

// largestShares keeps each word's best name: half of two names is not all of one.
func largestShares(names []termCount) []termCount {
	slices.Sort(names)
	slices.Reverse(names)
	return slices.CompactFunc(names, func(a, b termCount) bool { return a.term() == b.term() })
}

// chunkExcerpt returns a whole chunk, less the empty lines around it.
func (s *state) chunkExcerpt(r *record, b *body, ordinal uint32) (e search.Excerpt, err error) {
	start := uint32(0)
	if ordinal > r.first {
		start = s.passages[ordinal-1].endByte
	}
	text := b.Content[start:s.passages[ordinal].endByte]
	emptyLines := text[:strings.LastIndexByte(text[:len(text)-len(strings.TrimLeft(text, " \t\n"))], '\n')+1]
	e = search.Excerpt{Title: b.Title, Text: strings.TrimRight(text[len(emptyLines):], "\n"), Truncated: r.count > 1 || len(r.document.records) > 1}

	e.StartLine = 1 + strings.Count(b.Content[:int(start)+len(emptyLines)], "\n")
	for _, earlier := range r.document.records {
		if earlier == r {
			break
		}
		if b, err = s.bodyOf(earlier); err != nil {
			return e, err
		}
		e.StartLine += strings.Count(b.Content, "\n")
	}
	e.EndLine = e.StartLine + strings.Count(e.Text, "\n")
	return e, nil
}
