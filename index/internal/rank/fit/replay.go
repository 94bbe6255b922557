package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// scenario is the situation in which a question is asked.
type scenario string

const (
	// onBoard is a board's task, asked of the tasks before it; bySubject is the same without its description.
	onBoard   scenario = "board"
	bySubject scenario = "subject"
	// foreign is another project's report, and routine a prompt such as "continue", asked of a whole session.
	foreign scenario = "foreign"
	routine scenario = "routine"
	// foreignToCode is another project's report, asked of a repository.
	foreignToCode scenario = "foreign to code"
	// routineAmongFew is asked of a small session. So is short, a real request of a few words.
	routineAmongFew scenario = "routine among few"
	short           scenario = "short"
	// forFiles is a ticket, asked of its repository; filesByTitle is the same without its text. forLines is asked of a file
	// that its fix changed.
	forFiles     scenario = "files"
	filesByTitle scenario = "title"
	forLines     scenario = "lines"
	// inCorpus is a query, asked of all its set's documents.
	inCorpus scenario = "corpus"
	// present and absent are asked of a small session, with and without a right document.
	present scenario = "present"
	absent  scenario = "absent"
	// onTopic is asked of a small session in which several documents help, as in one that holds a single job.
	onTopic scenario = "topic"
)

// question is one search, with its candidates.
type question struct {
	set      string
	scenario scenario
	// meaning says that an embedder took part.
	meaning bool
	// emphasis multiplies the scenario's say.
	emphasis float64
	// size counts the documents of a small session.
	size int
	// grades is nil where nobody judged the candidates.
	grades, links map[string]int
	// changed holds the lines that a ticket's fix changed.
	changed    map[string][]int
	candidates []candidate
	// subject holds the signals of a short task's words.
	subject []event.Signal

	// order holds the documents that were found, hits those that a brief would show, and places the files of its places.
	order, hits, places []string
	// hasLine says that a place holds a changed line.
	hasLine bool
}

type candidate struct {
	id string
	// signals starts with the model that scores it.
	signals []event.Signal
}

const (
	candidateLimit   = 24
	declarationLimit = 60
	foreignReports   = 200
	// foreignOnBoard is the emphasis on reports that are asked of a board, whose tasks look most like them.
	foreignOnBoard = 10
	// smallQuestions is how many questions of a set are asked at each of smallSizes.
	smallQuestions = 300
	// maxOnTopic bounds the helpful documents of a small session. Their ids end in copyMark, so that one may come twice.
	maxOnTopic = 6
	copyMark   = "\x00"
)

var smallSizes = []int{1, 3, 10, 40}

var (
	//go:embed prompts/routine.txt
	routineList string
	//go:embed prompts/short.txt
	shortList string

	routinePrompts = strings.Split(strings.TrimSpace(routineList), "\n")
	shortPrompts   = strings.Split(strings.TrimSpace(shortList), "\n")
)

// replayer asks a set's questions of real indexes.
type replayer struct {
	store     *index.Store
	set       *set
	meaning   bool
	strangers []row
	chance    *rand.Rand
	questions []question
	// commits holds a repository's, once its tickets have been asked.
	commits []event.Result
}

func (r *replayer) replay(ctx context.Context) error {
	r.chance = rand.New(rand.NewPCG(1, 2))
	ask := r.askCorpus
	if len(r.set.tasks) > 0 {
		ask = r.askBoard
	} else if len(r.set.tickets) > 0 {
		ask = r.askTickets
	}
	return cmp.Or(ask(ctx), r.askSmallSessions(ctx), r.askShortPrompts(ctx))
}

// session is an index that keeps the first error.
type session struct {
	*replayer
	ix  *index.Index
	err error
}

func (r *replayer) inSession(use func(*session)) error {
	ix, err := r.store.Acquire("fit")
	if err != nil {
		return err
	}
	s := &session{replayer: r, ix: ix}
	use(s)
	s.apply(event.Forget{All: true})
	ix.Release()
	return s.err
}

func (s *session) apply(input event.Input) {
	seq := s.ix.Position().Seq + 1
	s.err = cmp.Or(s.err, s.ix.Apply(index.Position{Seq: seq, Time: time.Unix(int64(seq), 0)}, input))
}

// store adds a document, or a task with its result.
func (s *session) store(r row) {
	if len(s.set.tasks) == 0 {
		r.knowledge.ID = r.ID // it may be a copy
		s.apply(r.knowledge)
		return
	}
	s.apply(event.Task{ID: r.ID, Subject: r.Title, Description: r.Text})
	s.apply(event.Result{TaskID: r.ID, Output: cmp.Or(r.Result, "Done.")})
}

func queryOf(task row) search.Query {
	if task.Title == "" {
		task.Title, task.Text = task.Text, ""
	}
	return search.Query{
		Subject: scrub.Text(task.Title), Body: scrub.Text(task.Text), Limit: candidateLimit, CodeLimit: 5 * candidateLimit, Places: true, Signals: true,
	}
}

func (s *session) ask(ctx context.Context, task row, q question) {
	found, err := s.ix.Search(ctx, queryOf(task))
	if len(found.Warnings) > 0 {
		err = fmt.Errorf("the search was degraded: %v", found.Warnings)
	}
	s.err = cmp.Or(s.err, err)
	q.set, q.meaning, q.emphasis, q.subject = s.set.name, s.meaning, cmp.Or(q.emphasis, 1), found.Subject
	shown := map[bool]int{}
	for _, match := range found.Ranked {
		// Where the labels are of files, they say nothing of the rest.
		isCode := match.Kind == event.KindCode
		if s.set.isCode() && !isCode && len(q.grades) > 0 {
			continue
		}
		id := strings.TrimRight(match.ID, copyMark)
		if match.Score >= minScore && (isCode && shown[isCode] < codeHits || !isCode && shown[isCode] < proseHits) {
			shown[isCode]++
			q.hits = append(q.hits, id)
		}
		if !isCode || !slices.Contains(q.order, id) { // a file has the score of its best declaration
			q.order = append(q.order, id)
			q.candidates = append(q.candidates, candidate{id: id, signals: fittedSignals(match.Signals)})
		}
	}
	var likelihood float64
	for _, place := range found.Places {
		if !slices.Contains(q.places, place.ID) {
			q.places = append(q.places, place.ID)
			likelihood += place.Score
		}
		q.hasLine = q.hasLine || q.changed[place.ID] != nil && s.holdsLine(ctx, place, q.changed[place.ID])
	}
	if likelihood < minScore {
		q.places, q.hasLine = nil, false
	}
	s.questions = append(s.questions, q)
}

// fittedSignals keeps a model's signal and its features', and leaves out what rules have added.
func fittedSignals(signals []event.Signal) []event.Signal {
	return slices.Clone(signals[:1+rank.FeatureCount(signals[0].Name)])
}

// askStrangers asks what nothing in the session can help with.
func (s *session) askStrangers(ctx context.Context, reports int, emphasis float64) {
	situation := foreign
	if s.set.isCode() {
		situation = foreignToCode
	}
	for _, report := range sample(s.strangers, reports, s.chance) {
		s.ask(ctx, report, question{scenario: situation, emphasis: emphasis, grades: map[string]int{}})
	}
	for _, prompt := range routinePrompts {
		s.ask(ctx, row{Title: prompt}, question{scenario: routine})
	}
}

func (r *replayer) askBoard(ctx context.Context) error {
	return r.inSession(func(s *session) {
		for _, task := range r.set.tasks {
			if grades, links := r.set.grades[task.ID], r.set.links[task.ID]; grades != nil || links != nil {
				s.ask(ctx, task, question{scenario: onBoard, grades: grades, links: links})
				s.ask(ctx, row{Title: task.Title}, question{scenario: bySubject, grades: grades, links: links})
			}
			s.store(task)
		}
		s.askStrangers(ctx, foreignReports, foreignOnBoard)
	})
}

func (r *replayer) askCorpus(ctx context.Context) error {
	names := map[string]bool{}
	for _, query := range r.set.queries {
		names[query.Session] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		err := r.inSession(func(s *session) {
			for _, document := range r.set.corpus {
				if document.Session == name {
					s.store(document)
				}
			}
			for _, query := range r.set.queries {
				if query.Session == name {
					s.ask(ctx, query, question{scenario: inCorpus, grades: r.set.withNearTurns(query)})
				}
			}
			s.askStrangers(ctx, foreignReports/len(names)/2, 1)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// askSmallSessions draws sessions of a few documents, so that a score means the same there.
func (r *replayer) askSmallSessions(ctx context.Context) error {
	documents, queries := r.set.corpus, r.set.queries
	if len(r.set.tasks) > 0 {
		documents, queries = r.set.tasks, r.set.tasks
	}
	emphasis := r.set.smallEmphasis()
	type pair struct {
		query, right row
		helpful      []row
	}
	var pairs []pair
	for _, query := range queries {
		p, grades := pair{query: query}, r.set.grades[query.ID]
		for _, d := range documents {
			if grades[d.ID] > 0 && d.Session == query.Session {
				p.helpful = append(p.helpful, d)
			}
		}
		if at := slices.IndexFunc(p.helpful, func(d row) bool { return grades[d.ID] == 2 }); at >= 0 {
			p.right = p.helpful[at]
			pairs = append(pairs, p)
		}
	}
	for i := 0; i < smallQuestions*len(smallSizes) && len(pairs) > 0; i++ {
		p, size := pairs[r.chance.IntN(len(pairs))], smallSizes[i%len(smallSizes)]
		grades := r.set.grades[p.query.ID]
		drawn := slices.DeleteFunc(sample(documents, size+len(grades)+1, r.chance), func(d row) bool { return grades[d.ID] > 0 || d.ID == p.query.ID })
		drawn = drawn[:min(size, len(drawn))]
		sessions := map[scenario][]row{absent: drawn, present: slices.Clone(drawn), onTopic: slices.Clone(drawn)}
		if len(drawn) > 0 {
			sessions[present][r.chance.IntN(len(drawn))] = p.right
		}
		// A set with one right document for a query has it stored several times, as reports often are.
		for place, right := range sample(slices.Concat(p.helpful, p.helpful[:1], p.helpful[:1]), min(len(drawn), maxOnTopic), r.chance) {
			sessions[onTopic][place] = right
			sessions[onTopic][place].ID += strings.Repeat(copyMark, place+1)
		}
		for _, situation := range []scenario{absent, present, onTopic} {
			if situation == onTopic && (size == 1 || r.set.isCode()) {
				continue
			}
			err := r.inSession(func(s *session) {
				for _, document := range sessions[situation] {
					s.store(document)
				}
				s.ask(ctx, p.query, question{scenario: situation, emphasis: emphasis[situation], size: size, grades: grades})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// askShortPrompts asks routine prompts and short requests of a few of a repository's commits, whose words say little yet.
// The session holds each prompt once, as there is nothing to lower where nothing matches.
func (r *replayer) askShortPrompts(ctx context.Context) error {
	for _, size := range []int{5, 30, 200} {
		err := r.inSession(func(s *session) {
			if len(r.commits) < size {
				return
			}
			for _, commit := range r.commits[len(r.commits)-size:] {
				s.apply(commit)
			}
			askAgain := func(prompts []string, situation scenario) {
				for _, prompt := range prompts {
					s.apply(event.Result{TaskID: "earlier", Subject: prompt})
					s.ask(ctx, row{Title: prompt}, question{scenario: situation, size: size})
				}
			}
			askAgain(routinePrompts, routineAmongFew)
			askAgain(shortPrompts, short)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// nearTurns is how far from an answer a turn may be to help as well, since a hit brings its exchange.
const nearTurns = 3

// withNearTurns returns a query's grades, with the turns around its answers.
func (s *set) withNearTurns(query row) map[string]int {
	grades := maps.Clone(s.grades[query.ID])
	for i, d := range s.corpus {
		if d.knowledge.Kind == event.KindMessage && grades[d.ID] == 2 {
			for _, near := range s.corpus[max(i-nearTurns, 0):min(i+nearTurns+1, len(s.corpus))] {
				grades[near.ID] = max(grades[near.ID], 1)
			}
		}
	}
	return grades
}

// smallEmphasis returns the emphasis on a set's small sessions, where it is not 1.
func (s *set) smallEmphasis() map[scenario]float64 {
	switch {
	case s.isCode():
		return map[scenario]float64{absent: 0.25, present: 0.25} // a handful of files is no source tree
	case !s.isEnglish():
		return map[scenario]float64{absent: 3} // these sets' answers are easy to keep, so silence can be asked for too
	case len(s.tasks) > 0 || s.queries[0].Title != "":
		return map[scenario]float64{absent: 1.3} // one project's tickets look alike, and are what users send
	default:
		return nil
	}
}

// isCode reports whether the set's labels name source files.
func (s *set) isCode() bool {
	return len(s.tickets) > 0 || slices.ContainsFunc(s.corpus[:min(len(s.corpus), 100)], func(r row) bool { return r.knowledge.Kind == event.KindCode })
}

// isEnglish goes by the first documents. The default embedding model reads no other language.
func (s *set) isEnglish() bool {
	var text strings.Builder
	for _, r := range slices.Concat(s.tasks[:min(len(s.tasks), 20)], s.corpus[:min(len(s.corpus), 20)]) {
		text.WriteString(r.Text + "\n")
	}
	_, language := new(analysis.Analyzer).Analyze(text.String(), analysis.Other)
	return language == analysis.English && utf8.RuneCountInString(text.String()) > text.Len()*9/10
}

func sample(rows []row, size int, chance *rand.Rand) (drawn []row) {
	for _, i := range chance.Perm(len(rows))[:min(size, len(rows))] {
		drawn = append(drawn, rows[i])
	}
	return drawn
}
