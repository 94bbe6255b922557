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
	level  slog.Level
	format string
}

// AddFlags adds --log-level and --log-format.
func (l *Logging) AddFlags(flags *pflag.FlagSet) {
	l.format = "auto"
	flags.Var(parsedFlag[slog.Level]{&l.level, "level", parseLevel, formatLevel}, "log-level", "least level to log: debug, info, warn or error")
	flags.Var(parsedFlag[string]{&l.format, "format", parseFormat, strings.ToLower}, "log-format", "text, json, or auto for text on a terminal and JSON elsewhere")
}

// Logger returns a logger that writes to w.
func (l *Logging) Logger(w io.Writer) *slog.Logger {
	if l.format == "text" || l.format != "json" && IsTerminal(w) {
		return slog.New(tint.NewTextHandler(w, &tint.Options{Level: l.level, TimeFormat: "15:04:05.000", NoColor: !usesColor(w)}))
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: l.level}))
}

func parseLevel(text string) (level slog.Level, _ error) {
	if strings.EqualFold(text, "warning") {
		text = "warn"
	}
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("use debug, info, warn or error")
	}
	return level, nil
}

func formatLevel(level slog.Level) string { return strings.ToLower(level.String()) }

func parseFormat(text string) (string, error) {
	switch format := strings.ToLower(text); format {
	case "auto", "text", "json":
		return format, nil
	}
	return "", errors.New("use auto, text or json")
}
