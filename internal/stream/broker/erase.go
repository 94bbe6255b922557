package broker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// deletePatience outlasts a stalled disk, unlike the client's own 5 s. A deletion that is given up on still happens, and its
// record would then keep its text until the next start.
const deletePatience = 10 * time.Minute

// eraser erases events for every worker of the server. The server's own way writes a whole block, of up to 8 MiB, for each
// event. So the eraser has it only delete them, and then overwrites their records in place, as the server would have.
//
// The server reads nothing of a deleted record but its length and its sequence, which stay. If the eraser is cut off between the
// two steps, the next start finishes the job.
type eraser struct {
	js     jetstream.JetStream
	config Config
}

func serveErasures(js jetstream.JetStream, config Config) error {
	e := eraser{js: js, config: config}
	conn := js.Conn()
	_, err := conn.Subscribe(journal.EraserSubject, func(request *nats.Msg) {
		reply := nats.NewMsg(request.Reply)
		ctx, cancel := context.WithTimeout(context.Background(), deletePatience)
		defer cancel()
		if err := e.answer(ctx, request.Data); err != nil {
			reply.Header.Set(micro.ErrorCodeHeader, "500")
			reply.Header.Set(micro.ErrorHeader, err.Error())
		}
		_ = request.RespondMsg(reply) // the worker asks again
	})
	return errors.Join(err, conn.Flush())
}

func (e eraser) answer(ctx context.Context, body []byte) error {
	var request journal.EraserRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	stream, err := e.js.Stream(ctx, request.Stream) // which also shows that the name is no path
	if err != nil {
		return err
	}
	// A sequence past the end is not deleted, and may be another event's by the time that the block is read.
	seqs := slices.DeleteFunc(request.Seqs, func(seq uint64) bool { return seq > stream.CachedInfo().State.LastSeq })
	files := &mender{stream: request.Stream, dir: e.config.Dir}
	// This comes first, because an erasure that is resumed asks only for the events that are left.
	if err := files.clearStaged(); err != nil {
		return err
	}
	blocks, err := files.locate(seqs)
	settings := stream.CachedInfo().Config
	if errors.Is(err, errCompressed) || settings.Compression != jetstream.NoCompression || !files.canCheck() {
		_, err := removeEach(ctx, stream.SecureDeleteMsg, seqs)
		return err
	}
	if err != nil {
		return err
	}
	removed, err := removeEach(ctx, stream.DeleteMsg, seqs)
	for _, number := range blocks {
		if failure := files.overwrite(number, removed); failure != nil {
			if e.config.writeFailed != nil {
				e.config.writeFailed(failure)
			}
			return failure
		}
	}
	return err
}

// removeEach stops at the first failure. It returns the sequences that the server is known to have no more.
func removeEach(ctx context.Context, remove func(context.Context, uint64) error, seqs []uint64) (removed []uint64, err error) {
	for i, seq := range seqs {
		if err := journal.Removal(seq, remove(ctx, seq)); err != nil {
			return seqs[:i], err
		}
	}
	return seqs, nil
}

var errCompressed = errors.New("a block is compressed")

// locate returns the numbers of the blocks that may hold some sequences.
func (m *mender) locate(seqs []uint64) (numbers []int, err error) {
	left := slices.Clone(seqs)
	for _, number := range m.blocks() {
		if len(left) == 0 {
			break
		}
		first, err := m.firstSeq(number)
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) { // it has no event, or has gone with its last
			continue
		}
		if err != nil {
			return nil, err
		}
		isInBlock := func(seq uint64) bool { return seq >= first }
		if slices.ContainsFunc(left, isInBlock) {
			numbers = append(numbers, number)
			left = slices.DeleteFunc(left, isInBlock)
		}
	}
	return numbers, nil
}

// firstSeq reads no further than a block's first event.
func (m *mender) firstSeq(number int) (uint64, error) {
	file, err := os.Open(m.blockPath(number))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for reader := bufio.NewReader(file); ; {
		header, err := reader.Peek(headerBytes)
		if err != nil {
			return 0, err
		}
		if isCompressed(header) {
			return 0, errCompressed
		}
		if seq := (record{data: header}).seq(); seq&tombstoneBit == 0 {
			return seq &^ erasedBit, nil
		}
		if _, err := reader.Discard(headerBytes + checksumBytes); err != nil {
			return 0, err
		}
	}
}

// overwrite erases those of some deleted events that a block holds. If the server compacts the block meanwhile, it drops them.
func (m *mender) overwrite(number int, seqs []uint64) error {
	file, err := os.OpenFile(m.blockPath(number), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) { // it went with its last event
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return err
	}
	b := newBlock(m.stream, number, data)
	offset := 0
	for r := range b.records {
		if r.whole && slices.Contains(seqs, r.seq()) {
			b.erase(r)
			if _, err := file.WriteAt(r.data, int64(offset)); err != nil {
				return fmt.Errorf("overwrite event %d: %w", r.seq()&^erasedBit, err)
			}
		}
		offset += len(r.data)
	}
	return file.Sync()
}
