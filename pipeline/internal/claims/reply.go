package claims

import (
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// roomForTheClaim is what a reply takes beside its task and that task's headers.
const roomForTheClaim = 512

// claimReply is an [event.Claim] whose task is encoded already.
type claimReply struct {
	event.Claim
	Task json.RawMessage `json:"task"`
}

// fitReply returns a reply that lacks only its token.
func (s *Service) fitReply(ready event.Ready, header nats.Header) (claimReply, error) {
	reply := claimReply{Claim: event.Claim{Headers: header, Traceparent: answer.Carrier(header).Get("traceparent")}}
	var headerBytes int
	if header != nil {
		encoded, _ := plainjson.Marshal(reply.Claim) // texts always encode
		headerBytes = len(encoded)
	}
	task, carried, err := answer.FitReadyWithHeader(ready, int(s.Conn.MaxPayload())-roomForTheClaim, headerBytes)
	if !carried {
		reply = claimReply{}
	}
	reply.Task = task
	reply.LeaseSeconds = s.Lease.Seconds()
	return reply, err
}
