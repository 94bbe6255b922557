package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// inventoryFile is in a stream's folder, so that it goes into a backup, and goes away with the stream.
const inventoryFile = "taskbrief-blocks.json"

// inventory lists the block files that a stream of events should have. The server removes a block with its last event, so
// a gap alone says nothing, and the server's own summary may be minutes old after a crash.
type inventory struct {
	// Sizes has each block that is not empty, by its number.
	Sizes map[int]int64 `json:"sizes"`
	// Stopped says that the server had closed its files, so that none may have become shorter since.
	Stopped bool `json:"stopped"`
}

// readInventory returns one without Sizes if there is none.
func (m *mender) readInventory() (found inventory) {
	text, _ := os.ReadFile(m.path(inventoryFile))
	_ = json.Unmarshal(text, &found)
	return found
}

func holdsEvents(stream string) bool { return strings.HasPrefix(stream, "TASKS") }

// updateInventories writes each inventory whose blocks have come or gone, or all of them once the server has stopped.
func updateInventories(dir string, stopped bool) {
	streams, _ := os.ReadDir(streamsFolder(dir)) // a new data folder has none
	for _, stream := range streams {
		m := &mender{stream: stream.Name(), dir: dir}
		if !holdsEvents(m.stream) || !m.canCheck() || !stopped && m.hasCurrentInventory() {
			continue
		}
		text, _ := json.Marshal(inventory{Sizes: m.sizes(), Stopped: stopped}) // numbers always encode
		if replaceFile(m.path(inventoryFile), text) != nil {
			_ = os.Remove(m.path(inventoryFile)) // none is better than an old one
		}
	}
}

// hasCurrentInventory looks at the size of no block that is listed, as a stream may have thousands.
func (m *mender) hasCurrentInventory() bool {
	listed := m.readInventory().Sizes
	found := 0
	for _, number := range m.blocks() {
		if listed[number] > 0 {
			found++
		} else if m.size(number) > 0 {
			return false
		}
	}
	return listed != nil && found == len(listed)
}

// size is 0 for a block that is missing.
func (m *mender) size(number int) int64 {
	info, err := os.Stat(m.blockPath(number))
	if err != nil {
		return 0
	}
	return info.Size()
}

func (m *mender) sizes() map[int]int64 {
	sizes := map[int]int64{}
	for _, number := range m.blocks() {
		if size := m.size(number); size > 0 {
			sizes[number] = size
		}
	}
	return sizes
}

// checkInventory reports the blocks that are missing, emptied or cut short, and uses the inventory up.
func (m *mender) checkInventory() error {
	expected := m.readInventory()
	m.stopped = expected.Stopped
	m.crashed = expected.Sizes != nil && !expected.Stopped
	sizes, blocks := m.sizes(), m.blocks()
	newest := slices.Max(append(blocks, 0))
	lost := map[int]bool{}
	for number, size := range expected.Sizes {
		if sizes[number] == 0 || expected.Stopped && sizes[number] < size {
			lost[number] = true
		}
	}
	listed := slices.Max(append(slices.Collect(maps.Keys(expected.Sizes)), 0))
	for _, number := range blocks {
		if number < newest && sizes[number] == 0 {
			lost[number] = true
		}
		// Those that were begun after the inventory are numbered without a gap.
		if before := number - 1; m.crashed && before > listed && sizes[before] == 0 {
			lost[before] = true
		}
	}
	for number := range lost {
		if err := m.reportBlock(number); err != nil {
			return err
		}
		// The server's summary would still count its events. Without the file, or with another end, it reads the blocks again.
		if sizes[number] == 0 {
			_ = os.Remove(m.blockPath(number))
		} else if number < newest {
			m.staleSummary = true
		}
		m.lostEnd = m.lostEnd || number >= newest
	}
	if err := os.Remove(m.path(inventoryFile)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// missedBlock matches the server's warning of a block that is in its summary, and not on disk.
var missedBlock = regexp.MustCompile(`^Filestore \[(.+?)\] .*could not locate msg block (\d+)`)

// reportMissed covers what an inventory cannot: a block that was deleted under the running server.
func reportMissed(menders map[string]*mender, warning string) error {
	match := missedBlock.FindStringSubmatch(warning)
	if match == nil {
		return nil
	}
	number, _ := strconv.Atoi(match[2])
	if m := menders[match[1]]; m != nil && holdsEvents(m.stream) && !m.crashed {
		return m.reportBlock(number)
	}
	return nil
}

// reportBlock leaves a note in place of the bytes, which are gone.
func (m *mender) reportBlock(number int) error {
	const loss = "a block of the stream is missing, emptied or cut short, and its events are lost"
	if m.reported[number] {
		return nil
	}
	m.reported[number] = true
	path, err := m.keep(fmt.Sprintf("block-%d-lost", number), fmt.Appendf(nil, "%s: %s\n", loss, m.blockPath(number)))
	m.logger.Error(loss, "block", m.blockPath(number), "noted_in", path)
	return err
}
