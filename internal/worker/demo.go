package worker

import (
	"context"
	"io"
)

func (s *settings) runDemo(ctx context.Context, out, log io.Writer) error { return nil }
