// Fit finds the ranking's weights from labelled sets, and reports on each set with weights that never saw it.
//
//	go run ./index/internal/rank/fit [flags] SET...
//
// The README beside it lists the sets that the present weights come from, and describes their files.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/format"
	"io"
	"log"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/local"
)

type settings struct {
	fitted, checked, paraphrases            []string
	strangers, clones, model, vectors, file string
	quick                                   bool
}

func main() {
	var s settings
	pflag.StringSliceVar(&s.checked, "check", nil, "report on this `set` too, and do not fit on it")
	pflag.StringSliceVar(&s.paraphrases, "paraphrases", nil, "fit on this `set` only with meaning, as its answers share no words with its queries")
	pflag.StringVar(&s.strangers, "foreign", "", "ask this `set`'s documents of the others, as another project's reports")
	pflag.StringVar(&s.clones, "clones", ".", "find the repositories of tickets in this `folder`, each as owner+name")
	pflag.BoolVar(&s.quick, "no-report", false, "only fit, which takes half as long")
	pflag.StringVar(&s.model, "model", "", "fit the models with meaning too, with the embedding model in this `folder`")
	pflag.StringVar(&s.vectors, "vectors", "", "keep vectors in this `file` for the next run")
	pflag.StringVar(&s.file, "write", "", "write the weights to this `file`, as index/internal/rank/weights.go holds them")
	pflag.Parse()
	if s.fitted = pflag.Args(); len(s.fitted) == 0 {
		log.Fatal("name the folders of the sets to fit on; --help lists the flags")
	}
	if err := run(context.Background(), s, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, out io.Writer) (err error) {
	fitted, err := s.readAll(slices.Concat(s.fitted, s.paraphrases))
	if err != nil {
		return err
	}
	checked, err := s.readAll(s.checked)
	if err != nil {
		return err
	}
	a, err := s.newAsker()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.close()) }()
	var questions []question
	for _, each := range fitted {
		asked, err := a.ask(ctx, each)
		if err != nil {
			return err
		}
		questions = append(questions, asked...)
	}
	all, err := fitAll(questions, nil)
	if err == nil && s.file != "" {
		err = all.write(s.file)
	}
	if err != nil || s.quick {
		return err
	}
	return a.reportBlind(ctx, out, slices.Concat(fitted, checked), questions, all)
}

func (s settings) readAll(dirs []string) (all []*set, err error) {
	for _, dir := range dirs {
		sets, err := readSets(dir, s.clones)
		if err != nil {
			return nil, err
		}
		sets[0].needsMeaning = slices.Contains(s.paraphrases, dir)
		all = append(all, sets...)
	}
	return all, nil
}

// reportBlind asks each set again, with weights from the others. It then sums up each folder of several repositories.
func (a *asker) reportBlind(ctx context.Context, out io.Writer, sets []*set, questions []question, all models) error {
	defer rank.UseWeights(nil)
	var ofFolder []question
	for i, held := range sets {
		blind, err := all.without(held.name, questions)
		if err != nil {
			return err
		}
		for name := range all {
			if _, isBlind := blind[name]; !isBlind {
				fmt.Fprintf(out, "%s: no other set fits the model %s, so that has seen this one\n", held.name, name)
				blind[name] = all[name]
			}
		}
		rank.UseWeights(blind)
		asked, err := a.ask(ctx, held)
		if err != nil {
			return err
		}
		report(out, held.name, asked)
		ofFolder = append(ofFolder, asked...)
		if i+1 == len(sets) || sets[i+1].folder != held.folder {
			if len(ofFolder) > len(asked) {
				report(out, held.folder, ofFolder)
			}
			ofFolder = nil
		}
	}
	return nil
}

// asker replays sets.
type asker struct {
	strangers *set
	// engine is nil without an embedding model.
	engine *semantic.Engine
	close  func() error
}

func (s settings) newAsker() (*asker, error) {
	a := &asker{strangers: &set{}, close: func() error { return nil }}
	if s.strangers != "" {
		sets, err := readSets(s.strangers, s.clones)
		if err != nil {
			return nil, err
		}
		a.strangers = sets[0]
	}
	if s.model == "" {
		return a, nil
	}
	loaded, err := local.Load(s.model)
	if err != nil {
		return nil, err
	}
	model, err := remember(loaded, s.vectors)
	if err != nil {
		loaded.Close()
		return nil, err
	}
	a.engine = semantic.New(semantic.Config{Model: model, Logger: slog.New(slog.DiscardHandler)})
	a.close = func() error {
		a.engine.Close()
		loaded.Close()
		if s.vectors == "" {
			return nil
		}
		return model.save(s.vectors)
	}
	return a, nil
}

// ask replays a set by words alone, and then with meaning if there is a model for it. Code gets no vectors.
func (a *asker) ask(ctx context.Context, s *set) (questions []question, err error) {
	if !s.needsMeaning {
		questions, err = a.replay(ctx, nil, s)
	}
	if err != nil || a.engine == nil || s.isCode() || !s.isEnglish() {
		return questions, err
	}
	more, err := a.replay(ctx, a.engine, s)
	return append(questions, more...), err
}

func (a *asker) replay(ctx context.Context, engine *semantic.Engine, s *set) ([]question, error) {
	dir, err := os.MkdirTemp("", "taskbrief-fit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	store, err := index.Open(index.Config{Dir: dir, Semantic: engine})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	r := &replayer{store: store, set: s, meaning: engine != nil}
	if s.name != a.strangers.name {
		r.strangers = a.strangers.corpus
	}
	if err := r.replay(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return r.questions, nil
}

func (m models) write(path string) error {
	source := bytes.NewBufferString("// Code generated by ./fit. DO NOT EDIT.\n\npackage rank\n\nvar weights = map[string]Fitted{\n")
	for _, name := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(source, "%q: {%.3f, map[string]Coefficient{\n", name, m[name].Typical)
		for _, feature := range slices.Sorted(maps.Keys(m[name].Coefficients)) {
			c := m[name].Coefficients[feature]
			fmt.Fprintf(source, "%q: {%.3f, %.3f},\n", feature, c.Weight, c.Typical)
		}
		source.WriteString("}},\n")
	}
	source.WriteString("}\n")
	formatted, err := format.Source(source.Bytes())
	if err != nil {
		return err
	}
	return os.WriteFile(path, formatted, 0o644)
}
