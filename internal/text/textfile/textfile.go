// Package textfile reads text and JSON files as people and their programs save them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const (
	maxBytes      = 512 << 20
	byteOrderMark = "\uFEFF"
)

var (
	// ErrInvalid marks a fault in what a file holds, as against a failure to read it.
	ErrInvalid = errors.New("invalid file")

	errTooLarge = invalidf("has more than %d MiB: split it", maxBytes>>20)
)

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// File is a file's text, in UTF-8 and with line feeds.
type File struct {
	Name string
	Text []byte
	// Note tells the user of a guess that reading had to make. It is usually empty.
	Note string
}

// Open reads the file at a path.
func Open(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxBytes {
		return File{}, fmt.Errorf("%s %w", path, errTooLarge)
	}
	return Read(path, file)
}

// Read reads UTF-8 or UTF-16, with or without a byte-order mark, and refuses what is not text.
func Read(name string, r io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(data) > maxBytes {
		return File{}, fmt.Errorf("%s %w", name, errTooLarge)
	}
	file := File{Name: name}
	from, note := detect(data)
	if from != nil {
		if data, err = from.NewDecoder().Bytes(data); err != nil {
			return File{}, invalidf("%s: %w", name, err)
		}
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return File{}, invalidf("%s is not text, as it holds zero bytes: save it as UTF-8", name)
	}
	if note != "" {
		file.Note = name + " " + note
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	lineEnd := []byte("\r\n")
	if bytes.IndexByte(data, '\n') < 0 {
		lineEnd = []byte("\r")
	}
	if file.Text = data; bytes.Contains(data, lineEnd) {
		file.Text = bytes.ReplaceAll(data, lineEnd, []byte("\n"))
	}
	return file, nil
}

// detect returns the encoding to decode from, or nil for valid UTF-8.
func detect(data []byte) (from encoding.Encoding, note string) {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), len(data) >= 2 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), ""
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), len(data) >= 2 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), ""
	case utf8.Valid(data):
		return nil, ""
	case bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError }):
		return unicode.UTF8, "has bytes that are not UTF-8, which were replaced: save it as UTF-8 to keep them"
	}
	return charmap.Windows1252, "is not UTF-8, and was read as Windows-1252: save it as UTF-8 if that is wrong"
}

// Errorf reports a fault at a line of the file. The error is [ErrInvalid].
func (f File) Errorf(line int, format string, args ...any) error {
	return invalidf("%s, line %d: %w", f.Name, line, fmt.Errorf(format, args...))
}
