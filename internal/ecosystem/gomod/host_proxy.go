package gomod

import (
	"context"
	"strings"
)

// HostProxy returns the first entry of GOPROXY on this machine, which may be no address.
func HostProxy(ctx context.Context) (string, error) {
	h := askHost(ctx)
	first, _, _ := strings.Cut(strings.ReplaceAll(h.Proxy, "|", ","), ",")
	return first, h.err
}
