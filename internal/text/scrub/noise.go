package scrub

import "strings"

// ansi matches a terminal's control sequences and titles, and colours as JSON text spells them.
var ansi = lazy(`^(?:\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,1000}(?:\x07|\x1b\\)|[ -/]*[0-~])?|\\u001[bB]\[[0-9;?]*[A-Za-z])`)

func withoutANSI(s string) string {
	var found []span
	for _, escape := range []string{"\x1b", `\u001`} {
		for at := strings.Index(s, escape); at >= 0; at = indexFrom(s, escape, at+1) {
			found = append(found, span{at, at + len(ansi().FindString(s[at:min(len(s), at+1100)]))})
		}
	}
	return remove(s, found)
}

const (
	// minBlobBytes is above the length of a SHA-512 in base64, which someone may search for.
	minBlobBytes     = 120
	minBlobLineBytes = 60
)

var base64Bytes = setOf(digitBytes + letterBytes + "+/=_-")

// findBlobs finds base64, on one line or wrapped.
func findBlobs(s string) (found []span) {
	for run := base64Bytes.nextRun(s, 0, minBlobLineBytes); run.end > 0; run = base64Bytes.nextRun(s, run.end, minBlobLineBytes) {
		afterLabel := strings.HasSuffix(s[:run.start], "base64,")
		if !afterLabel && !looksEncoded(s[run.start:run.end]) {
			continue
		}
		for width := run.end - run.start; width >= minBlobLineBytes; {
			start := afterLineBreak(s, run.end)
			end := base64Bytes.skip(s, start)
			line := s[start:end]
			isLast := len(line)%4 == 0 && (strings.HasSuffix(line, "=") || looksEncoded(line))
			width = len(line)
			if start == run.end || !isLast && (width < minBlobLineBytes || width%4 != 0 && !looksEncoded(line)) {
				break
			}
			run.end = end
		}
		if run.end-run.start >= minBlobBytes {
			found = append(found, run)
		}
	}
	return found
}

// afterLineBreak passes over one line break, real or escaped, and the next line's indent.
func afterLineBreak(s string, at int) int {
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, `\r\n`} {
		if strings.HasPrefix(s[at:], lineBreak) {
			return blanks.skip(s, at+len(lineBreak))
		}
	}
	return at
}

var blanks = setOf(" \t")

// looksEncoded tells base64, in which both cases are common, from a path, an identifier or a hash.
func looksEncoded(s string) bool {
	upper, lower := uppercase.count(s), lowercase.count(s)
	return 4*upper >= len(s) && lower > 0 && (10*lower >= len(s) || strings.Contains(s, "AAAA"))
}

var (
	bar     = lazy(`[|\[]?[█▉▊▋▌▍▎▏▓▒░━╸╺■]+[ █▉▊▋▌▍▎▏▓▒░━╸╺■□]*[|\]]?|\[[=#]+>?[ .-]*\]|\|#+\d? *\||#{10,}|(?:\.{10} ){2,}`)
	measure = lazy(`\d ?%|\d\w{0,3} ?/ ?\d`)
)

const maxFrameBytes = 400

// findProgress finds the frames of progress displays. Of the frames in a row that have the same label it leaves
// the last, which says how things ended, and takes only its bar.
func findProgress(s string) (found []span) {
	if !hasBar(s) && strings.Count(s, "\r") == strings.Count(s, "\r\n") {
		return nil
	}
	var latest map[string]span
	for start, end := 0, 0; start < len(s); start = end {
		end = len(s)
		if size := strings.IndexAny(s[start:], "\r\n"); size >= 0 {
			end = start + size + 1
		}
		if strings.HasPrefix(s[end-1:], "\r\n") {
			end++
		}
		line := s[start:end]
		if strings.TrimSpace(line) == "" {
			continue
		}
		drawn, isFrame := frame(line, s[end-1] == '\r' || start > 0 && s[start-1] == '\r')
		if !isFrame {
			latest = nil
			continue
		}
		if latest == nil {
			latest = map[string]span{}
		}
		label := labelOf(line)
		if earlier, seen := latest[label]; seen {
			found = append(found, earlier)
		}
		latest[label] = span{start, end}
		found = append(found, span{start + drawn.start, start + drawn.end})
	}
	return found
}

func hasBar(s string) bool {
	for _, sign := range []string{"\xe2\x96", "━", "[=", "[#", "|#", "##########", ".......... "} { // E2 96 starts each block character
		if strings.Contains(s, sign) {
			return true
		}
	}
	return false
}

// frame reports whether a line shows progress, and where its bar is. Without a bar it must be one that is redrawn.
func frame(line string, redrawn bool) (drawn span, ok bool) {
	if len(line) > maxFrameBytes {
		return span{}, false
	}
	if hasBar(line) && measure().MatchString(line) {
		if at := bar().FindStringIndex(line); at != nil {
			return span{at[0], at[1]}, true
		}
	}
	return span{}, redrawn && (strings.Contains(line, "%") && measure().MatchString(line) || strings.ContainsFunc(line, isSpinner))
}

func isSpinner(r rune) bool { return '⠀' <= r && r <= '⣿' }

// labelOf is what stays the same from frame to frame: the words before the first figure or bar.
func labelOf(line string) string {
	line = strings.TrimLeftFunc(line, func(r rune) bool { return r == ' ' || isSpinner(r) })
	if end := strings.IndexFunc(line, func(r rune) bool {
		return '0' <= r && r <= '9' || r == '[' || r == '|' || r == '#' || '─' <= r && r <= '◿'
	}); end >= 0 {
		line = line[:end]
	}
	return strings.TrimSpace(line)
}
