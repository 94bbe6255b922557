package worker

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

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
