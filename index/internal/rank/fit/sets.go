package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// set is a folder of labelled data: a task board, or documents and queries in BEIR's layout. Every file is optional.
type set struct {
	name string
	// needsMeaning marks a set that words alone cannot answer.
	needsMeaning bool
	// tasks holds a board's finished tasks in order. Beside them, corpus is the project's source tree.
	tasks, corpus, queries []row
	// grades says, by task or query, how much a document helps: 2 if the agent should see it, 1 for some help, 0 for
	// none. links holds the earlier tasks that a task names, with grade 2.
	grades, links map[string]map[string]int
}

type row struct {
	ID      string `json:"_id"`
	Title   string
	Text    string
	Result  string
	Files   []string
	Session string
	// knowledge is the row as a document.
	knowledge event.Knowledge
}

func readSet(dir string) (*set, error) {
	s := &set{name: filepath.Base(dir), grades: map[string]map[string]int{}, links: map[string]map[string]int{}}
	err := errors.Join(
		readRows(filepath.Join(dir, "tasks.jsonl"), &s.tasks),
		readRows(filepath.Join(dir, "corpus.jsonl"), &s.corpus),
		readRows(filepath.Join(dir, "queries.jsonl"), &s.queries),
		readLabels(filepath.Join(dir, "judged.tsv"), s.grades, true),
		readLabels(filepath.Join(dir, "qrels.tsv"), s.grades, false),
		readLabels(filepath.Join(dir, "links.tsv"), s.links, false),
	)
	if err == nil && len(s.tasks)+len(s.queries) == 0 {
		err = fmt.Errorf("%s has neither tasks.jsonl nor queries.jsonl", dir)
	}
	return s, err
}

func readIfThere(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		defer file.Close()
		err = read(file)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func readRows(path string, rows *[]row) error {
	return readIfThere(path, func(file io.Reader) error {
		for decoder := json.NewDecoder(file); decoder.More(); {
			var (
				data json.RawMessage
				r    row
			)
			if err := errors.Join(decoder.Decode(&data), json.Unmarshal(data, &r)); err != nil {
				return fmt.Errorf("row %d: %w", len(*rows)+1, err)
			}
			r.knowledge, _ = event.DecodeKnowledge(data) // a row without text is an empty document
			*rows = append(*rows, r)
		}
		return nil
	})
}

// readLabels reads pairs of ids under a header. Without grades in a third column, each pair has grade 2.
func readLabels(path string, labels map[string]map[string]int, graded bool) error {
	return readIfThere(path, func(file io.Reader) error {
		reader := csv.NewReader(file)
		reader.Comma = '\t'
		lines, err := reader.ReadAll()
		if err != nil || len(lines) == 0 {
			return err
		}
		if len(lines[0]) < 2 || graded && len(lines[0]) < 3 {
			return errors.New("it has too few columns: put tabs between them")
		}
		for _, cells := range lines[1:] {
			grade := 2
			if graded {
				if grade, err = strconv.Atoi(cells[2]); err != nil || grade < 0 || grade > 2 {
					return fmt.Errorf("the grade %q is not 0, 1 or 2", cells[2])
				}
			}
			if labels[cells[0]] == nil {
				labels[cells[0]] = map[string]int{}
			}
			labels[cells[0]][cells[1]] = grade
		}
		return nil
	})
}
