package event

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// This file is frozen. Streams of format version 1 hold events in these encodings, and each must keep giving the same
// text, byte for byte: ids are derived from it. A library's decoder differs on broken input. Nothing new belongs here.

const byteOrderMark = "\uFEFF"

// asUTF8 returns the body as valid UTF-8 without a byte-order mark. JSON starts with an ASCII
// character, so a zero among the first two bytes gives away UTF-16 that has no mark.
func asUTF8(data []byte) []byte {
	if len(data) >= 2 {
		switch {
		case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
			data = fromUTF16(data, binary.LittleEndian)
		case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
			data = fromUTF16(data, binary.BigEndian)
		}
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return data
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// tidy makes text that was saved on different systems equal.
func tidy(text string) string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
	return norm.NFC.String(text)
}
