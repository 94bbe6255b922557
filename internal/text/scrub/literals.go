package scrub

import (
	"slices"
	"strings"
)

// judgedBytes is how much of a value the slower tests look at.
const judgedBytes = 96

func head(text string) string { return text[:min(len(text), judgedBytes)] }

var (
	// placeholder matches a variable, a template, a mask or a hint, where the secret itself is not.
	placeholder = lazy(`^(?:\$[{(]|\$+[\d@*]?$|\{[{%]|<%|[{<\[(][^}>\])]*[}>\])]|%[\w(]+\)?[%s]?$|%[-+#.\d]*[a-z]\b|#\{|@\w+@$|[*xX.•…_#-]+$|` +
		`(?i:your|insert|enter|replace)[_ -][a-zA-Z_ -]+$|(?i:redacted|hidden|masked|\*\*\*)|!!?[a-zA-Z]+$|ENC[\[(])|\$\{|\{\{|\.\.\.$|…$`)
	variable = lazy(`^[$@*&](?:env:)?([a-zA-Z_][\w.]*)(?:$|->|[\[/])`)
	number   = lazy(`^-?(?:0[xX][\da-fA-F]+|\d+)$`)
	// numbered matches the terms that put digits in the middle of identifiers.
	numbered = lazy(`(?i)base(?:32|64)|b64|sha\d{1,3}|md5|utf(?:8|16)|o?auth[012]|x509|pkcs\d+|ed25519|k8s|ec2|s3|e2e|[ieh]s256|int(?:32|64)|v\d`)
	// notPasswords are the types, states and words of a sentence that follow the name of a password.
	notPasswords = strings.Fields(`true false null none nil undefined yes empty blank unset required optional string str bytes text bool boolean
		any object number integer varchar secretstr value default env file stdin prompt input hash hashed flag flags option options argument arguments instead
		and for from the that this with when not must should cannot can will are was has have is be to of or in if a an no invalid please
		enabled disabled missing wrong incorrect changed unchanged expired generated same`)
)

func isPlaceholder(text string) bool {
	if strings.Contains(text, Mask) || placeholder().MatchString(head(text)) {
		return true
	}
	name := variable().FindStringSubmatch(head(text))
	return name != nil && (isWords(name[1]) || len(name[1]) < 4)
}

// isWords reports whether a text is made as identifiers are.
func isWords(text string) bool {
	text = head(text)
	if !hasFewFlips(text) && (len(text) > 12 || digits.count(text) > 0) {
		return false
	}
	return words().MatchString(text) || digits.count(text) > 0 && words().MatchString(numbered().ReplaceAllString(text, "_"))
}

// looksRandom reports whether a text could be a token, and is no identifier, number or sentence.
func looksRandom(text string) bool {
	text = head(text)
	if len(text) < 8 || strings.ContainsAny(text, " \t") || strings.Contains(text, "://") || letters.count(text) == 0 ||
		len(text) < 20 && number().MatchString(text) {
		return false
	}
	if digits.count(text) == 0 && hasFewFlips(text) {
		return false
	}
	return slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return r > '~' || !nameBytes[r] }), func(part string) bool {
		return len(part) > 2 && letters.count(part) > 0 && !isWords(part)
	})
}

// isExpression reports whether a text without quotes is a call, an element or a field in a program.
func isExpression(text string) bool {
	text = strings.TrimLeft(head(text), "&*!([{")
	if text == "" || strings.IndexByte("=:<>", text[0]) >= 0 {
		return true
	}
	name := text[:wordBytes.skip(text, 0)]
	rest := text[len(name):]
	goesOn := strings.IndexAny(rest, "([{<") == 0 || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, "->") || strings.HasPrefix(rest, "?.") ||
		len(rest) > 1 && rest[0] == '.' && (letters[rest[1]] || rest[1] == '_' || rest[1] == '(')
	isCall := digits.count(text) == 0 || strings.IndexByte("({)]}", text[len(text)-1]) >= 0
	return goesOn && name != "" && !digits[name[0]] && (len(name) < 4 || isCall || isWords(name))
}

var filePath = lazy(`^(?:(?:~|\.{1,2})?(?:/[a-z.][\w.-]*)+/?|[A-Z]:\\.*|[\w./-]+\.(?:txt|json|ya?ml|pem|key|env|creds|conf))$`)

func isPath(text string) bool {
	return strings.ContainsAny(text, `/\.`) && hasFewFlips(head(text)) && filePath().MatchString(head(text))
}

// namesPassword reports whether a text is the name of a field or a setting, or a label.
func namesPassword(text string) bool {
	lower := strings.ToLower(head(text))
	return (strings.Contains(lower, "pass") || strings.Contains(text, "PWD")) && digits.count(lower) == 0 && !strings.ContainsAny(lower, "!@#$%^&")
}

// secretsName matches an identifier such as oldAuth2Token. In code, a secret is given such a name's value.
var secretsName = lazy(`^\w*(?:Token|TOKEN|Auth|Cred|Secret|SECRET|Key|KEY|Password|PASSWORD)(?:\w*[A-Za-z_])?\d?$`)

func namesSecret(text string) bool { return secretsName().MatchString(head(text)) }

// isLiteral reports whether a command's argument is a secret itself, and not a manual's word for one.
func isLiteral(text string) bool {
	lower := strings.ToLower(head(text))
	isHint := lowercase.count(text) == 0 && digits.count(text) == 0 && isWords(text)
	return len(text) >= 3 && !isHint && !slices.Contains(notPasswords, lower) && lower != "password" && lower != "pass"
}

// isPassword tells a password from the code or prose that may follow its name.
func isPassword(text string, quoted bool, place place) bool {
	text = head(text)
	if len(text) < 4 || !quoted && strings.HasPrefix(text, "0x") || strings.Contains(text, "://") ||
		alphanumeric.count(text) == 0 && !quoted || slices.Contains(notPasswords, strings.ToLower(text)) {
		return false
	}
	switch {
	case strings.Contains(text, " "):
		parts := strings.Fields(text)
		isMessage := !lowercase[text[0]] || namesPassword(text) || slices.ContainsFunc(parts, func(word string) bool { return slices.Contains(notPasswords, word) })
		return place == inShell || !isMessage || slices.ContainsFunc(parts, looksRandom)
	case place == inShell:
		return isLiteral(text) && (quoted || !isExpression(text))
	case namesPassword(text):
		return false
	case quoted:
		return true
	case place == inSetting && lowercase.count(text) == len(text):
		return true
	}
	return len(text) >= 6 && digits.count(numbered().ReplaceAllString(text, "")) > 0 || looksRandom(text) ||
		len(text) >= 6 && strings.ContainsAny(text[1:], "!@#$%^") && letters.count(text) > 3
}

// isToken tells a token, or what a person has typed for one, from the words and code that may follow its name.
func isToken(text string, quoted bool, place place) bool {
	text = head(text)
	if looksRandom(text) {
		return true
	}
	if len(text) < 6 || strings.ContainsAny(text, " :.#") || number().MatchString(text) && (len(text) < 10 || !quoted && place == inCode) {
		return false
	}
	figures := digits.count(numbered().ReplaceAllString(text, ""))
	if place == inShell && alphanumeric.count(text) == len(text) {
		return figures > 0 || len(text) >= 12 && lowercase.count(text) == len(text)
	}
	return figures >= 3 || figures == 2 && (quoted || place != inCode)
}
