package analysis

import (
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// word is the analysis of one span of a spaced script. It never changes.
type word struct {
	// short repeats a text that fits, and first holds a lone feature: most words so take one trip to memory, not three.
	short       [16]byte
	text, lower string
	features    []feature
	// stopIn holds the languages in which it is a stop word, and hints those that it speaks for.
	stopIn, hints languages
	first         [1]feature
}

func (w *word) is(text string) bool {
	if len(text) > len(w.short) {
		return w.text == text
	}
	return len(w.text) == len(text) && string(w.short[:len(text)]) == text
}

// feature is one term of a word.
type feature struct {
	text           string
	term           Term
	weight, rarity float32
	distinction    Distinction
	joined         bool
	// padded is cut into n-grams of gramSize letters, unless that is 0. Latin words give none in English text.
	latin    bool
	gramSize int
	padded   string
}

// maxTermBytes cuts terms, so that the cost of a word has a bound.
const maxTermBytes = 96

// split shares out the weight of a joined form between the whole and each of its parts.
type split struct{ whole, part float32 }

var (
	identifierSplit = split{whole: 0.6, part: 0.6}
	// The parts of a code or a version say little, while those of a hyphenated phrase say nearly all.
	codeSplit   = split{whole: 1, part: 0.25}
	phraseSplit = split{whole: 0.3, part: 0.85}
)

// splitFor takes pieces for a code if there is a number among them, and at most one word.
func splitFor(pieces []string, otherwise split) split {
	words := 0
	for _, piece := range pieces {
		if hasLetter(piece) {
			words++
		}
	}
	if words < len(pieces) && words <= 1 {
		return codeSplit
	}
	return otherwise
}

// OnNewWord lets a test make the analysis of a word panic. No word is known that does.
var OnNewWord atomic.Pointer[func(word string)]

// newWord takes a span apart: a path has elements, an element has names, and a name has parts.
// Thus pool/leaseTable.rs gives lease, table, leasetable, leasetable.rs and pool/leasetable.rs, among others.
func newWord(text string) *word {
	if hook := OnNewWord.Load(); hook != nil {
		(*hook)(text)
	}
	clean := spellOutSigns(normalize(text))
	w := &word{text: text, lower: strings.ToLower(clean)}
	copy(w.short[:], text)
	w.features, w.stopIn = w.first[:0], stopWords[w.lower]
	elements := appendFields(make([]string, 0, usualParts), clean, `/\:`)
	if len(clean) > len(w.short) {
		w.features = make([]feature, 0, len(clean)/4) // a long word is mostly joined from short ones
	}
	for _, element := range elements {
		w.addElement(element, len(elements) == 1)
	}
	if strings.ContainsAny(clean, `/\`) {
		w.addPath(elements)
	}
	if isPlatformName(w.lower) {
		for i := range w.features {
			w.features[i].distinction = Ordinary
		}
	}
	w.hints = hintsOf(w)
	return w
}

// signs spells the names of languages such as C++ and C# as their file extensions and packages do.
var signs = strings.NewReplacer("++", "pp", "#", "sharp")

func spellOutSigns(text string) string {
	if strings.ContainsAny(text, "+#") {
		return signs.Replace(text)
	}
	return text
}

func (w *word) addElement(element string, alone bool) {
	element = withoutVersionPrefix(element)
	names := appendFields(make([]string, 0, usualParts), element, ".-")
	if len(names) == 1 {
		w.addName(names[0], 1, alone)
		return
	}
	shares := splitFor(names, phraseSplit)
	if strings.Contains(element, ".") {
		shares = splitFor(names, identifierSplit)
	}
	for _, name := range names {
		w.addName(name, shares.part, false)
	}
	switch lower := strings.ToLower(element); {
	case len(names) == 0:
	case strings.Contains(element, "."):
		if len(element) > len("e.g") || hasDigit(element) {
			w.addWhole(lower, shares.whole, Name.when(isDistinctiveFile(lower) || isDottedKey(lower, names)))
		}
	default:
		w.addWhole(stem(fold(strings.ReplaceAll(lower, "-", ""))), shares.whole, Code.when(isCode(element)))
	}
}

// addName adds a word or an identifier. One that is alone is kept even as a stop word, for the language to decide.
func (w *word) addName(name string, weight float32, alone bool) {
	if isCommitHash(name) {
		w.addHash(name, weight)
		return
	}
	parts := appendParts(make([]string, 0, usualParts), name)
	if len(parts) == 1 {
		if lower := strings.ToLower(parts[0]); alone || !stopWords[lower].stops(English) {
			w.addPlain(lower, weight, Code.when(isErrno(name)))
		}
		return
	}
	shares := splitFor(parts, identifierSplit)
	for _, part := range parts {
		if lower := strings.ToLower(part); len(lower) > 1 && !stopWords[lower].stops(English) {
			w.addPlain(lower, weight*shares.part, Ordinary)
		}
	}
	whole := stem(fold(strings.ToLower(strings.Join(parts, ""))))
	w.addWhole(whole, weight*shares.whole, max(Code.when(isCode(name)), Name.when(isDistinctiveIdentifier(name, parts))))
}

// addHash adds the digits that every abbreviation of a hash starts with, and the whole of a longer one.
func (w *word) addHash(digits string, weight float32) {
	w.addWhole(digits[:shortHashDigits], weight, Code)
	if len(digits) > shortHashDigits {
		w.addWhole(digits, weight*codeSplit.part, Ordinary)
	}
}

func (w *word) addPlain(lower string, weight float32, distinction Distinction) {
	// The words inside paths and identifiers repeat far more than the wholes, and stemming is the slow part.
	if len(lower) < len(w.text) && isASCII(lower) {
		for _, f := range cachedWord(lower).features {
			f.weight, f.distinction = weight, distinction
			w.features = append(w.features, f)
		}
		return
	}
	folded := fold(cut(lower))
	first, size := utf8.DecodeRuneInString(folded)
	if size == 0 || len(lower) == 1 && !unicode.IsDigit(first) {
		return
	}
	text := stem(folded)
	f := feature{text: text, term: hash(wordSeed, text), weight: weight, rarity: plainRarity(text, folded), distinction: distinction}
	if unicode.IsLetter(first) {
		f.latin, f.gramSize, f.padded = unicode.Is(unicode.Latin, first), gramSize(first), "^"+folded
	}
	w.features = append(w.features, f)
}

func (w *word) addWhole(text string, weight float32, distinction Distinction) {
	text = cut(text)
	rarity, common := commonWords()[text]
	if !common {
		rarity = wholeRarity(text)
	}
	w.features = append(w.features, feature{
		text: text, term: hash(wordSeed, text), weight: weight, rarity: rarity, distinction: distinction.when(!common), joined: true,
	})
}

// addPath adds a path's last two elements, which is what its absolute and relative spellings share.
func (w *word) addPath(elements []string) {
	for len(elements) > 0 && !hasLetter(elements[len(elements)-1]) {
		elements = elements[:len(elements)-1] // line and column
	}
	if len(elements) < 2 {
		return
	}
	folder, name := strings.ToLower(elements[len(elements)-2]), strings.ToLower(elements[len(elements)-1])
	if _, isFile := fileBase(name); isFile || len(elements) > 2 {
		// A short path without a file is a route or a package. A long one is mostly some machine's working folder.
		telling := isFile || len(elements) <= 6
		w.addWhole(folder+"/"+name, identifierSplit.whole, Name.when(telling && isDistinctivePath(folder, name)))
	}
}

// usualParts is the room for a word's parts that is taken on the stack.
const usualParts = 12

// appendFields adds the stretches of a text between some ASCII characters.
func appendFields(fields []string, text, separators string) []string {
	for text != "" {
		end := strings.IndexAny(text, separators)
		if end < 0 {
			return append(fields, text)
		}
		if end > 0 {
			fields = append(fields, text[:end])
		}
		text = text[end+1:]
	}
	return fields
}

// appendParts cuts an identifier at underscores, between letters and digits, and at changes of case: parseHTTPReply2 gives
// parse, HTTP, Reply and 2.
func appendParts(parts []string, name string) []string {
	for _, piece := range appendFields(make([]string, 0, usualParts), name, "_") {
		start, previous := 0, rune(0)
		for i, r := range piece {
			if i > 0 && startsPart(previous, r, piece[i+utf8.RuneLen(r):]) {
				parts, start = append(parts, piece[start:i]), i
			}
			previous = r
		}
		parts = append(parts, piece[start:])
	}
	return parts
}

func startsPart(previous, r rune, rest string) bool {
	if unicode.IsDigit(previous) != unicode.IsDigit(r) {
		return true
	}
	if !unicode.IsUpper(r) {
		return false
	}
	next, _ := utf8.DecodeRuneInString(rest)
	// A lone s is the plural of an abbreviation, as in URLs.
	return unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s"
}

// normalize composes accents, and gives wide letters and ligatures their plain form.
func normalize(text string) string {
	if isASCII(text) {
		return text
	}
	return norm.NFKC.String(strings.Map(func(r rune) rune {
		if isInvisible(r) {
			return -1
		}
		return r
	}, text))
}

func cut(text string) string {
	if len(text) <= maxTermBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTermBytes], "")
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func hasDigit(text string) bool  { return strings.ContainsFunc(text, unicode.IsDigit) }
func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
