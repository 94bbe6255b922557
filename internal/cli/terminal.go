package cli

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func usesColor(w io.Writer) bool {
	return IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Printable replaces the characters with which a text could steer a terminal or reorder what it shows.
// Line feeds and tabs stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if Steers(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Steers reports whether [Printable] replaces a character.
func Steers(r rune) bool {
	isBidiOverride := '\u202A' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069'
	return unicode.IsControl(r) && r != '\n' && r != '\t' || isBidiOverride
}

// Line is [Printable] on one line.
func Line(text string) string { return Printable(strings.Join(strings.Fields(text), " ")) }
