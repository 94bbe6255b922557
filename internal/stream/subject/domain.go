package subject

import (
	"fmt"
	"strings"
)

// Domain names a JetStream that is reached through a leaf node. The empty one is the connected server's own.
type Domain string

// Check refuses a domain that is not one subject token.
func (d Domain) Check() error {
	if strings.ContainsFunc(string(d), breaksToken) {
		return fmt.Errorf("the JetStream domain %q is not usable: give the name in the server's configuration, without dots, wildcards or spaces", d)
	}
	return nil
}

// API returns the prefix of the subjects of JetStream's API.
func (d Domain) API() string {
	if d == "" {
		return "$JS.API."
	}
	return "$JS." + string(d) + ".API."
}
