package pipeline

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const tracerName = "github.com/taskbrief/taskbrief/pipeline"

// startSpan continues the trace in an input's headers. With no exporter set up, the trace passes through unchanged.
func startSpan(ctx context.Context, d answer.Delivery) (context.Context, trace.Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, answer.Carrier(d.Header))
	ctx, span := otel.Tracer(tracerName).Start(ctx, "process task."+d.Kind, trace.WithSpanKind(trace.SpanKindConsumer))
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("messaging.system", "nats"),
			attribute.String("messaging.destination.name", d.Subject),
			attribute.Int64("taskbrief.seq", int64(d.Seq)),
		)
	}
	return ctx, span
}

func describeBrief(ctx context.Context, brief event.Brief) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(
			attribute.Int("taskbrief.hits", len(brief.Hits)),
			attribute.Int("taskbrief.tokens", brief.Tokens),
			attribute.Bool("taskbrief.degraded", brief.Degraded),
		)
	}
}

func failSpan(span trace.Span, err error) { span.SetStatus(codes.Error, err.Error()) }
