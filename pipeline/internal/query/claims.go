package query

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
)

// maxClaims bounds the claims that a worker holds, most of which wait. They leave the queries' places alone, so that
// idle agents never keep a busy one from reporting.
const maxClaims = 4096

var errTooManyClaims = fmt.Errorf("%d claims are waiting at this worker already: try again, or start another worker", maxClaims)

// startClaim serves an agent's claim, or another worker's request to this shard.
func (s *Server) startClaim(request micro.Request, claim func(ctx context.Context, body []byte) ([]byte, string, error)) {
	if !s.claims.TryAcquire(1) {
		s.reply(request, claims.ClaimName, nil, errTooManyClaims)
		return
	}
	go func() {
		defer s.claims.Release(1)
		var token string
		reply, err := s.encode(claims.ClaimName, func() (reply any, err error) {
			reply, token, err = claim(s.working, request.Data())
			return reply, err
		})
		msg := s.replyTo(request, claims.ClaimName, reply, err)
		if token != "" {
			msg.Reply = s.undelivered + token // where the server says so, if nobody listens any more
		}
		s.publish(msg)
	}()
}

// hearUndelivered hands back at once the tasks whose agents had stopped waiting.
func (s *Server) hearUndelivered() (*nats.Subscription, error) {
	return s.Conn.Subscribe(s.undelivered+"*", func(msg *nats.Msg) {
		const noResponders = "503"
		if msg.Header.Get("Status") != noResponders || !s.claims.TryAcquire(1) {
			return
		}
		go func() {
			defer s.claims.Release(1)
			s.Claims.ReleaseUndelivered(s.working, strings.TrimPrefix(msg.Subject, s.undelivered))
		}()
	})
}
