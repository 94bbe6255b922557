// Package textfile reads text and JSON files as people and their programs save them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"golang.org/x/text/encoding/unicode"
)

const (
	maxBytes      = 512 << 20
	byteOrderMark = "\uFEFF"
)

var (
	// ErrInvalid marks a fault in what a file holds, as against a failure to read it.
	ErrInvalid = errors.New("invalid file")
	// ErrNotUTF8 is one such fault.
	ErrNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8")

	errTooLarge = invalidf("has more than %d MiB: split it", maxBytes>>20)
)

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func (e invalidError) Unwrap() error { return e.error }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// File is a file's text, in UTF-8 and with line feeds.
type File struct {
	Name string
	Text []byte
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

// Read reads UTF-8, or UTF-16 with a byte-order mark. With [ErrNotUTF8] it also returns the text, with U+FFFD for each
// stray byte, for callers to whom most of a file is better than none.
func Read(name string, r io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return File{}, err
	case len(data) > maxBytes:
		return File{}, fmt.Errorf("%s %w", name, errTooLarge)
	case bytes.IndexByte(data, 0) >= 0:
		return File{}, invalidf("%s is not text, as it holds zero bytes: save it as UTF-8", name)
	}
	lineEnd := []byte("\r\n")
	if bytes.IndexByte(data, '\n') < 0 {
		lineEnd = []byte("\r")
	}
	file := File{Name: name, Text: bytes.ReplaceAll(data, lineEnd, []byte("\n"))}
	if utf8.Valid(file.Text) {
		return file, nil
	}
	line := 1 + slices.IndexFunc(bytes.Split(file.Text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
	file.Text = bytes.ToValidUTF8(file.Text, []byte("\uFFFD"))
	return file, file.Errorf(line, "%w", ErrNotUTF8)
}

// Errorf reports a fault at a line of the file. The error is [ErrInvalid].
func (f File) Errorf(line int, format string, args ...any) error {
	return invalidf("%s, line %d: %w", f.Name, line, fmt.Errorf(format, args...))
}
