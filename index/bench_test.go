package index

import (
	"fmt"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// searchAndRead does what a brief asks of the index.
func (s session) searchAndRead(task event.Task) {
	query := search.Query{Subject: task.Subject, Body: task.Description, Exclude: []event.Key{{ID: task.ID}}, Limit: 15, ExactLimit: 3}
	ranked := s.search(query).Ranked
	for _, match := range ranked[:min(5, len(ranked))] {
		s.excerpt(match)
	}
}

func madeUpTasks(count int) []event.Task {
	prose, tasks := newProse(1), make([]event.Task, count)
	for i := range tasks {
		tasks[i] = event.Task{ID: fmt.Sprint(i), Subject: prose.words(8), Description: prose.words(100)}
	}
	return tasks
}

// BenchmarkPair indexes a task, searches for it and indexes its result, in sessions that grow to 600 pairs.
func BenchmarkPair(b *testing.B) {
	tasks, s := madeUpTasks(600), newSession(b)
	for i := 0; b.Loop(); i++ {
		task := tasks[i%len(tasks)]
		if i%len(tasks) == 0 {
			s.apply(event.Forget{All: true})
		}
		s.apply(task)
		s.searchAndRead(task)
		s.apply(event.Result{TaskID: task.ID, Output: task.Description})
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, size := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			tasks, prose, s := madeUpTasks(200), newProse(2), newSession(b)
			for i := range size {
				s.apply(note(fmt.Sprint("note", i), prose.words(100)))
			}
			s.flush()
			for _, task := range tasks {
				s.searchAndRead(task)
			}
			for i := 0; b.Loop(); i++ {
				s.searchAndRead(tasks[i%len(tasks)])
			}
		})
	}
}
