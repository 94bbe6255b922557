// Package filekind tells from a path, with slashes, what a file is for.
//
// The usual library, go-enry, makes the publisher six times as slow to start, and that runs before each prompt. It
// also knows no test by its folder alone, and takes source in a folder named external or testdata for a dependency.
package filekind

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Role is the part that a file plays in its project.
type Role uint8

// The roles. Data is anything that is neither prose nor in a programming language, such as configuration.
const (
	Source Role = iota + 1
	Test
	Example
	Prose
	Data
)

var (
	markdown   = strings.Fields(".md .markdown .mdx")
	otherProse = strings.Fields(".txt .text .rst .adoc .asciidoc .org .textile")
	proseNames = strings.Fields("readme license licence copying notice authors contributors contributing changelog changes news todo patents")
	data       = strings.Fields(".json .jsonl .yaml .yml .toml .xml .csv .tsv .ini .cfg .conf .properties .txt .log .mod .html .po .golden")

	testFolders    = strings.Fields("test tests testdata __tests__ __mocks__ spec specs fixtures e2e benches benchmarks")
	exampleFolders = strings.Fields("example examples _examples sample samples demo demos")
)

// IsMarkdown reports whether a file is Markdown.
func IsMarkdown(file string) bool { return slices.Contains(markdown, strings.ToLower(path.Ext(file))) }

// IsProse reports whether a file is written for people.
func IsProse(file string) bool {
	name := strings.ToLower(path.Base(file))
	if name == "cmakelists.txt" || strings.HasPrefix(name, "requirements") && path.Ext(name) == ".txt" {
		return false
	}
	return IsMarkdown(name) || slices.Contains(otherProse, path.Ext(name)) || slices.Contains(proseNames, name)
}

// IsDecision reports whether a file is in a folder of decision records.
func IsDecision(file string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(path.Dir(file)), "/"), func(folder string) bool {
		return strings.Contains(folder, "decision") || slices.Contains([]string{"adr", "adrs", "rfc", "rfcs"}, folder)
	})
}

// RoleOf goes by the conventions of the common languages.
func RoleOf(file string) Role {
	folders := strings.Split(strings.ToLower(path.Dir(file)), "/")
	// In a Java package such as com.example, the folders say nothing of the file.
	if at := slices.Index(folders, "main"); at > 0 && folders[at-1] == "src" {
		folders = folders[:at]
	}
	inAny := func(names []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(names, folder) })
	}
	name := path.Base(file)
	stem := strings.TrimSuffix(name, path.Ext(name))
	words := strings.FieldsFunc(strings.ToLower(stem), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	hasEnd := func(names ...string) bool {
		return len(words) > 0 && (slices.Contains(names, words[0]) || slices.Contains(names, words[len(words)-1]))
	}
	switch {
	case IsProse(file) && !slices.Contains(folders, "testdata"):
		return Prose
	case hasEnd("example", "examples"):
		return Example
	case inAny(testFolders), hasEnd("test", "tests", "unittest", "conftest"), strings.HasSuffix(stem, ".spec"), strings.HasSuffix(stem, "_spec"),
		strings.HasSuffix(stem, "Test"), strings.HasSuffix(stem, "Tests"):
		return Test
	case inAny(exampleFolders):
		return Example
	case slices.Contains(data, strings.ToLower(path.Ext(name))):
		return Data
	}
	return Source
}

var decisionNumber = regexp.MustCompile(`(?i)^(?:(?:adr|rfc|decision)[-_ #]?)?(\d{1,5})(?:$|[-_ .:]\D)`)

// DecisionNumber returns the 7 of 0007-use-nats.md or of "ADR-7", and 0 for a name without a number or with a date.
func DecisionNumber(name string) (number int) {
	if match := decisionNumber.FindStringSubmatch(path.Base(name)); match != nil {
		number, _ = strconv.Atoi(match[1])
	}
	return number
}
