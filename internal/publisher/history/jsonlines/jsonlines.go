// Package jsonlines reads the JSON Lines that other programs write, where one damaged line must not cost the rest.
package jsonlines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// Read returns a file's objects, and an error for each line that is left out. If the file has more than lastBytes, and
// that is not 0, only the whole lines among its last bytes are read.
func Read(path string, lastBytes int64) (objects []textfile.Object, faults []error) {
	file, err := open(path, lastBytes)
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

func open(path string, lastBytes int64) (textfile.File, error) {
	info, err := os.Stat(path)
	if err != nil || lastBytes == 0 || info.Size() <= lastBytes {
		return textfile.Open(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return textfile.File{}, err
	}
	defer file.Close()
	end := bufio.NewReader(io.NewSectionReader(file, info.Size()-lastBytes, lastBytes))
	_, _ = end.ReadBytes('\n') // the rest of a line whose start is left out
	return textfile.Read(path, end)
}
