package worker

import (
	"net"
	"testing"
)

func TestAnAPIThatStrangersCouldUseIsRefused(t *testing.T) {
	const token = "correct-horse-battery"
	loopback, everywhere := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4zero}
	for _, c := range []struct {
		flags   access
		address net.Addr
		taken   bool
	}{
		{access{}, everywhere, true},
		{access{on: true}, loopback, true},
		{access{on: true, token: token}, everywhere, true},
		{access{on: true}, everywhere, false},
		{access{on: true}, nil, false},
		{access{on: true, token: "short"}, loopback, false},
		{access{on: true, hosts: []string{"briefs.example"}}, loopback, false},
	} {
		if err := c.flags.checkAPI(c.address); (err == nil) != c.taken {
			t.Errorf("%+v on %v: got %v", c.flags, c.address, err)
		}
	}
}
