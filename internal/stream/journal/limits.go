package journal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Server error codes that the client has no name for.
const (
	codeAccountFull         jetstream.ErrorCode = 10002
	codeServerFull          jetstream.ErrorCode = 10023
	codeTooManyConsumers    jetstream.ErrorCode = 10026
	codeTooManyStreams      jetstream.ErrorCode = 10027
	codeNoStorage           jetstream.ErrorCode = 10047
	codeReplicasNeedCluster jetstream.ErrorCode = 10074
	codeStreamFull          jetstream.ErrorCode = 10077
	codeMaxBytesRequired    jetstream.ErrorCode = 10113
	codeNoTier              jetstream.ErrorCode = 10120
	codeTooManyAcksPending  jetstream.ErrorCode = 10121
	codeStreamTooLarge      jetstream.ErrorCode = 10122
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && slices.Contains(codes, refusal.ErrorCode)
}

// IsOutOfRoom reports whether an event or a note was refused by a limit on the stream, the account or the server's storage.
func IsOutOfRoom(err error) bool {
	return hasCode(err, codeStreamFull, codeAccountFull, codeServerFull)
}

// CreateDurable makes a consumer, with fewer pending acknowledgements if the server allows no more.
func (j *Journal) CreateDurable(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	for {
		consumer, err := j.Stream.CreateConsumer(ctx, config)
		switch {
		case hasCode(err, codeTooManyAcksPending) && config.MaxAckPending > 1:
			config.MaxAckPending /= 2 // a client is told the limit only in prose
		case hasCode(err, codeTooManyConsumers):
			return nil, j.tooManyConsumers()
		case err != nil && strings.Contains(err.Error(), "error creating store for consumer"): // it comes with a general code
			return nil, unusable("the server cannot use the files of consumer %s (%v): check its disk, or stop it, remove the folder streams/%s/obs/%[1]s from its store, and start it again; no task is lost by that",
				config.Durable, err, j.Name)
		default:
			return consumer, err
		}
	}
}

func (j *Journal) tooManyConsumers() error {
	return unusable("stream %s takes no more consumers: raise max_consumers on the stream or the account; a shard needs two, and each worker one more", j.Name)
}
