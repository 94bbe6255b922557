// Package rpc sends a query to the workers over NATS, and turns the error headers of its reply into an error.
package rpc

import (
	"context"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"
)

// Error is a worker's refusal of a query.
type Error struct {
	// Code is an HTTP status code, from 400 up.
	Code    int
	Message string
	// Reason is the code in the reply's body. That of a call on a claim says more than the status, such as "cancelled".
	Reason string
}

func (e *Error) Error() string { return e.Message }

// Call sends one query, without retries, and returns the body of its reply. It fails with an [*Error], or as nats.go does.
func Call(ctx context.Context, conn *nats.Conn, subject string, body []byte) ([]byte, error) {
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err != nil {
		return nil, err
	}
	return bodyOf(reply)
}

// Await is [Call] with an inbox of its own, which ends with the call. So whoever replies too late is told that nobody listens.
func Await(ctx context.Context, conn *nats.Conn, subject string, body []byte) ([]byte, error) {
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if err := conn.PublishRequest(subject, inbox.Subject, body); err != nil {
		return nil, err
	}
	reply, err := inbox.NextMsgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return bodyOf(reply)
}

func bodyOf(reply *nats.Msg) ([]byte, error) {
	header := reply.Header.Get(micro.ErrorCodeHeader)
	if header == "" {
		return reply.Data, nil
	}
	code, _ := strconv.Atoi(header)
	if code < http.StatusBadRequest || http.StatusText(code) == "" {
		code = http.StatusInternalServerError
	}
	return nil, &Error{Code: code, Message: reply.Header.Get(micro.ErrorHeader), Reason: gjson.GetBytes(reply.Data, "code").String()}
}
