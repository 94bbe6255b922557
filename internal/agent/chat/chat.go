// Package chat holds a conversation with a model, in a form that belongs to no provider.
package chat

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

var (
	// ErrTooLong says that a request does not fit the model's window.
	ErrTooLong = errors.New("the conversation is too long for the model")
	// ErrBroken says that a reply stopped midway, so the same request may well succeed.
	ErrBroken = errors.New("the model's reply broke off")
	// ErrRefused says that the model or its provider's filter declined, and would do so again.
	ErrRefused = errors.New("the model refused the task")
)

// Model answers a conversation. It is safe for concurrent use.
type Model interface {
	Reply(ctx context.Context, request Request) (Reply, error)
}

// Request is all that a model sees. Its messages alternate, and the first and last are the user's.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// Enough, if set, is given the text so far as it grows, and ends the reply by returning true.
	Enough func(text string) bool
}

// Message is a model's text and calls, or a user's results and text.
type Message struct {
	FromModel bool
	Text      string
	Calls     []Call
	Results   []Result
	Original  Original
}

// Original is a reply as its endpoint wrote it, with the model's reasoning. Endpoints want that back unchanged.
type Original struct {
	// Form means something only to the [Model] that made it.
	Form any
	// ReasoningBytes is about how much of the window the reasoning takes.
	ReasoningBytes int
	// Displaced says that the messages before the reply have changed since it was written.
	Displaced bool
}

// Reply is what a model answered.
type Reply struct {
	Text     string
	Calls    []Call
	Original Original
	// Cut says that the reply reached its token limit.
	Cut bool
	// Tokens counts the request and the reply. It is 0 if the endpoint did not say.
	Tokens int
}

// Tool describes a tool to a model.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of an object with the arguments.
	Schema map[string]any
}

// Call is a model's use of a tool.
type Call struct {
	ID   string
	Name string
	// Arguments is meant to be a JSON object, but is as the model wrote it.
	Arguments string
}

// Result answers a [Call].
type Result struct {
	Call   Call
	Text   string
	Failed bool
}

// FencePrefix starts the tag that [Fence] writes.
const FencePrefix = "<data-"

// Fence marks a text as data without changing it. The tag holds the text's hash, so the text cannot close it.
func Fence(text string) string {
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("<data-%.6x>\n%s\n</data-%.6x>", hash, text, hash)
}
