package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// hitsWanted is how many hits every engine finds and quotes.
const hitsWanted = 5

func (b *bench) pairs(ctx context.Context) error {
	wire, err := b.besideRelay(ctx, "interval")
	if err != nil {
		return err
	}
	work := b.standardWork()
	own, err := b.indexPairs(ctx, work)
	if err != nil {
		return err
	}
	b.report("taskbrief's index, in process", "%6.0f pairs/s", own)
	for _, peer := range []struct {
		name string
		rate func(context.Context, []pair) (float64, error)
	}{{"SQLite FTS5", b.pythonPeer("fts5")}, {"Tantivy", b.pythonPeer("tantivy")}, {"plain Bleve", b.blevePairs}} {
		rate, err := peer.rate(ctx, work)
		if err != nil {
			return fmt.Errorf("%s: %w", peer.name, err)
		}
		b.report(peer.name+", in process", "%6.0f pairs/s; taskbrief is %.1fx in process, %.1fx over the wire", rate, own/rate, wire/rate)
	}
	return nil
}

// ownIndex is taskbrief's index, with no NATS.
type ownIndex struct {
	*index.Store
	seq uint64
}

func (b *bench) newIndex() (*ownIndex, error) {
	dir, err := b.newFolder()
	if err != nil {
		return nil, err
	}
	store, err := index.Open(index.Config{Dir: dir})
	return &ownIndex{Store: store}, err
}

func (o *ownIndex) add(session string, input event.Input) error {
	ix, err := o.Acquire(session)
	if err != nil {
		return err
	}
	defer ix.Release()
	o.seq++
	return ix.Apply(index.Position{Seq: o.seq, Time: time.Now()}, input)
}

func (o *ownIndex) find(ctx context.Context, session string, query search.Query, quote bool) error {
	ix, err := o.Acquire(session)
	if err != nil {
		return err
	}
	defer ix.Release()
	query.Limit = hitsWanted
	found, err := ix.Search(ctx, query)
	for i := 0; quote && i < len(found.Ranked) && err == nil; i++ {
		_, err = ix.Excerpt(ctx, found.Ranked[i])
	}
	return err
}

func (b *bench) indexPairs(ctx context.Context, work []pair) (float64, error) {
	own, err := b.newIndex()
	if err != nil {
		return 0, err
	}
	defer own.Close()
	return perSecond(work, func(p pair) error {
		return errors.Join(own.find(ctx, p.Session, search.Query{Subject: p.Title, Body: p.Text}, true), own.add(p.Session, p.result()))
	})
}

func perSecond(work []pair, do func(pair) error) (float64, error) {
	started := time.Now()
	for _, p := range work {
		if err := do(p); err != nil {
			return 0, err
		}
	}
	return float64(len(work)) / time.Since(started).Seconds(), nil
}

func (b *bench) search(ctx context.Context) error {
	for _, count := range []int{b.sized(10_000), b.sized(100_000)} {
		if err := b.searchAmong(ctx, count); err != nil {
			return err
		}
	}
	return nil
}

// searchAmong asks both engines for the same ten words. Each query is asked once, so no cache has met it before.
func (b *bench) searchAmong(ctx context.Context, count int) error {
	own, err := b.newIndex()
	if err != nil {
		return err
	}
	defer own.Close()
	for document := range b.corpus.documents(count) {
		if err := own.add("bulk", document); err != nil {
			return err
		}
	}
	peer, err := b.newBleve()
	if err != nil {
		return err
	}
	defer peer.Close()
	if err := peer.load(b.corpus.documents(count)); err != nil {
		return err
	}
	time.Sleep(time.Duration(float64(5*time.Second) * b.scale)) // both finish merging

	queries := b.corpus[:min(len(b.corpus), b.sized(1000))]
	ownRate, err1 := perSecond(queries, func(p pair) error {
		return own.find(ctx, "bulk", search.Query{Subject: strings.Join(p.Keywords, " ")}, false)
	})
	peerRate, err2 := perSecond(queries, func(p pair) error { return peer.find(p, false) })
	b.report(fmt.Sprint(count, " documents"), "taskbrief %.2f ms, plain Bleve %.2f ms (%.1fx)", 1000/ownRate, 1000/peerRate, ownRate/peerRate)
	return errors.Join(err1, err2)
}
