package session

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func at(seq int) event.Position {
	return event.Position{Seq: uint64(seq), Time: time.Unix(int64(seq), 0)}
}

func waits(id string, dependsOn ...string) event.Task {
	return event.Task{ID: id, DependsOn: dependsOn, WaitForDependencies: event.Wait{Limit: time.Hour}}
}

func attempt(n int, task event.Task) event.Task {
	task.Attempt = n
	return task
}

func success(id string) event.Result { return event.Result{TaskID: id} }

func failure(id string, attempt int) event.Result {
	return event.Result{TaskID: id, Attempt: attempt, Error: "no"}
}

func TestHowWaitsEnd(t *testing.T) {
	flaky, a := event.Result{TaskID: "a", Error: "no", Final: new(false)}, event.Task{ID: "a"}
	brief := event.Task{ID: "c", DependsOn: []string{"a"}, WaitForDependencies: event.Wait{Limit: time.Second / 2}}
	for name, test := range map[string]struct {
		log []event.Input
		// want has each task, how its wait ends, and at which input.
		want string
	}{
		"the last success":                       {[]event.Input{success("a"), waits("c", "a", "b"), success("b")}, "c satisfied 3"},
		"nothing to wait for":                    {[]event.Input{success("a"), waits("c", "a")}, "c satisfied 2"},
		"a success twice is one":                 {[]event.Input{waits("c", "a", "b"), success("a"), success("a")}, ""},
		"a failure before the task":              {[]event.Input{failure("a", 0), a, waits("c", "a", "b")}, "c blocked 3"},
		"a failure that is tried again":          {[]event.Input{waits("c", "a"), flaky, success("a")}, "c satisfied 3"},
		"a success that is overturned":           {[]event.Input{waits("c", "a", "b"), success("a"), flaky, success("b")}, ""},
		"a late failure of an early attempt":     {[]event.Input{attempt(2, a), waits("c", "a"), failure("a", 1), success("a")}, "c satisfied 4"},
		"a failed task is published again":       {[]event.Input{a, failure("a", 1), a, waits("c", "a"), success("a")}, "c satisfied 5"},
		"from the start, after its retries":      {[]event.Input{a, failure("a", 3), a, waits("c", "a"), success("a")}, "c satisfied 5"},
		"with a result that cannot count":        {[]event.Input{a, failure("a", 3), a, waits("c", "a"), failure("a", 1)}, "c blocked 5"},
		"a success outlasts its task's repeat":   {[]event.Input{a, success("a"), a, waits("c", "a")}, "c satisfied 4"},
		"a forgotten result":                     {[]event.Input{success("a"), event.Forget{ID: "a"}, waits("c", "a")}, ""},
		"a result after the limit":               {[]event.Input{brief, success("a")}, "c timeout 0"},
		"itself":                                 {[]event.Input{waits("c", "c")}, "c cycle 1"},
		"a cycle, but not what hangs on it":      {[]event.Input{waits("z", "x"), waits("w", "v"), waits("x", "y", "w"), waits("y", "x")}, "x cycle 4, y cycle 4"},
		"no cycle through a task that runs":      {[]event.Input{event.Task{ID: "x", DependsOn: []string{"y"}}, waits("y", "x")}, ""},
		"its own result":                         {[]event.Input{waits("c", "a"), waits("d", "c"), failure("c", 0)}, "c cancelled 3, d blocked 3"},
		"an earlier attempt's result":            {[]event.Input{attempt(2, waits("c", "a")), failure("c", 1)}, ""},
		"forgotten":                              {[]event.Input{waits("c", "a"), event.Forget{ID: "c", Kind: event.KindResult}, event.Forget{ID: "c"}}, "c cancelled 3"},
		"a forgotten session":                    {[]event.Input{success("b"), waits("c", "a"), event.Forget{All: true}, waits("d", "b")}, "c cancelled 3"},
		"each publication has a wait of its own": {[]event.Input{waits("c", "a"), waits("c", "b"), success("b"), success("a")}, "c satisfied 3, c satisfied 4"},
	} {
		var got []string
		s := New(time.Hour)
		for i, input := range test.log {
			for _, w := range s.Apply(at(i+1), input).Ended {
				got = append(got, fmt.Sprintf("%s %s %d", w.TaskID, w.Cause, w.EndedBy.Seq))
			}
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

type step struct {
	at    event.Position
	input event.Input
}

// model decides by looking at everything after every input. Each id is published once, and has one attempt.
type model struct {
	results map[string]event.Result
	waiting map[string]step
	ended   map[string]string
}

func (m *model) apply(s step) {
	end := func(cause Cause, has func(id string, task event.Task) bool) {
		var ids []string
		for id, each := range m.waiting {
			if has(id, each.input.(event.Task)) {
				ids = append(ids, id)
			}
		}
		for _, id := range ids {
			m.ended[id] = fmt.Sprint(cause, s.at.Seq)
			delete(m.waiting, id)
		}
	}
	end(TimedOut, func(id string, task event.Task) bool {
		return m.waiting[id].at.Time.Add(task.WaitForDependencies.Limit).Before(s.at.Time)
	})
	switch input := s.input.(type) {
	case event.Task:
		m.waiting[input.ID] = s
	case event.Result:
		end(Cancelled, func(id string, _ event.Task) bool { return id == input.TaskID })
		m.results[input.TaskID] = input
	case event.Forget:
		end(Cancelled, func(id string, _ event.Task) bool { return id == input.ID })
		delete(m.results, input.ID)
	}
	end(Satisfied, func(_ string, task event.Task) bool { return !slices.ContainsFunc(task.DependsOn, m.isUnmet) })
	end(Blocked, func(_ string, task event.Task) bool {
		return slices.ContainsFunc(task.DependsOn, func(id string) bool { return m.results[id].Failed() && m.results[id].IsFinal() })
	})
	end(Cycle, func(id string, _ event.Task) bool { return m.waitsFor(id, id, map[string]bool{}) })
}

func (m *model) isUnmet(id string) bool { return m.results[id].TaskID == "" || m.results[id].Failed() }

func (m *model) waitsFor(from, to string, seen map[string]bool) bool {
	task, _ := m.waiting[from].input.(event.Task)
	if seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(task.DependsOn, func(id string) bool { return m.isUnmet(id) && (id == to || m.waitsFor(id, to, seen)) })
}

func TestRandomLogsAgreeWithAModel(t *testing.T) {
	causes := map[Cause]int{}
	for seed := range uint64(400) {
		random, size := rand.New(rand.NewPCG(seed, 0)), 3+int(seed%60)
		anyID := func() string { return fmt.Sprint(random.IntN(size)) }
		m := &model{results: map[string]event.Result{}, waiting: map[string]step{}, ended: map[string]string{}}
		got, now := map[string]string{}, 0
		s := New(time.Hour)
		for unpublished := random.Perm(size); len(unpublished) > 0; {
			var input event.Input
			switch chance := random.IntN(20); {
			case chance < 14:
				task := waits(fmt.Sprint(unpublished[0]), slices.Compact(slices.Sorted(slices.Values([]string{anyID(), anyID()})))...)
				task.WaitForDependencies.Limit = time.Duration(1+random.IntN(3*size)) * time.Second
				input, unpublished = task, unpublished[1:]
			case chance < 17:
				input = success(anyID())
			case chance < 19:
				input = event.Result{TaskID: anyID(), Error: "no", Final: new(chance == 18)}
			default:
				input = event.Forget{ID: anyID()}
			}
			now++
			m.apply(step{at(now), input})
			for _, w := range s.Apply(at(now), input).Ended {
				got[w.TaskID] += fmt.Sprint(w.Cause, now)
				causes[w.Cause]++
			}
		}
		if !maps.Equal(got, m.ended) || len(s.deadlines) != len(m.waiting) {
			t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got, m.ended)
		}
	}
	for _, cause := range Causes {
		if causes[cause] == 0 {
			t.Errorf("no wait ended as %s", cause)
		}
	}
}

func TestUpstreamIsNearestFirst(t *testing.T) {
	s := New(time.Hour)
	for i, input := range []event.Input{waits("b", "a"), waits("c", "b", "never"), waits("d", "c"), success("a"), success("b")} {
		s.Apply(at(i+1), input)
	}
	if got := s.Standing(3, waits("d", "c")).Upstream; !slices.Equal(got, []string{"b", "a"}) {
		t.Errorf("got %q", got)
	}
}

// BenchmarkGraph publishes graphs in which each task depends on some of the 50 before it. Compare the time a task across sizes.
func BenchmarkGraph(b *testing.B) {
	for _, order := range []string{"forward", "reverse", "shuffled"} {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(order, "/", size), func(b *testing.B) {
				random, tasks := rand.New(rand.NewPCG(1, 0)), make([]event.Task, size)
				for i := range tasks {
					tasks[i] = waits(fmt.Sprint(i), fmt.Sprint(i-1), fmt.Sprint(i-2-random.IntN(49)))
				}
				switch order {
				case "reverse":
					slices.Reverse(tasks)
				case "shuffled":
					random.Shuffle(size, func(i, j int) { tasks[i], tasks[j] = tasks[j], tasks[i] })
				}
				for b.Loop() {
					s := New(time.Hour)
					for i, task := range tasks {
						s.Apply(event.Position{Seq: uint64(i + 1)}, task)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/task")
			})
		}
	}
}
