package inspector

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// ask sends one query. The Go client would retry, and fetch every page of a status and every part of a document,
// where a web page wants one bounded answer now.
func ask[Reply any](ctx context.Context, i *inspector, query, session string, request any) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	msg, err := i.Conn.RequestWithContext(ctx, i.Namespace.Query(query, session), body)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return reply, problem{http.StatusServiceUnavailable, "No worker answers queries at the moment."}
	case errors.Is(err, nats.ErrMaxPayload):
		return reply, problem{http.StatusRequestEntityTooLarge, "This is more than the NATS server takes in one message."}
	case err != nil:
		return reply, err
	}
	if status, _ := strconv.Atoi(msg.Header.Get(micro.ErrorCodeHeader)); http.StatusText(status) != "" {
		return reply, problem{status, msg.Header.Get(micro.ErrorHeader)}
	}
	err = json.Unmarshal(msg.Data, &reply)
	return reply, err
}
