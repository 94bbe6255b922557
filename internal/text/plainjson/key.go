package plainjson

import "bytes"

// AppendFoldedKey appends the spelling in which depends_on, dependsOn and Depends-On are equal. A leading underscore stays:
// _id is not id. Stored events are read by this rule, so it must not change.
func AppendFoldedKey(out, key []byte) []byte {
	for i, c := range bytes.TrimSpace(key) {
		switch {
		case 'A' <= c && c <= 'Z':
			out = append(out, c-'A'+'a')
		case i == 0 || c != '_' && c != '-' && c != ' ':
			out = append(out, c)
		}
	}
	return out
}
