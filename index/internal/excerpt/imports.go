package excerpt

import "strings"

// isImport recognises the line that starts an import, in the common languages.
func isImport(line string) bool {
	word, rest, _ := strings.Cut(line, " ")
	switch word {
	case "import", "#include", "include":
		return !strings.HasSuffix(line, ".") && (word != "include" || strings.HasPrefix(rest, "<"))
	case "from":
		return strings.Contains(rest, " import ")
	case "use", "using":
		return strings.HasSuffix(line, ";") || strings.HasSuffix(line, "::{")
	case "const", "var":
		return strings.Contains(rest, "= require(")
	}
	return false
}

// PreambleEnd returns where the imports at the start of some code end, with the comments among them, or 0.
func PreambleEnd(code string) (end int) {
	at, inBlock := 0, false
	for whole := range strings.Lines(code) {
		at += len(whole)
		switch line := strings.TrimSpace(whole); {
		case inBlock:
			inBlock, end = !strings.HasPrefix(line, ")") && !strings.HasPrefix(line, "}"), at
		case isImport(line):
			inBlock, end = strings.HasSuffix(line, "(") || strings.HasSuffix(line, "{"), at
		case line != "" && !strings.HasPrefix(line, "package ") && !strings.ContainsAny(line[:1], "/*#"):
			return end
		}
	}
	return end
}

// Lines returns a chunk of a file without its imports and the empty lines around it, and how many lines that skips.
func Lines(chunk string) (text string, skipped int) {
	chunk = strings.TrimRight(chunk, "\r\n")
	start := PreambleEnd(chunk)
	if strings.TrimSpace(chunk[start:]) == "" {
		start = 0
	}
	blank := len(chunk) - len(strings.TrimLeft(chunk[start:], " \t\r\n"))
	start = strings.LastIndexByte(chunk[:blank], '\n') + 1
	return chunk[start:], strings.Count(chunk[:start], "\n")
}

// FirstLines returns up to count lines from the start of a text, and at least one.
func FirstLines(text string, count int) string {
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		count--
		if count <= 0 {
			break
		}
	}
	return text[:end]
}
