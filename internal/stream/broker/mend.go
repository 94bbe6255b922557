package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// damagedFolder keeps the bytes that were cut out of damaged blocks, and a note for each lost block, for the
// operator to read and remove.
const damagedFolder = "damaged"

// Damaged counts the pieces that have been cut out of the streams under a data folder, and not yet dealt with.
func Damaged(dir string) int {
	pieces, _ := os.ReadDir(filepath.Join(dir, damagedFolder)) // there is mostly no such folder
	return len(pieces)
}

// KeptBytes returns the folder of damaged pieces if any of them holds bytes of events, and otherwise "".
func KeptBytes(dir string) string {
	folder := filepath.Join(dir, damagedFolder)
	if pieces, _ := fs.Glob(os.DirFS(folder), "*-bytes"); len(pieces) == 0 {
		return ""
	}
	return folder
}

func streamsFolder(dir string) string { return filepath.Join(dir, "jetstream", "$G", "streams") }

// mendStreams does what the server does not do for its files, before it opens them.
//
// At a damaged record the server drops the rest of the block, up to 8 MiB of sound events, and hands out their sequences
// again; one whose text alone is damaged, it skips. It says neither. And it keeps the text of an event that was purged, or
// whose erasure a kill cut short, where no request can reach it.
func mendStreams(dir string, logger *slog.Logger) (map[string]*mender, error) {
	menders := map[string]*mender{}
	streams, _ := os.ReadDir(streamsFolder(dir)) // the server reports a folder that cannot be read
	for _, stream := range streams {
		m := &mender{
			stream: stream.Name(), dir: dir, logger: logger.With("stream", stream.Name()),
			removed: map[identity]bool{}, reported: map[int]bool{},
		}
		if err := m.mend(); err != nil {
			return nil, fmt.Errorf("check the files of stream %s: %w", m.stream, err)
		}
		m.removed = nil // the mender stays for as long as the server
		menders[m.stream] = m
	}
	if pieces := Damaged(dir); pieces > 0 {
		logger.Error("events were lost to damage: publish them again or restore a backup, and then remove this folder",
			"folder", filepath.Join(dir, damagedFolder), "pieces", pieces)
	}
	return menders, nil
}

// mender mends one stream.
type mender struct {
	stream, dir string
	logger      *slog.Logger
	// removed has the events of the tombstones that were read. Those come after their events, so blocks are read newest first.
	removed map[identity]bool
	// lostEnd says that the stream's last record is damaged or gone.
	lostEnd bool
	// staleSummary says that the server's summary of the blocks counts events that are gone.
	staleSummary bool
	// stopped says that the server is known to have closed its files, and crashed that it is known not to have.
	stopped, crashed bool
	// reported has the blocks that were reported as lost.
	reported map[int]bool
}

func (m *mender) path(names ...string) string {
	return filepath.Join(streamsFolder(m.dir), m.stream, filepath.Join(names...))
}

func (m *mender) blockPath(number int) string { return m.path("msgs", strconv.Itoa(number)+".blk") }

// blocks lists the numbers of the stream's block files, the newest first.
func (m *mender) blocks() (numbers []int) {
	files, _ := os.ReadDir(m.path("msgs"))
	for _, file := range files {
		if name, isBlock := strings.CutSuffix(file.Name(), ".blk"); isBlock {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers
}

// canCheck is false for an encrypted stream, and for a copy or a deleted stream under another name. The checksums depend on
// the name, so all their records would look damaged.
func (m *mender) canCheck() bool {
	var settings struct{ Name string }
	text, _ := os.ReadFile(m.path("meta.inf")) // the server reports a file that cannot be read
	return json.Unmarshal(text, &settings) == nil && settings.Name == m.stream
}

func (m *mender) mend() error {
	if !m.canCheck() {
		return nil
	}
	files, _ := os.ReadDir(m.path("msgs"))
	for _, file := range files {
		// A half-written copy of a block would keep the text of events that are erased later.
		if strings.HasSuffix(file.Name(), ".blk.tmp") || strings.HasSuffix(file.Name(), ".new") {
			if err := os.Remove(m.path("msgs", file.Name())); err != nil {
				return err
			}
		}
	}
	if holdsEvents(m.stream) {
		if err := m.checkInventory(); err != nil {
			return err
		}
	}
	for i, number := range m.blocks() {
		if err := m.mendBlock(number, i == 0); err != nil {
			return err
		}
	}
	if m.staleSummary {
		return m.dropSummary()
	}
	return nil
}

// dropSummary removes the server's summary of the blocks, which would pass for current. Once the stream's end has changed
// it does not, and it then keeps the server from using the lost sequences again.
func (m *mender) dropSummary() error {
	if m.lostEnd {
		return nil
	}
	return os.RemoveAll(m.path("msgs", "index.db"))
}

func (m *mender) mendBlock(number int, isNewest bool) error {
	path := m.blockPath(number)
	data, err := os.ReadFile(path)
	b := newBlock(m.stream, number, data)
	if err != nil || len(data) == 0 || isCompressed(data) {
		return err
	}
	records := slices.Collect(b.records)
	m.lostEnd = m.lostEnd || isNewest && !records[len(records)-1].whole
	erased := m.eraseRemoved(b, records)

	cut, after := false, uint64(0)
	for i, r := range records {
		switch {
		case r.whole && r.seq()&tombstoneBit == 0:
			after = r.seq() &^ erasedBit
		case !r.whole && isNewest && i == len(records)-1 && r.isCutShort():
			m.logger.Warn("the stream ends in an incomplete event, as after a crash; the server drops it", "after_seq", after)
		case !r.whole:
			if err := m.setAside(r, number, after); err != nil {
				return err
			}
			records[i].data, cut = nil, true
		}
	}
	if !cut && !erased {
		return nil
	}
	// The summary of a server that has stopped already counts the removed events out.
	if cut || !m.stopped {
		if err := m.dropSummary(); err != nil {
			return err
		}
	}
	mended := make([]byte, 0, len(data))
	for _, r := range records {
		mended = append(mended, r.data...)
	}
	return replaceFile(path, mended)
}

// eraseRemoved overwrites those of a block's records that a tombstone names, and reports whether there were any.
func (m *mender) eraseRemoved(b *block, records []record) (erased bool) {
	for i, r := range slices.Backward(records) {
		switch {
		case !r.whole:
			records[i].whole = m.finishOverwrite(b, r)
			erased = erased || records[i].whole
		case r.seq()&tombstoneBit != 0:
			m.removed[r.identity()] = true
		case m.removed[r.identity()]:
			b.erase(r)
			erased = true
		}
	}
	return erased
}

// finishOverwrite reports whether a damaged stretch is only what a power cut left of records that were being overwritten.
func (m *mender) finishOverwrite(b *block, stretch record) bool {
	parts := stretch.split()
	mayBeKept := func(r record) bool {
		isMarked := r.seq()&erasedBit != 0 && r.identity().time == 0
		return !isMarked && (r.seq()&tombstoneBit != 0 || !m.removed[r.identity()])
	}
	if parts == nil || slices.ContainsFunc(parts, mayBeKept) {
		return false
	}
	for _, part := range parts {
		b.erase(part)
	}
	return true
}

func (m *mender) setAside(r record, number int, after uint64) error {
	path, err := m.keep(fmt.Sprintf("block-%d-after-%d-%d-bytes", number, after, len(r.data)), r.data)
	if err != nil {
		return err
	}
	m.logger.Error("a damaged part of the stream was cut out, and its events are lost",
		"after_seq", after, "first_subject", r.subject(), "bytes", len(r.data), "kept_in", path)
	return nil
}

// keep adds a piece to the folder of damaged ones.
func (m *mender) keep(name string, data []byte) (path string, err error) {
	path = filepath.Join(m.dir, damagedFolder, m.stream+"-"+name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, replaceFile(path, data)
}

// replaceFile leaves either the old content or the new, through a power cut.
func replaceFile(path string, data []byte) error {
	temporary := path + ".tmp"
	err := writeSynced(temporary, data)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
