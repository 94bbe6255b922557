// Package fault turns a panic into an error that keeps its stack.
package fault

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
)

// Panic is a recovered panic. Its value could quote a user's text, so only the runtime's own messages are kept.
type Panic struct {
	what  string
	stack []byte
}

func (p *Panic) Error() string { return "panic: " + p.what }

// LogValue puts the stack in the log. [Panic.Error] leaves it out, as errors also reach briefs.
func (p *Panic) LogValue() slog.Value {
	return slog.GroupValue(slog.String("cause", p.what), slog.String("stack", string(p.stack)))
}

// Catch returns the error of work, or a [*Panic].
func Catch(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p := &Panic{what: fmt.Sprintf("a %T", cause), stack: debug.Stack()}
			if failure, ok := cause.(runtime.Error); ok {
				p.what = failure.Error()
			}
			err = p
		}
	}()
	return work()
}

// Attr is an error as a log attribute, with the stack if a panic caused it.
func Attr(err error) slog.Attr {
	if p, ok := errors.AsType[*Panic](err); ok {
		return slog.Any("panic", p)
	}
	return slog.Any("error", err)
}

// IsPanic reports whether a panic caused an error.
func IsPanic(err error) bool {
	_, ok := errors.AsType[*Panic](err)
	return ok
}
