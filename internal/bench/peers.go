package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"iter"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

//go:embed peers.py
var pythonPeers string

// pythonPeer runs an engine through its Python package, which keeps it out of go.mod.
func (b *bench) pythonPeer(engine string) func(context.Context, []pair) (float64, error) {
	return func(ctx context.Context, work []pair) (float64, error) {
		dir, err := b.newFolder()
		if err != nil {
			return 0, err
		}
		var complaints bytes.Buffer
		command := exec.CommandContext(ctx, b.python, "-c", pythonPeers, engine, dir)
		input, _ := json.Marshal(work) // pairs always can be
		command.Stdin, command.Stderr = bytes.NewReader(input), &complaints
		output, err := command.Output()
		if err != nil {
			return 0, fmt.Errorf("%w: %s (--python needs: pip install tantivy)", err, complaints.Bytes())
		}
		return strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	}
}

// plainBleve is Bleve as it comes: on disk, with the English analyser.
type plainBleve struct{ bleve.Index }

func (b *bench) newBleve() (plainBleve, error) {
	dir, err := b.newFolder()
	if err != nil {
		return plainBleve{}, err
	}
	mapping := bleve.NewIndexMapping()
	mapping.DefaultAnalyzer = en.AnalyzerName
	opened, err := bleve.New(filepath.Join(dir, "index"), mapping)
	return plainBleve{opened}, err
}

func (p plainBleve) load(documents iter.Seq[event.Knowledge]) error {
	const batchSize = 1000
	batch := p.NewBatch()
	for document := range documents {
		if err := batch.Index(document.ID, map[string]string{"text": document.Title + "\n" + document.Content}); err != nil {
			return err
		}
		if batch.Size() == batchSize {
			if err := p.Batch(batch); err != nil {
				return err
			}
			batch = p.NewBatch()
		}
	}
	return p.Batch(batch)
}

func (p plainBleve) find(task pair, quote bool) error {
	request := bleve.NewSearchRequestOptions(bleve.NewMatchQuery(strings.Join(task.Keywords, " ")), hitsWanted, 0, false)
	if quote {
		request.Fields = []string{"text"}
	}
	_, err := p.Search(request)
	return err
}

func (b *bench) blevePairs(_ context.Context, work []pair) (float64, error) {
	work = work[:max(1, len(work)/5)] // all of it would take minutes, and small sessions favour it
	sessions := map[string]plainBleve{}
	for _, p := range work[:min(len(work), fewSessions)] {
		session, err := b.newBleve()
		if err != nil {
			return 0, err
		}
		defer session.Close()
		sessions[p.Session] = session
	}
	return perSecond(work, func(p pair) error {
		if err := sessions[p.Session].find(p, true); err != nil {
			return err
		}
		return sessions[p.Session].Index.Index(p.ID, map[string]string{"text": p.Title + "\n" + p.Text})
	})
}
