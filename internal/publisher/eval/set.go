// Package eval scores a labelled set of documents and queries through a running worker.
package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Set is a folder in BEIR's layout.
type Set struct {
	// Notes tells the user what was left out.
	Notes []string

	documents []document
	queries   []query
}

// A document's or a query's group is its session in the set. A query searches only its own group.
type document struct {
	event.Knowledge
	group string
}

type query struct {
	event.Task
	group string
	// grades has the relevant documents' ids, and how relevant each is.
	grades map[string]float64
}

// Load reads corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv. Queries without a label are left out.
func Load(folder string) (*Set, error) {
	s := &Set{}
	labels, err := textfile.Open(filepath.Join(folder, "qrels.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		labels, err = textfile.Open(filepath.Join(folder, "qrels", "test.tsv"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has neither qrels.tsv nor qrels/test.tsv: name a folder in BEIR's layout", folder)
	}
	if err != nil {
		return nil, err
	}
	grades, err := readLabels(labels)
	if err != nil {
		return nil, err
	}
	if err := s.readDocuments(filepath.Join(folder, "corpus.jsonl")); err != nil {
		return nil, err
	}
	if err := s.readQueries(filepath.Join(folder, "queries.jsonl"), grades); err != nil {
		return nil, err
	}
	if s.countFindable() == 0 {
		return nil, labels.Errorf(1, "no label names both a query and a document of its session: check the ids, and that the query's comes first")
	}
	return s, nil
}

type row = map[string]json.RawMessage

// eachRow visits a file's objects, each with its id under "id".
func (s *Set) eachRow(path string, visit func(row) error) error {
	file, err := textfile.Open(path)
	if err != nil {
		return err
	}
	objects, err := file.Objects()
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return file.Errorf(1, "the file is empty")
	}
	for _, object := range objects {
		fields := object.Fields()
		if id, ok := fields["_id"]; ok {
			fields["id"] = id
		}
		if textfile.String(fields["id"]) == "" {
			return file.Errorf(object.Line, "_id is missing")
		}
		if err := visit(fields); err != nil {
			return file.Errorf(object.Line, "%w", err)
		}
	}
	return nil
}

// decodeRow reads some values as the worker would read them in an event.
func decodeRow[T any](fields row, decode func([]byte) (T, error)) (none T, err error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return none, err
	}
	return decode(body)
}

func (s *Set) readDocuments(path string) error {
	empty := 0
	err := s.eachRow(path, func(r row) error {
		fields := row{"id": r["id"], "title": r["title"], "text": r["text"], "content": r["content"], "kind": r["kind"], "time": r["time"]}
		knowledge, err := decodeRow(fields, event.DecodeKnowledge)
		if refusal, ok := errors.AsType[*event.Error](err); ok && refusal.Code == "missing_field" {
			empty++
			return nil
		}
		s.documents = append(s.documents, document{knowledge, textfile.String(r["session"])})
		return err
	})
	s.note(empty, "documents without text, left out")
	return err
}

func (s *Set) readQueries(path string, grades map[string]map[string]float64) error {
	err := s.eachRow(path, func(r row) error {
		fields := row{"id": r["id"], "subject": r["title"], "description": r["text"]}
		if textfile.String(r["title"]) == "" {
			fields = row{"id": r["id"], "subject": r["text"]}
		}
		task, err := decodeRow(fields, event.DecodeTask)
		if refusal, ok := errors.AsType[*event.Error](err); ok && refusal.Code == "missing_field" {
			return errors.New("the query has no text")
		}
		if labelled := grades[task.ID]; err == nil && len(labelled) > 0 {
			s.queries = append(s.queries, query{task, textfile.String(r["session"]), labelled})
			delete(grades, task.ID)
		}
		return err
	})
	s.note(len(grades), "labelled queries that are not in queries.jsonl, left out")
	return err
}

// countFindable counts the labels whose document is in the query's group.
func (s *Set) countFindable() (findable int) {
	held := map[[2]string]bool{}
	for _, d := range s.documents {
		held[[2]string{d.group, d.ID}] = true
	}
	absent := 0
	for _, q := range s.queries {
		for id := range q.grades {
			if held[[2]string{q.group, id}] {
				findable++
			} else {
				absent++
			}
		}
	}
	s.note(absent, "labels whose document is not in the query's session, counted as missed")
	return findable
}

func (s *Set) note(n int, what string) {
	if n > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%s: %d", what, n))
	}
}
