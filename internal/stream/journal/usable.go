package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// UnusableError says why the server or the stream cannot keep the worker's promises, and what to change.
type UnusableError string

func (e UnusableError) Error() string { return string(e) }

func unusable(format string, args ...any) error { return UnusableError(fmt.Sprintf(format, args...)) }

const errTooManyStreams = UnusableError("this NATS account takes no more streams: raise its max_streams; the worker uses two, and a third with --embedder")

// checkServer refuses servers before the oldest that is tested. Those before 2.10 silently ignore settings that they do not know.
func checkServer(conn *nats.Conn) error {
	if !conn.IsConnected() {
		return nats.ErrConnectionReconnecting
	}
	if version := conn.ConnectedServerVersion(); !atLeast(version, 2, 10, 7) {
		return unusable("NATS server %s is too old: upgrade it to 2.10.7 or later, or leave out --nats to use the embedded server", version)
	}
	return nil
}

func atLeast(version string, least ...int) bool {
	var major, minor, patch int
	_, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d.%d", &major, &minor, &patch)
	return err == nil && slices.Compare([]int{major, minor, patch}, least) >= 0
}

// explain turns the refusals that an operator can mend into the way out.
func explain(err error, config Config) error {
	absent := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
	switch {
	case absent && config.Domain != "":
		// Not final: the leaf node may be connecting.
		return fmt.Errorf("no JetStream answers in the domain %q: check --js-domain, and the leaf node's connection", config.Domain)
	case absent:
		return unusable("JetStream is not enabled for this server or account: start the server with -js, name the hub's domain with --js-domain if this is a leaf node, or leave out --nats to use the embedded server")
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		// Not final: another worker may have just made it with other flags.
		return fmt.Errorf("a stream named %s holds other subjects: remove it, or choose another --namespace", config.Namespace.Stream(streamName))
	case hasCode(err, codeReplicasNeedCluster):
		return unusable("--replicas %d needs a NATS cluster: join one with --nats, or leave the flag out", config.Replicas)
	case hasCode(err, codeMaxBytesRequired):
		return unusable("this NATS account requires a size limit on streams: set --stream-max-bytes")
	case hasCode(err, codeNoStorage):
		return unusable("the server has too little storage left for the stream: lower --stream-max-bytes or --replicas, or raise max_file for the account or the server")
	case hasCode(err, codeStreamTooLarge):
		return unusable("this NATS account allows no stream that large: lower --stream-max-bytes to its disk_max_stream_bytes")
	case hasCode(err, codeTooManyStreams):
		return errTooManyStreams
	case hasCode(err, codeNoTier):
		return unusable("this NATS account has no limits for streams with %d replicas: choose another --replicas", max(config.Replicas, 1))
	}
	return fmt.Errorf("open the stream over %s: %w", config.Namespace.Event(">", ""), err)
}

func checkStream(stream jetstream.StreamConfig, ns subject.Namespace) error {
	if reason := whyUnusable(stream, ns); reason != "" {
		return unusable("stream %s cannot be used: %s; change the stream, or choose another --namespace", stream.Name, reason)
	}
	return nil
}

func whyUnusable(stream jetstream.StreamConfig, ns subject.Namespace) string {
	holds := func(wanted string) bool {
		return slices.ContainsFunc(stream.Subjects, func(filter string) bool { return covers(filter, wanted) })
	}
	for _, kind := range slices.Concat(subject.Inputs, subject.Outputs) {
		if !holds(ns.Event(kind, "")) || !holds(ns.Event(kind, ">")) {
			return fmt.Sprintf("its subjects (%s) do not cover all of %s", strings.Join(stream.Subjects, ", "), ns.Event(">", ""))
		}
	}
	switch format := stream.Metadata[formatKey]; {
	case format != "" && format != formatVersion:
		return fmt.Sprintf("its events have format %s, which needs a newer taskbrief", format)
	case stream.Retention != jetstream.LimitsPolicy:
		return fmt.Sprintf("%s retention removes the events that indexes are rebuilt from, and only Limits keeps them", stream.Retention)
	case stream.Sealed:
		return "it is sealed"
	case stream.NoAck:
		return "it does not acknowledge publishes"
	case stream.SubjectTransform != nil:
		return "it transforms subjects"
	case holds(ns.Query("status", "")):
		return fmt.Sprintf("it would also capture the queries on %s", ns.Query(">", ""))
	}
	return ""
}

// covers reports whether every subject that matches wanted also matches filter.
func covers(filter, wanted string) bool {
	have, want := strings.Split(filter, "."), strings.Split(wanted, ".")
	for i, token := range have {
		switch {
		case i >= len(want):
			return false
		case token == ">":
			return true
		case want[i] == ">", token != "*" && token != want[i]:
			return false
		}
	}
	return len(have) == len(want)
}

func warnOfLimits(logger *slog.Logger, stream jetstream.StreamConfig) {
	var limits []any
	if stream.MaxAge > 0 {
		limits = append(limits, "max_age", stream.MaxAge.String())
	}
	if stream.MaxMsgsPerSubject > 0 && !stream.DiscardNewPerSubject {
		limits = append(limits, "max_msgs_per_subject", stream.MaxMsgsPerSubject)
	}
	if stream.Discard == jetstream.DiscardOld && (stream.MaxMsgs > 0 || stream.MaxBytes > 0) {
		limits = append(limits, "max_msgs", stream.MaxMsgs, "max_bytes", stream.MaxBytes)
	}
	if stream.Storage == jetstream.MemoryStorage {
		limits = append(limits, "storage", "memory")
	}
	logger.Info("adopted an existing stream; its outputs do not expire and erase leaves it alone", "stream", stream.Name)
	if limits != nil {
		logger.With(limits...).Warn("the stream's limits bound what a rebuilt index recovers", "stream", stream.Name)
	}
}
