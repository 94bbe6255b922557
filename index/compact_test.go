package index

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestCompactRemovesForgottenBytesAndKeepsTheRest(t *testing.T) {
	const private = "qzjxkvwpfy" // it does not compress, so it stands in Bleve's files as it is
	for name, segments := range map[string]int{"a lone segment": 1, "several segments": 4} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			onDisk := func() (found bool) {
				files, err := filepath.Glob(filepath.Join(dir, "*", "*"))
				must(t, err)
				for _, file := range files {
					data, _ := os.ReadFile(file) // Bleve may have just merged it
					found = found || bytes.Contains(data, []byte(private))
				}
				return found
			}
			store := openStore(t, Config{Dir: dir})
			s := acquire(t, store, "s")
			s.apply(note("patient", "allergy of "+private), note("kept", "webhook signatures"))
			for i := range segments {
				s.apply(note(fmt.Sprint(i), "nightly backups"))
				s.flush()
			}
			for range 2 { // the second time, the index holds what the first added
				s.apply(note("patient", "allergy of "+private))
				s.flush()
				equal(t, onDisk(), true)
				s.apply(event.Forget{ID: "patient"})
				must(t, s.Compact(t.Context()))
				equal(t, onDisk(), false)
				s.finds("webhook allergy", "kept")
			}

			reached := s.Position()
			must(t, store.Close())
			s = acquire(t, openStore(t, Config{Dir: dir}), "s")
			equal(t, s.Position(), reached)
			s.finds("webhook allergy", "kept")
		})
	}
}
