package worker

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

// duration is a flag that also takes days and weeks, which is how people think of retention.
type duration time.Duration

func newDuration(target *time.Duration, value time.Duration) *duration {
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

// size is a flag in bytes.
type size int64

func newSize(target *int64, value int64) *size {
	*target = value
	return (*size)(target)
}

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if *s == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s)))
}

func (s *size) Set(text string) error {
	value, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || value > math.MaxInt64 {
		return errors.New("write a size such as 512MiB or 20GB")
	}
	*s = size(value)
	return nil
}
