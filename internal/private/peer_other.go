//go:build !linux

package private

import "net/netip"

func socketOwner(_, _ netip.AddrPort) (int, error) { return 0, errNoSocket }
