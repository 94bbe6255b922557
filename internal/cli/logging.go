package cli

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/lmittmann/tint"
	"github.com/spf13/pflag"
)

// Logging holds the log flags. Its zero value logs at the info level, in the format that suits the writer.
type Logging struct {
	level  logLevel
	format logFormat
}

// AddFlags adds --log-level and --log-format.
func (l *Logging) AddFlags(flags *pflag.FlagSet) {
	l.format = "auto"
	flags.Var(&l.level, "log-level", "least level to log: debug, info, warn or error")
	flags.Var(&l.format, "log-format", "text, json, or auto for text on a terminal and JSON elsewhere")
}

// Logger returns a logger that writes to w.
func (l *Logging) Logger(w io.Writer) *slog.Logger {
	if l.format == "text" || l.format != "json" && IsTerminal(w) {
		return slog.New(tint.NewTextHandler(w, &tint.Options{Level: l.level.Level, TimeFormat: "15:04:05.000", NoColor: !usesColor(w)}))
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: l.level.Level}))
}

type logLevel struct{ slog.Level }

func (l *logLevel) Type() string   { return "level" }
func (l *logLevel) String() string { return strings.ToLower(l.Level.String()) }

func (l *logLevel) Set(text string) error {
	if strings.EqualFold(text, "warning") {
		text = "warn"
	}
	if l.UnmarshalText([]byte(text)) != nil {
		return errors.New("use debug, info, warn or error")
	}
	return nil
}

type logFormat string

func (f *logFormat) Type() string   { return "format" }
func (f *logFormat) String() string { return string(*f) }

func (f *logFormat) Set(text string) error {
	switch text = strings.ToLower(text); text {
	case "auto", "text", "json":
		*f = logFormat(text)
		return nil
	}
	return errors.New("use auto, text or json")
}
