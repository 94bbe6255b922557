package rank

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// This file finds the source files that a task names, and the lines that it points to.

// maxMentions bounds the paths that are read of one text.
const maxMentions = 200

// pathPattern matches a path, a file's name or a module's, and then a line as stack traces and links give it.
var pathPattern = regexp.MustCompile(`([\pL\d_-]+(?:(?:[./\\]|::)[\pL\d_-]+)+)(?:(?::|#L|", line )(\d{1,7}))?`)

// mentions holds the names in a task that may be files'.
type mentions struct {
	// pairs holds each two elements that follow each other in a name, in lower case: pool.lease gives {pool, lease}.
	pairs map[[2]string]bool
	// lines holds the lines that follow a file's name, by that name in lower case.
	lines map[string][]int
	// files holds those that are named by their whole paths.
	files []*store.Document
}

func (r *ranking) readMentions() mentions {
	m := mentions{pairs: map[[2]string]bool{}, lines: map[string][]int{}}
	texts := append([]string{r.query.Subject, r.query.Body}, r.query.Recent[max(len(r.query.Recent)-1, 0):]...)
	for _, text := range texts {
		for _, match := range pathPattern.FindAllStringSubmatch(BothEnds(text), maxMentions) {
			name := strings.ToLower(strings.ReplaceAll(match[1], `\`, "/"))
			elements := strings.FieldsFunc(name, func(c rune) bool { return c == '.' || c == '/' || c == ':' })
			for i := range elements[1:] {
				m.pairs[[2]string(elements[i:])] = true
			}
			if line, err := strconv.Atoi(match[2]); err == nil {
				m.lines[path.Base(name)] = append(m.lines[path.Base(name)], line)
			}
			if d := r.view.FindFile(event.KindCode, match[1]); d != nil {
				m.files = append(m.files, d)
			}
		}
	}
	return m
}

// naming says how surely the task names a file: 1 with its folder, as a path or a module, and ½ by its name alone.
func (m mentions) naming(file string) float32 {
	folder, name := path.Split(strings.ToLower(file))
	elements := strings.Split(name, ".")
	hasName := len(elements) > 1
	for i := range elements[1:] {
		hasName = hasName && m.pairs[[2]string(elements[i:])]
	}
	hasFolder := m.pairs[[2]string{path.Base(folder), elements[0]}]
	switch {
	case hasFolder && (hasName || len(elements) == 2), hasName && folder == "":
		return 1
	case hasName:
		return 0.5
	default:
		return 0
	}
}

// linesIn returns the lines that the task gives with a file's name.
func (m mentions) linesIn(file string) []int { return m.lines[strings.ToLower(path.Base(file))] }
