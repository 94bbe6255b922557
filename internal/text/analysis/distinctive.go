package analysis

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// codePattern matches E0502, TS2345, ORA-00942, CVE-2024-3094 and 0x80070005.
	codePattern = regexp.MustCompile(`^([A-Za-z]{1,12}[-_]?\d{3,}[A-Za-z]?(-\d+)*|0x[0-9A-Fa-f]{6,})$`)
	// errnoPattern matches ENOENT, ECONNRESET and SIGSEGV, and not words in capitals such as ENGINE.
	errnoPattern = regexp.MustCompile(`^(E(NO|CONN|ADDR|HOST|NET[DUR])[A-Z]{2,}|E(ACCES|AGAIN|BADF|BUSY|EXIST|INTR|INVAL|ISDIR|MFILE|PERM|PIPE|RESOLVE|ROFS|TIMEDOUT|XDEV)|SIG(SEGV|ABRT|BUS|PIPE|ILL|FPE))$`)

	// Names that nearly every project or text has.
	genericCodes     = setOf("sha256 sha-256 sha512 sha-512 sha384 aes128 aes256 aes-128 aes-256 rs256 hs256 es256 iso8601 iso-8601 rfc3339 int128 enough enormous")
	genericFiles     = setOf("readme license licence changelog contributing notice main index mod lib app init setup config package package-lock tsconfig go cargo pom build requirements pyproject docker-compose compose makefile dockerfile utils util types test tests node next vue")
	genericFolders   = setOf("src lib app docs doc test tests")
	platformPrefixes = strings.Fields("java. javax. jdk. sun. org.junit. node:internal/ usr/lib/ usr/local/lib/ usr/local/go/")
	webDomains       = setOf("com org net io dev edu gov ai co de uk eu")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (d Distinction) when(holds bool) Distinction {
	if holds {
		return d
	}
	return Ordinary
}

// isPlatformName recognises the runtime's own packages, which are in every stack trace.
func isPlatformName(lower string) bool {
	return slices.ContainsFunc(platformPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) })
}

func isCode(name string) bool {
	return hasDigit(name) && codePattern.MatchString(name) && !genericCodes[strings.ToLower(name)]
}

// shortHashDigits is the length of git's shortest usual abbreviation.
const shortHashDigits = 7

func isCommitHash(name string) bool {
	return len(name) >= shortHashDigits && strings.Trim(name, "0123456789abcdef") == "" && hasLetter(name) && hasDigit(name)
}

// withoutVersionPrefix makes v2.4.10 the same as 2.4.10.
func withoutVersionPrefix(element string) string {
	if len(element) > len("v1.") && (element[0] == 'v' || element[0] == 'V') {
		if rest := strings.TrimLeft(element[1:], "0123456789"); len(rest) < len(element)-1 && strings.HasPrefix(rest, ".") {
			return element[1:]
		}
	}
	return element
}

func isErrno(name string) bool {
	return len(name) > 4 && name[1] < 'a' && errnoPattern.MatchString(name) && !genericCodes[strings.ToLower(name)]
}

// isDistinctiveIdentifier wants two real words or more, as in leaseTable or MAX_IDLE_CONNS and unlike parentId or isEnabled.
func isDistinctiveIdentifier(name string, parts []string) bool {
	words := 0
	for _, part := range parts {
		if lower := strings.ToLower(part); len(lower) > 1 && hasLetter(lower) && lower != "id" && !stopWords[lower].stops(English) {
			words++
		}
	}
	if last := parts[max(len(parts)-1, 0):]; len(last) == 1 && (last[0] == "Exception" || last[0] == "Error") {
		words-- // such a class is distinctive only by what comes before
	}
	return words >= 2 && len(name) >= 8
}

// fileBase returns a file name without its extension.
func fileBase(lower string) (base string, isFile bool) {
	dot := strings.LastIndexByte(lower, '.')
	if dot < 1 {
		return "", false
	}
	base, extension := lower[:dot], lower[dot+1:]
	isFile = len(extension) >= 1 && len(extension) <= 5 && unicode.IsLetter(rune(extension[0])) && isASCII(extension)
	return base, isFile && !webDomains[extension] && hasLetter(base)
}

func isDistinctiveFile(lower string) bool {
	base, isFile := fileBase(lower)
	return isFile && len(base) > 2 && !genericFiles[base]
}

// isDottedKey matches a setting such as server.tls.ciphers.
func isDottedKey(lower string, names []string) bool {
	return strings.Count(lower, ".") >= 2 && len(lower) >= 12 && hasLetter(names[0]) && hasLetter(names[len(names)-1]) &&
		!webDomains[strings.ToLower(names[len(names)-1])]
}

func isDistinctivePath(folder, name string) bool {
	base, _ := fileBase(name)
	return !genericFiles[base] || !genericFolders[folder]
}
