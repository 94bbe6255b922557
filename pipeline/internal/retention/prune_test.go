package retention

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

func file(id, rest string) string {
	return `{"kind":"code","source":"sync","id":"` + id + `",` + rest + `}`
}

func TestOnlySupersededSyncedVersionsGo(t *testing.T) {
	b := newBed(t)
	b.publish("knowledge",
		`{"kind":"code","id":"a","content":"by hand"}`,
		file("a", `"content":"first-version"`), file("a", `"content":"x","part":2`),
		file("a", `"content":"x"`), file("a", `"content":"x","part":2`),
		file("a", `"content":""`), // invalid, so it replaces nothing
		file("b", `"content":"x"`), file("c", `"content":"x"`))
	b.publish("forget", `{"kind":"context","id":"c"}`, `{"kind":"code","id":"b"}`)
	b.leaves(b.prune, time.Now().Add(-time.Hour), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	b.leaves(b.prune, later, 1, 4, 5, 6, 8, 9, 10)

	b.must(filepath.WalkDir(b.storeDir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("first-version")) {
			t.Errorf("%s still holds a removed version", path)
		}
		return nil
	}))

	b.publish("forget", `{"all":true}`)
	b.publish("knowledge", file("a", `"content":"x"`))
	b.leaves(b.prune, later, 1, 6, 9, 10, 11, 12)
}

func TestAVersionStaysForTasksAndConsumersThatNeedIt(t *testing.T) {
	b := newBed(t)
	b.addConsumer("agents", "task.created.*")
	b.publish("knowledge", file("a", `"content":"x"`))
	b.publish("created", `{"id":"t","subject":"x"}`)
	b.publish("knowledge", file("a", `"content":"y"`))
	b.leaves(b.prune, later, 1, 2, 3)

	b.acknowledge(answer.Tasks.Name, 1)
	b.addConsumer("audit", "task.knowledge.*")
	b.leaves(b.prune, later, 1, 2, 3)
	b.acknowledge("audit", 2)
	b.leaves(b.prune, later, 2, 3)
}

func TestAnAdoptedStreamIsLeftAlone(t *testing.T) {
	b := newBed(t)
	b.Journal.Adopted = true
	b.publish("knowledge", file("a", `"content":"x"`), file("a", `"content":"y"`))
	b.leaves(b.prune, later, 1, 2)
}
