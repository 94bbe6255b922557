// Package gate holds the rules by which the inspector and the API admit a request.
package gate

import (
	"crypto/hmac"
	"crypto/sha256"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/private"
)

// IsLoopback reports whether only this machine can reach a listener.
func IsLoopback(listener net.Addr) bool {
	address, _ := listener.(*net.TCPAddr)
	return address != nil && address.IP.IsLoopback()
}

// CheckUser keeps the machine's other users out of what has no token.
func CheckUser(r *http.Request, token string) error {
	server, isServed := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if token != "" || !isServed {
		return nil
	}
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // no socket has the zero address
	return private.CheckPeer(server, net.TCPAddrFromAddrPort(client))
}

// KnowsHost reports whether a request's Host is ours. A web page whose name has been pointed at this address could
// otherwise read every brief. Other addresses than loopback, and the listed names, count only with a token.
func KnowsHost(host, token string, names []string) bool {
	name := hostName(host)
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || token != ""
	}
	return name == "localhost" || token != "" && slices.ContainsFunc(names, func(known string) bool { return hostName(known) == name })
}

// hostName reads a host as it is typed or sent: with or without a scheme, a port or a final dot, in any case.
func hostName(host string) string {
	host = strings.TrimSpace(host)
	if address, err := url.Parse(host); err == nil && strings.Contains(host, "://") {
		host = address.Host
	}
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// Bears reports whether a request's Authorization header holds the token.
func Bears(r *http.Request, token string) bool { return IsToken(bearerOf(r), token) }

func bearerOf(r *http.Request) string {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(given)
}

// IsToken compares in a time that tells nothing of the token.
func IsToken(given, token string) bool {
	got, wanted := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return hmac.Equal(got[:], wanted[:])
}
