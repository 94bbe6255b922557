package chunk

import (
	"path"
	"strings"
)

// language is what the lexer and the search for declarations need to know.
type language struct {
	// hashComments replaces // and /* */ with #.
	hashComments bool
	// tripleQuotes, backticks and longStrings are the strings that may span lines. Go's backticks know no escapes.
	tripleQuotes, backticks, rawBackticks, longStrings bool
	// rawPrefixes holds the names that make a raw string of the quote after them.
	rawPrefixes words
	// lifetimes says that an apostrophe may stand alone.
	lifetimes bool
	// patterns says that a regular expression may stand between slashes.
	patterns bool

	// definers come before a name that they define. So do variables, which count only outside functions.
	definers, variables words
	// bareFunctions says that no keyword marks a function, and bareVariables that none marks a variable.
	bareFunctions, bareVariables bool
}

type words map[string]bool

func wordsOf(list string) words {
	set := words{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

var (
	golang = language{rawBackticks: true, definers: wordsOf("func type"), variables: wordsOf("const var")}
	python = language{hashComments: true, tripleQuotes: true, definers: wordsOf("def class"), bareVariables: true}
	script = language{
		backticks: true, patterns: true, bareFunctions: true,
		definers: wordsOf("function class interface enum type namespace"), variables: wordsOf("const let var"),
	}
	rust = language{
		longStrings: true, lifetimes: true, rawPrefixes: wordsOf("r br cr"),
		definers: wordsOf("fn struct enum union trait type mod macro_rules"), variables: wordsOf("const static"),
	}
	java = language{
		tripleQuotes: true, bareFunctions: true,
		definers: wordsOf("class interface enum record struct"),
	}
	clang = language{
		bareFunctions: true, rawPrefixes: wordsOf("R LR uR UR u8R"),
		definers: wordsOf("class struct union enum namespace define"),
	}
	// kotlin also serves the other languages with braces that have a keyword for functions.
	kotlin = language{
		tripleQuotes: true,
		definers:     wordsOf("fun func function def class struct interface protocol trait object enum typealias"),
		variables:    wordsOf("val var let const"),
	}
	ruby = language{hashComments: true, definers: wordsOf("def class module"), bareVariables: true}

	languages = map[string]*language{
		".go": &golang,
		".py": &python, ".pyi": &python, ".ipynb": &python, // sync sends a notebook as a script
		".js": &script, ".jsx": &script, ".mjs": &script, ".cjs": &script,
		".ts": &script, ".tsx": &script, ".mts": &script, ".cts": &script,
		".rs":   &rust,
		".java": &java, ".cs": &java, ".dart": &java,
		".c": &clang, ".h": &clang, ".cc": &clang, ".cpp": &clang, ".cxx": &clang,
		".hh": &clang, ".hpp": &clang, ".hxx": &clang, ".cu": &clang,
		".kt": &kotlin, ".kts": &kotlin, ".swift": &kotlin, ".scala": &kotlin, ".php": &kotlin,
		".rb": &ruby,
	}
)

func languageOf(file string) (*language, bool) {
	l, known := languages[strings.ToLower(path.Ext(file))]
	return l, known
}

// KnowsLanguage reports whether a file's declarations can be found.
func KnowsLanguage(file string) bool {
	_, known := languageOf(file)
	return known
}
