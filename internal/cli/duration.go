package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"
)

// duration is a flag that also takes days and weeks, which is how people think of retention.
type duration time.Duration

// Duration returns a flag that sets target, and starts it at value.
func Duration(target *time.Duration, value time.Duration) pflag.Value {
	*target = value
	return (*duration)(target)
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	switch value := time.Duration(*d); {
	case value == 0:
		return "0"
	case value < time.Millisecond:
		return value.String()
	default:
		return model.Duration(value).String()
	}
}

func (d *duration) Set(text string) error {
	text = strings.TrimSpace(text)
	if long, err := model.ParseDuration(text); err == nil {
		*d = duration(long)
		return nil
	}
	value, err := time.ParseDuration(text) // for fractions
	if err != nil || value < 0 {
		return errors.New("write a duration such as 500ms, 90s, 12h or 30d")
	}
	*d = duration(value)
	return nil
}
