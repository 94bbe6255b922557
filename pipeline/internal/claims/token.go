package claims

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	secretBytes = 16
	seqBytes    = 8
)

// token has all that any worker needs to find a claim. The stream holds only a hash of its secret, so reading the stream
// does not let one agent answer for another.
type token struct {
	session string
	seq     uint64
	secret  [secretBytes]byte
}

func newToken(session string) token {
	t := token{session: session}
	_, _ = rand.Read(t.secret[:]) // it never fails
	return t
}

func (t token) proof() string {
	sum := sha256.Sum256(t.secret[:])
	return base64.RawURLEncoding.EncodeToString(sum[:secretBytes])
}

func (t token) String() string {
	data := binary.BigEndian.AppendUint64(nil, t.seq)
	data = append(data, t.secret[:]...)
	return base64.RawURLEncoding.EncodeToString(append(data, t.session...))
}

func parseToken(text string) (t token, err error) {
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err == nil && len(data) > seqBytes+secretBytes {
		t.seq = binary.BigEndian.Uint64(data)
		copy(t.secret[:], data[seqBytes:])
		t.session = string(data[seqBytes+secretBytes:])
	}
	if subject.CheckSession(t.session) != nil {
		return t, &event.Error{Code: event.CodeInvalidClaim, Message: "claim is not a token that a worker gave: send the one that came with the task, whole"}
	}
	return t, nil
}
