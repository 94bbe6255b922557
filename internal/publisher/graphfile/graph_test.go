package graphfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

func TestLayoutsGiveTheSameGraph(t *testing.T) {
	const first, second = `{"id": "1.10", "subject": "2026-03-01", "depends_on": ["007"]}`, `{"id": "007", "subject": "no"}`
	for _, text := range []string{
		"- id: 1.10\n  subject: 2026-03-01\n  depends_on: [007]\n- {id: 007, subject: no}\n",
		"```yaml\n# A plan\nTasks:\n- {id: 1.10, subject: 2026-03-01, dependsOn: 007}\n- {id: 007, subject: no}\n```\n",
		"x-last: &last {depends_on: [007]}\ntasks:\n- {<<: *last, id: 1.10, subject: 2026-03-01}\n- {id: 007, subject: no}\n",
		"---\nid: 1.10\nsubject: 2026-03-01\ndepends_on: 007\n---\nid: 007\nsubject: no\n---\n",
		"- id: 1.10 # last\n  subject: 2026-03-01  # a date\n  depends_on: [007] #first\n  #queue: a\n- {id: 007, subject: no}\n",
		"[" + first + "," + second + "]",
		first + "\n" + second,
		"{\n\t\"$schema\": \"x\",\n\t\"tasks\": [" + first + ",\n" + second + "]}",
	} {
		tasks, faults := Read(textfile.File{Name: "graph", Text: []byte(text)}, "s", func(warning error) { t.Error(warning) })
		var got []string
		for _, task := range tasks {
			got = append(got, fmt.Sprint(task.ID, " ", task.Subject, task.DependsOn, task.Waits()))
		}
		if want := "007 no[] false, 1.10 2026-03-01[007] true"; strings.Join(got, ", ") != want {
			t.Errorf("%s\ngot %q, %v", text, got, faults)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	const a = "- {id: a, subject: A"
	for text, want := range map[string]string{
		"":                      "there are no tasks",
		"- build":               "line 1: this is not a task",
		"tasks: {a: {}}":        "line 1: this is not a list",
		"session: s\ntasks: []": `line 1: "session" has no meaning here`,
		"- id: a\n\tsubject: A": "as YAML or JSON",
		"- id: a\n  subject: Close #412, and no other":                                            `line 2: YAML takes "#412, and no other" for a comment`,
		a + ", x: &x " + strings.Repeat("w", 1<<20) + ", y: [" + strings.Repeat("*x,", 40) + "]}": "more than 32 MiB",
		a + ", id: b}":                       "already defined",
		a + "}\n" + a + "}":                  `line 2: the id "a" is also that of the task on line 1`,
		a + ", needs: [b]}":                  "name the task's dependencies in depends_on",
		a + ", wait_for_dependencies: soon}": `wait_for_dependencies is "soon"`,
		a + ", x: &x [*x]}":                  "contains itself",
		a + ", depends_on: b}\n- {id: b, subject: B, depends_on: [a]}": "a cycle: a → b → a",
		"{\"tasks\": [\n{\"id\": \"a\"}]}":                             "line 2: subject and description are both missing",
	} {
		_, faults := Read(textfile.File{Name: "graph", Text: []byte(text)}, "s", func(error) {})
		if err := errors.Join(faults...); !errors.Is(err, textfile.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestASentenceThatMayGoOnAfterANumberSignIsWarnedOf(t *testing.T) {
	var warnings []error
	file := textfile.File{Name: "graph", Text: []byte("- id: a\n  subject: Allow the # sign")}
	tasks, _ := Read(file, "s", func(warning error) { warnings = append(warnings, warning) })
	if len(tasks) != 1 || !strings.Contains(fmt.Sprint(warnings), `line 2: YAML takes "# sign" for a comment`) {
		t.Errorf("got %v, with the warnings %v", tasks, warnings)
	}
}
