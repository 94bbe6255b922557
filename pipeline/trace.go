package pipeline

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const tracerName = "github.com/taskbrief/taskbrief/pipeline"

// startSpan continues the trace in an input's headers. With no exporter set up, the trace passes through unchanged.
func startSpan(ctx context.Context, d delivery, kind string) (context.Context, trace.Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, carrier(d.Header))
	ctx, span := otel.Tracer(tracerName).Start(ctx, "process task."+kind, trace.WithSpanKind(trace.SpanKindConsumer))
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

func injectTrace(ctx context.Context, header nats.Header) {
	propagation.TraceContext{}.Inject(ctx, carrier(header))
}

// carrier reads names in any case, as HTTP does. NATS headers are case-sensitive, and clients differ.
type carrier nats.Header

func (c carrier) Get(name string) string {
	for key, values := range c {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func (c carrier) Set(name, value string) { nats.Header(c).Set(name, value) }

// Keys is not used by the W3C propagator.
func (carrier) Keys() []string { return nil }
