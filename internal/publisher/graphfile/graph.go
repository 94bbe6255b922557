package graphfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// dependencyWords are what other tools call depends_on. As unknown fields they would pass through, and nothing would wait.
var dependencyWords = []string{"needs", "deps", "depends", "dependon", "dependencies", "requires", "after", "blockedby"}

// Task is a task of a graph, and the line on which it starts.
type Task struct {
	event.Task
	Line int
}

// Read returns a file's tasks, each after those that it depends on, or every fault that it finds. A task with
// dependencies waits for them unless it says otherwise. Warn hears of what may be a mistake.
func Read(file textfile.File, session string, warn func(error)) (tasks []Task, faults []error) {
	objects, err := objectsOf(file, warn)
	if err != nil {
		return nil, []error{err}
	}
	if len(objects) == 0 {
		return nil, []error{file.Errorf(1, "there are no tasks: %s", layout)}
	}
	lines := map[string]int{}
	for _, object := range objects {
		task, err := readTask(object, session)
		if first, taken := lines[task.ID]; err == nil && taken {
			err = fmt.Errorf("the id %q is also that of the task on line %d: give each task its own", task.ID, first)
		}
		if err != nil {
			faults = append(faults, file.Errorf(object.Line, "%w", err))
			continue
		}
		lines[task.ID], tasks = object.Line, append(tasks, Task{task, object.Line})
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return inOrder(file, tasks)
}

func readTask(object textfile.Object, session string) (event.Task, error) {
	input, refusal := inbound.ParseBody(subject.Created, session, object.Data)
	if refusal != nil {
		return event.Task{}, refusal
	}
	task, fields := input.(event.Task), object.Fields()
	if len(task.Warnings) > 0 {
		return task, errors.New(task.Warnings[0].Message)
	}
	for _, word := range dependencyWords {
		if fields[word] != nil && fields["dependson"] == nil {
			return task, fmt.Errorf("%s would be passed through unread: name the task's dependencies in depends_on", word)
		}
	}
	if len(task.DependsOn) > 0 && textfile.String(fields["waitfordependencies"]) == "" {
		task.WaitForDependencies.Enabled = true
	}
	return task, nil
}

// inOrder keeps the file's order where the dependencies allow.
func inOrder(file textfile.File, tasks []Task) (ordered []Task, cycles []error) {
	const maxCycles = 20
	unplaced := make(map[string]Task, len(tasks))
	for _, task := range tasks {
		unplaced[task.ID] = task
	}
	var path []string
	depths := map[string]int{}
	var place func(id string)
	place = func(id string) {
		task, found := unplaced[id]
		if depth, onPath := depths[id]; onPath && len(cycles) < maxCycles {
			cycle := strings.Join(append(slices.Clone(path[depth:]), id), " → ")
			cycles = append(cycles, file.Errorf(task.Line, "these tasks depend on one another in a cycle: %s", cycle))
			return
		} else if onPath || !found {
			return
		}
		depths[id], path = len(path), append(path, id)
		for _, dependency := range task.DependsOn {
			place(dependency)
		}
		delete(depths, id)
		delete(unplaced, id)
		ordered, path = append(ordered, task), path[:len(path)-1]
	}
	for _, task := range tasks {
		place(task.ID)
	}
	return ordered, cycles
}

// Unknown returns a fault for each dependency that is neither in the file nor known elsewhere.
func Unknown(file textfile.File, tasks []Task, isKnown func(id string) bool) (faults []error) {
	own := make(map[string]bool, len(tasks))
	for _, task := range tasks {
		own[task.ID] = true
	}
	for _, task := range tasks {
		for _, id := range task.DependsOn {
			if !own[id] && !isKnown(id) {
				faults = append(faults, file.Errorf(task.Line, "%q depends on %q, which is no task of the file or the session", task.ID, id))
			}
		}
	}
	return faults
}
