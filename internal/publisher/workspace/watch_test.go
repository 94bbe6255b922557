package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// watch returns after the first pass. The channel gets the errors of later ones.
func (tr *tree) watch(conn *nats.Conn) <-chan error {
	s := tr.syncer()
	var err error
	s.config.Client, err = client.New(conn, client.Config{RetryFor: time.Millisecond})
	tr.must(err)
	ctx, stop := context.WithCancel(context.Background())
	ended, troubles := make(chan error, 1), make(chan error, 1)
	started := false
	go func() {
		ended <- s.Watch(ctx, conn, func(_ Report, err error) {
			if (err != nil || !started) && len(troubles) == 0 {
				started = true
				troubles <- err
			}
		})
	}()
	select {
	case err := <-troubles:
		tr.must(err)
	case err := <-ended:
		tr.Fatal(err)
	}
	tr.Cleanup(func() { stop(); tr.must(<-ended) })
	return troubles
}

// settles waits until the session holds just what is on the disk, and then checks where words are found.
func (tr *tree) settles(found map[string]string) {
	tr.Helper()
	onDisk, err := New(Config{Dir: tr.dir, DryRun: true})
	tr.must(err)
	_, err = onDisk.Sync(tr.Context())
	tr.must(err)
	testbed.Eventually(tr.T, func() error {
		listed, err := tr.client.List(tr.Context(), session, event.SourceSync)
		held := map[event.Key]string{}
		for _, document := range listed {
			held[document.Key] = document.Hash
		}
		if err == nil && !maps.Equal(held, onDisk.held) {
			return fmt.Errorf("the session holds %v, and the tree %v", held, onDisk.held)
		}
		return err
	})
	for word, ids := range found {
		tr.must(tr.finds(word, ids))
	}
}

func TestWatchLeavesNoStaleHit(t *testing.T) {
	tr := newTree(t, map[string]string{"a.go": "func Walrus() {}\n", "lib/deep/b.go": "func Heron() {}\n"})
	tr.watch(tr.withWorker().Conn)

	tr.write(map[string]string{"a.go": "func Otter() {}\n"})
	tr.settles(map[string]string{"walrus": "", "otter": "a.go"})

	for _, name := range []string{"Badger", "Marten"} { // as editors save
		tr.write(map[string]string{".a.go.123": "func " + name + "() {}\n"})
		tr.must(os.Rename(tr.path(".a.go.123"), tr.path("a.go")))
		tr.settles(map[string]string{"otter": "", name: "a.go"})
	}

	tr.write(map[string]string{"new/er/c.go": "func Puffin() {}\n"})
	tr.must(os.Rename(tr.path("lib"), tr.path("pkg")))
	tr.settles(map[string]string{"puffin": "new/er/c.go", "heron": "pkg/deep/b.go"})
	tr.write(map[string]string{"pkg/deep/b.go": "func Egret() {}\n", "new/er/c.go": "func Gannet() {}\n"})
	tr.settles(map[string]string{"heron": "", "egret": "pkg/deep/b.go", "gannet": "new/er/c.go"})

	tr.write(map[string]string{"new/.gitignore": "er/\n"})
	tr.must(os.Remove(tr.path("a.go")))
	tr.settles(map[string]string{"gannet": "", "marten": ""})
	tr.must(os.Remove(tr.path("new/.gitignore")))
	tr.settles(map[string]string{"gannet": "new/er/c.go"})

	// A branch switch deletes folders, makes them again, and turns one into a file.
	for branch, word := range []string{"Lynx", "Ocelot"} {
		tr.must(errors.Join(os.RemoveAll(tr.path("pkg")), os.RemoveAll(tr.path("new"))))
		for i := range 300 {
			tr.write(map[string]string{fmt.Sprintf("pkg/d%d/f%d.go", i%7, i+150*branch): fmt.Sprintf("var v%d = %d\n", i, branch)})
		}
		tr.write(map[string]string{"new": "func " + word + "() {}\n"})
		tr.settles(map[string]string{"egret": "", "gannet": "", word: "new"})
	}
	tr.write(map[string]string{"pkg/d3/late.go": "func Caracal() {}\n"})
	tr.settles(map[string]string{"lynx": "", "caracal": "pkg/d3/late.go"})
}

// cable is a dialer that can be unplugged.
type cable struct{ unplugged atomic.Bool }

func (c *cable) Dial(network, address string) (net.Conn, error) {
	if c.unplugged.Load() {
		return nil, errors.New("unplugged")
	}
	return net.Dial(network, address)
}

func TestWatchSurvivesALostConnection(t *testing.T) {
	tr := newTree(t, map[string]string{"a.go": "func Walrus() {}\n", "b.go": "func Heron() {}\n"})
	line := new(cable)
	conn := testbed.Connect(t, tr.withWorker().URL, nats.SetCustomDialer(line))
	troubles := tr.watch(conn)

	line.unplugged.Store(true)
	tr.must(conn.ForceReconnect())
	tr.write(map[string]string{"a.go": "func Otter() {}\n"})
	if err := <-troubles; !errors.Is(err, nats.ErrConnectionReconnecting) {
		t.Errorf("the watch reported %v", err)
	}
	_, err := tr.client.Publish(t.Context(), session, event.Forget{All: true})
	tr.must(err)
	line.unplugged.Store(false)
	tr.settles(map[string]string{"walrus": "", "otter": "a.go", "heron": "b.go"})
}
