// Count prints the table of how software projects use words, from the commit messages of some repositories.
//
//	go run ./internal/text/analysis/count REPOSITORY,REPOSITORY... ... > internal/text/analysis/words/usage.txt
//
// Each argument lists the repositories of one language, and English comes first. The README of index/internal/rank/fit
// names those that the present table comes from.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"gonum.org/v1/gonum/stat"

	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// Only a project's newest maxMessages are read, and maxMessageBytes of each.
	maxMessages     = 6000
	maxMessageBytes = 1500
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("name the repositories of each language, with commas between those of one")
	}
	var languages [][]project
	for i, list := range os.Args[1:] {
		var projects []project
		for dir := range strings.SplitSeq(list, ",") {
			messages, err := readMessages(context.Background(), dir)
			if err != nil {
				log.Fatal(err)
			}
			if i > 0 { // how much English a project mixes in would pass for spread
				messages = slices.DeleteFunc(messages, isEnglish)
			}
			projects = append(projects, count(messages[max(len(messages)-maxMessages, 0):]))
		}
		languages = append(languages, projects)
	}
	if err := write(os.Stdout, languages); err != nil {
		log.Fatal(err)
	}
}

func readMessages(ctx context.Context, dir string) (messages []string, err error) {
	past, err := history.Git.Read(ctx, dir, &history.Stored{}, func(int) {})
	if err != nil {
		return nil, err
	}
	for _, result := range past.Results {
		messages = append(messages, clip.Head(result.Subject+"\n"+result.Output, maxMessageBytes))
	}
	return messages, nil
}

func isEnglish(message string) bool {
	_, language := new(analysis.Analyzer).Analyze(message, analysis.English)
	return language == analysis.English && utf8.RuneCountInString(message) == len(message)
}

// project counts the messages that hold each term, and the words of all.
type project struct {
	holders map[string]float64
	words   float64
}

func count(messages []string) project {
	p := project{holders: map[string]float64{}}
	for _, message := range messages {
		terms, tokens := analysis.Spell(message)
		seen := map[string]bool{}
		for i, token := range tokens {
			p.words += float64(token.Weight)
			if token.Words > 0 && !seen[terms[i]] {
				seen[terms[i]] = true
				p.holders[terms[i]]++
			}
		}
	}
	return p
}

// usageOf reports false for a term that most of the projects hardly use.
func usageOf(term string, projects []project) (logRate, spread float64, isUsed bool) {
	var logRates []float64
	users := 0
	for _, p := range projects {
		logRates = append(logRates, math.Log((p.holders[term]+0.5)/p.words))
		if p.holders[term] > 0 {
			users++
		}
	}
	slices.Sort(logRates)
	logRate = (logRates[(len(logRates)-1)/2] + logRates[len(logRates)/2]) / 2
	isUsed = 2*users > len(projects) && logRate > math.Log(analysis.LeastRate)
	logRate = math.Round(2*logRate) / 2
	// What most projects say all the time is no topic, however one of a few differs: some write "test" in English.
	return logRate, min(stat.PopStdDev(logRates, nil), max(-0.4*logRate-1.6, 0.4)), isUsed
}

// write gives a term the usage that it has in the first language to use it.
func write(out io.Writer, languages [][]project) error {
	lines, listed := map[string][]string{}, map[string]bool{}
	for _, projects := range languages {
		for _, p := range projects {
			for term := range p.holders {
				if listed[term] {
					continue
				}
				if logRate, spread, isUsed := usageOf(term, projects); isUsed {
					head := fmt.Sprintf("%.1f %.1f", logRate, spread)
					lines[head] = append(lines[head], term)
					listed[term] = true
				}
			}
		}
	}
	for _, head := range slices.Sorted(maps.Keys(lines)) {
		if _, err := fmt.Fprintln(out, head, strings.Join(slices.Sorted(slices.Values(lines[head])), " ")); err != nil {
			return err
		}
	}
	return nil
}
