package eval

import (
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// columns says where a row has its query, document and grade. A grade of -1 means that every row is relevant.
type columns struct{ query, document, grade int }

// readLabels returns the grades above 0, by query and document. A row is "query document [grade]", or TREC's
// "query 0 document grade", unless a header names the columns. Whatever stands above a header is passed over.
func readLabels(file textfile.File) (map[string]map[string]float64, error) {
	text := norm.NFC.String(string(file.Text))
	separator := findSeparator(text)
	lines := strings.Split(text, "\n")
	first, named := findHeader(lines, separator)

	grades := map[string]map[string]float64{}
	for i := first; i < len(lines); i++ {
		cells := splitRow(lines[i], separator)
		if len(cells) == 0 || len(cells) == 1 && strings.IndexAny(cells[0], "#`") == 0 { // a comment, or a Markdown fence
			continue
		}
		at, known := named, first > 0
		if !known {
			at, known = map[int]columns{2: {0, 1, -1}, 3: {0, 1, 2}, 4: {0, 2, 3}}[len(cells)]
		}
		if !known || len(cells) <= max(at.query, at.document, at.grade) || cells[at.query] == "" || cells[at.document] == "" {
			return nil, file.Errorf(i+1, "this is not a label: write a query's id, a document's id and a grade, with tabs between")
		}
		grade := 1.0
		if at.grade >= 0 {
			var err error
			if grade, err = strconv.ParseFloat(strings.Replace(cells[at.grade], ",", ".", 1), 64); err != nil || math.IsNaN(grade) || math.IsInf(grade, 0) {
				return nil, file.Errorf(i+1, "the grade %.20q is not a number; a header must read query-id, corpus-id, score", cells[at.grade])
			}
		}
		if query := cells[at.query]; grade > 0 {
			if grades[query] == nil {
				grades[query] = map[string]float64{}
			}
			grades[query][cells[at.document]] = grade
		}
	}
	return grades, nil
}

// findSeparator returns the first separator that most lines hold, or a space.
func findSeparator(text string) rune {
	for _, separator := range "\t;,|" {
		with, without := 0, 0
		for line := range strings.Lines(text) {
			if strings.ContainsRune(line, separator) {
				with++
			} else if strings.TrimSpace(line) != "" {
				without++
			}
		}
		if with >= without {
			return separator
		}
	}
	return ' '
}

// findHeader returns the index of the line after the header, or 0 if there is none.
func findHeader(lines []string, separator rune) (first int, at columns) {
	const linesAboveHeader = 10
	for i, line := range lines[:min(len(lines), linesAboveHeader+1)] {
		cells := splitRow(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(line)), separator)
		find := func(names ...string) int {
			return slices.IndexFunc(cells, func(cell string) bool { return slices.Contains(names, strings.ReplaceAll(cell, " ", "")) })
		}
		at = columns{
			query:    find("queryid", "qid", "query"),
			document: find("corpusid", "docid", "documentid", "pid", "doc", "document"),
			grade:    find("score", "relevance", "rel", "grade", "label"),
		}
		// A third column of an unknown name may be the grade, so it is not taken for granted that all are relevant.
		if at.query >= 0 && at.document >= 0 && (at.grade >= 0 || len(cells) == 2) {
			return i + 1, at
		}
	}
	return 0, columns{}
}

// splitRow returns a line's cells, without space around them and without the empty ones at its end.
func splitRow(line string, separator rune) []string {
	if separator == ' ' {
		return strings.Fields(line)
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := reader.Read() // with lazy quotes, it fails only on an empty line
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
