package store

import (
	"path"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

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
const folderShare = 0.3

// Preamble is a term of the [Defined] field, for the chunks that hold little but imports.
const Preamble analysis.Term = 1

func (d *draft) addCode(b *body, analyzer *analysis.Analyzer) {
	tokens, _ := analyzer.Analyze(b.shortHeading(), analysis.English)
	heading, start := slices.Clone(tokens), 0
	for _, piece := range b.cut(b.Content) {
		text := b.Content[start:piece.End]
		tokens, language := analyzer.Analyze(text, analysis.English)
		c := counter{field: Code, counts: make([]termCount, 0, len(tokens)+2*len(heading)+16)}
		c.add(heading, 1)
		c.add(tokens, 1)
		terms, extent := c.finish(piece.End)
		extent.Length = max(extent.Length, 1)
		if language != analysis.English {
			terms = append(terms, newTermCount(Code.of(ForeignMark), 1))
		}
		var names []termCount
		for _, name := range piece.Names {
			names = appendName(names, analyzer, name, Defined, 1)
		}
		if excerpt.PreambleEnd(text) > len(text)*2/3 {
			names = append(names, newTermCount(Defined.of(Preamble), 1))
		}
		if start == 0 && b.Part == 0 {
			folder, name := path.Split(b.ID)
			names = appendName(names, analyzer, strings.TrimSuffix(name, path.Ext(name)), Path, 1)
			for name := range strings.SplitSeq(folder, "/") {
				names = appendName(names, analyzer, name, Path, folderShare)
			}
		}
		d.terms, d.extents, start = append(d.terms, append(terms, largestShares(names)...)), append(d.extents, extent), piece.End
	}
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
