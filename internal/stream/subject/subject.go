// Package subject builds and reads the NATS subjects of one namespace.
package subject

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The second token of an event's subject.
const (
	Created   = "created"
	Result    = "result"
	Knowledge = "knowledge"
	Forget    = "forget"
	Ready     = "ready"
	Rejected  = "rejected"
	Forgotten = "forgotten"
	// Claim and Queue are the workers' own records: who holds a task, and that a queue exists.
	Claim = "claim"
	Queue = "queue"
)

const (
	// NoSession stands in a rejection's subject for a session that could not be read.
	NoSession = "_"
	// ScopePrefix starts the id of every session that other sessions may search.
	ScopePrefix = "shared-"

	// MakeRoomHeader marks an erasure that a full stream has refused, and that a worker should make room for.
	MakeRoomHeader = "Taskbrief-Make-Room"

	// ClaimHeader and RunHeader mark a task or a result that a worker published, with the sequence of the claim or of the
	// publication that it is for.
	ClaimHeader = "Taskbrief-Claim"
	RunHeader   = "Taskbrief-Run"

	// WithdrawalHeader marks a forget with which one of our commands takes back what it stored. Unlike what a person has
	// forgotten, that may be sent again unasked.
	WithdrawalHeader = "Taskbrief-Withdrawal"

	// DigestHeader has a hash of the whole event that was stored under a strict key.
	DigestHeader = "Taskbrief-Digest"

	maxSessionBytes = 128
)

// Inputs and Outputs list the events that the worker reads and writes.
var (
	Inputs  = []string{Created, Result, Knowledge, Forget}
	Outputs = []string{Ready, Rejected, Forgotten}
	// Logged lists the events from which a session's state follows.
	Logged = []string{Created, Result, Knowledge, Forget, Claim}
)

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Namespace is a tenant's subject prefix. The empty one has no prefix.
type Namespace string

// Check refuses a namespace that cannot be part of a subject and a stream name, or that overlaps the empty one.
func (n Namespace) Check() error {
	switch {
	case n == "":
		return nil
	case n == "task" || n == "brief":
		return fmt.Errorf("namespace %q overlaps the subjects used without a namespace: choose another", n)
	case !namespacePattern.MatchString(string(n)):
		return fmt.Errorf("namespace %q is not usable: use up to 64 letters, digits, - and _", n)
	}
	return nil
}

// Event returns task.<kind>.<session>, or the bare subject for an empty session. Wildcards are allowed.
func (n Namespace) Event(kind, session string) string { return n.join("task.", kind, session) }

// Events returns the subjects of several kinds of event, as [Namespace.Event] does.
func (n Namespace) Events(kinds []string, session string) []string {
	subjects := make([]string, len(kinds))
	for i, kind := range kinds {
		subjects[i] = n.Event(kind, session)
	}
	return subjects
}

// Filters returns what a consumer needs to get every event of those kinds: also the bare ones, and those with a
// dotted session, which must be rejected rather than ignored.
func (n Namespace) Filters(kinds ...string) []string {
	return append(n.Events(kinds, ""), n.Events(kinds, ">")...)
}

// QueueEvent returns the subject that says that a queue exists. It has four tokens, so that it is not taken for a session's.
func (n Namespace) QueueEvent(name string) string { return n.Event(Queue, "created."+name) }

// Query returns brief.<name>.<session>, or brief.<name> for an empty session.
func (n Namespace) Query(name, session string) string { return n.join("brief.", name, session) }

// Split reads an event's or a query's subject. The session is unchecked, and empty for a bare subject.
func (n Namespace) Split(subject string) (kind, session string) {
	if n != "" {
		subject = strings.TrimPrefix(subject, string(n)+".")
	}
	_, rest, _ := strings.Cut(subject, ".")
	kind, session, _ = strings.Cut(rest, ".")
	return kind, session
}

// Stream names one of the namespace's streams or buckets.
func (n Namespace) Stream(base string) string {
	if n == "" {
		return base
	}
	return base + "_" + string(n)
}

func (n Namespace) join(root, name, session string) string {
	subject := root + name
	if n != "" {
		subject = string(n) + "." + subject
	}
	if session != "" {
		subject += "." + session
	}
	return subject
}

// CheckSession refuses a session id that is not one literal subject token.
func CheckSession(id string) error {
	switch {
	case id == "":
		return errors.New("the session id is empty")
	case len(id) > maxSessionBytes:
		return fmt.Errorf("the session id has %d bytes: use at most %d", len(id), maxSessionBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, breaksToken):
		return fmt.Errorf("the session id %q is not one subject token: leave out dots, wildcards, spaces and control characters", id)
	}
	return nil
}

func breaksToken(r rune) bool {
	return r == '.' || r == '*' || r == '>' || unicode.IsSpace(r) || unicode.IsControl(r)
}

// ShardOf returns the shard that has a session, from 1. It must give the same answer in every version, since the shards'
// durables outlast an upgrade.
func ShardOf(session string, shards int) int {
	if shards == 1 {
		return 1
	}
	sum := sha256.Sum256([]byte(session))
	return 1 + int(binary.BigEndian.Uint64(sum[:])%uint64(shards))
}
