package answer

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// Carrier holds a trace in NATS headers. It reads names in any case, as HTTP does: NATS headers are
// case-sensitive, and clients differ.
type Carrier nats.Header

func (c Carrier) Get(name string) string {
	for key, values := range c {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func (c Carrier) Set(name, value string) { nats.Header(c).Set(name, value) }

// Keys is not used by the W3C propagator.
func (Carrier) Keys() []string { return nil }
