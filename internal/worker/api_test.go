package worker

import (
	"net"
	"testing"
)

func TestAnAPIThatStrangersCouldUseIsRefused(t *testing.T) {
	const token = "correct-horse-battery"
	loopback, everywhere := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4zero}
	for _, c := range []struct {
		flags   apiSettings
		address net.Addr
		taken   bool
	}{
		{apiSettings{}, everywhere, true},
		{apiSettings{on: true}, loopback, true},
		{apiSettings{on: true, token: token}, everywhere, true},
		{apiSettings{on: true}, everywhere, false},
		{apiSettings{on: true}, nil, false},
		{apiSettings{on: true, token: "short"}, loopback, false},
		{apiSettings{on: true, hosts: []string{"briefs.example"}}, loopback, false},
	} {
		if err := c.flags.check(c.address); (err == nil) != c.taken {
			t.Errorf("%+v on %v: got %v", c.flags, c.address, err)
		}
	}
}
