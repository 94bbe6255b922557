package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// set is labelled data: a task board, documents and queries in BEIR's layout, or the tickets of one repository.
type set struct {
	// folder is the name of the folder that it is from. So is name, unless that has several repositories.
	name, folder string
	// needsMeaning marks a set that words alone cannot answer.
	needsMeaning bool
	// tasks holds a board's finished tasks in order.
	tasks, corpus, queries []row
	// tickets are asked of the repository at clone.
	tickets []row
	clone   string
	// grades says, by task or query, how much a document helps: 2 if the agent should see it, 1 for some help, 0 for
	// none. links holds the earlier tasks that a task names, with grade 2.
	grades, links map[string]map[string]int
}

type row struct {
	ID      string `json:"_id"`
	Title   string
	Text    string
	Result  string
	Session string
	// A ticket was fixed after the commit Base of Repo. Changed holds the lines that the fix changed in each file.
	Repo, Base string
	Changed    map[string][]int
	// knowledge is the row as a document.
	knowledge event.Knowledge
}

// readSets reads a folder, in which every file is optional. The repositories of its tickets are in clones, as owner+name.
func readSets(dir, clones string) (sets []*set, err error) {
	name := filepath.Base(dir)
	s := &set{name: name, folder: name, grades: map[string]map[string]int{}, links: map[string]map[string]int{}}
	var tickets []row
	err = errors.Join(
		readRows(filepath.Join(dir, "tasks.jsonl"), &s.tasks),
		readRows(filepath.Join(dir, "corpus.jsonl"), &s.corpus),
		readRows(filepath.Join(dir, "queries.jsonl"), &s.queries),
		readRows(filepath.Join(dir, "tickets.jsonl"), &tickets),
		readLabels(filepath.Join(dir, "judged.tsv"), s.grades, true),
		readLabels(filepath.Join(dir, "qrels.tsv"), s.grades, false),
		readLabels(filepath.Join(dir, "links.tsv"), s.links, false),
	)
	if err != nil {
		return nil, err
	}
	if len(s.tasks)+len(s.queries) > 0 {
		return []*set{s}, nil
	}
	if len(tickets) == 0 {
		return nil, fmt.Errorf("%s has no tasks.jsonl, queries.jsonl or tickets.jsonl", dir)
	}
	for _, ticket := range tickets {
		at := slices.IndexFunc(sets, func(s *set) bool { return s.name == ticket.Repo })
		if at < 0 {
			clone, err := filepath.Abs(filepath.Join(clones, strings.ReplaceAll(ticket.Repo, "/", "+")))
			if _, statErr := os.Stat(clone); err != nil || statErr != nil {
				return nil, fmt.Errorf("%s is not there: give --clones a folder with a clone of %s by that name", clone, ticket.Repo)
			}
			at, sets = len(sets), append(sets, &set{name: ticket.Repo, folder: name, clone: clone})
		}
		sets[at].tickets = append(sets[at].tickets, ticket)
	}
	return sets, nil
}

// openIfThere takes a missing file for an empty one.
func openIfThere(path string) (textfile.File, error) {
	file, err := textfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	return file, err
}

func readRows(path string, rows *[]row) error {
	file, openErr := openIfThere(path)
	objects, err := file.Objects()
	for _, object := range objects {
		var r row
		if err := json.Unmarshal(object.Data, &r); err != nil {
			return file.Errorf(object.Line, "%w", err)
		}
		r.knowledge, _ = event.DecodeKnowledge(object.Data) // a row without text is an empty document
		r.knowledge.ID = r.ID
		*rows = append(*rows, r)
	}
	return cmp.Or(openErr, err)
}

// readLabels reads pairs of ids under a header. Without grades in a third column, each pair has grade 2.
func readLabels(path string, labels map[string]map[string]int, graded bool) error {
	file, err := openIfThere(path)
	for i, line := range strings.Split(string(file.Text), "\n") {
		if i == 0 || strings.TrimSpace(line) == "" {
			continue
		}
		cells := strings.Split(line, "\t")
		grade := 2
		if graded {
			grade = slices.Index([]string{"0", "1", "2"}, cells[len(cells)-1])
		}
		if len(cells) < 2 || graded && len(cells) != 3 || grade < 0 {
			return file.Errorf(i+1, "write two ids and, in judged.tsv, the grade 0, 1 or 2, with tabs between")
		}
		if labels[cells[0]] == nil {
			labels[cells[0]] = map[string]int{}
		}
		labels[cells[0]][cells[1]] = grade
	}
	return err
}
