// Package jsonlines reads the JSON Lines that other programs write, where one damaged line must not cost the rest.
package jsonlines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// Read returns a file's objects, and an error for each line that is left out. If the file has more than lastBytes, and
// that is not 0, only the whole lines among its last bytes are read. A compressed file is read whole.
func Read(path string, lastBytes int64) (objects []textfile.Object, faults []error) {
	file, err := readEnd(path, lastBytes)
	hasStrayBytes := errors.Is(err, textfile.ErrNotUTF8)
	if err != nil && !hasStrayBytes {
		return nil, []error{err}
	}
	number := 0
	for line := range bytes.Lines(file.Text) {
		number++
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))) // files that were joined have a mark each
		switch {
		case hasStrayBytes && bytes.Contains(line, []byte("\uFFFD")):
			faults = append(faults, file.Errorf(number, "%w", textfile.ErrNotUTF8))
		case len(line) == 0:
		case line[0] == '{' && gjson.ValidBytes(line):
			objects = append(objects, textfile.Object{Line: number, Data: line})
		default:
			faults = append(faults, file.Errorf(number, "this is not one whole JSON object, as each line must be"))
		}
	}
	return objects, faults
}

func readEnd(path string, lastBytes int64) (textfile.File, error) {
	opened, err := Open(path)
	if err != nil {
		return textfile.File{}, err
	}
	defer opened.Close()
	if file, isPlain := opened.(*os.File); isPlain && lastBytes > 0 {
		if info, err := file.Stat(); err == nil && info.Size() > lastBytes {
			end := bufio.NewReader(io.NewSectionReader(file, info.Size()-lastBytes, lastBytes))
			_, _ = end.ReadBytes('\n') // the rest of a line whose start is left out
			return textfile.Read(path, end)
		}
	}
	return textfile.Read(path, opened)
}

// compressedSuffix ends the names of the old transcripts that Codex has packed.
const compressedSuffix = ".zst"

// HasName reports whether a file is named as JSON Lines are.
func HasName(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(path), compressedSuffix), ".jsonl")
}

// Open opens a file, and unpacks it if its name says so.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(strings.ToLower(path), compressedSuffix) {
		return file, nil
	}
	decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1)) // so it has no goroutines to close
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return packedFile{decoder, file}, nil
}

type packedFile struct {
	decoder *zstd.Decoder
	file    *os.File
}

func (p packedFile) Close() error { return p.file.Close() }

func (p packedFile) Read(data []byte) (int, error) {
	n, err := p.decoder.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("unpack %s: %w", p.file.Name(), err)
	}
	return n, err
}
