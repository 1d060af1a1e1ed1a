package mirror

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
)

var (
	errPrivate   = errors.New("the registry pointed to a private address other than its own")
	errRedirects = errors.New("the registry redirected too many times")
	errProxy     = errors.New("the proxy refused to connect; check the host's settings for it")
)

// discreet names the kind of a transport's error in fixed words. The error's own
// text can quote a signed address, or whatever the server sent.
func discreet(err error) error {
	for _, known := range []error{errPrivate, errRedirects, errProxy, context.Canceled} {
		if errors.Is(err, known) {
			return known
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the certificate is not trusted; name its authority in SSL_CERT_FILE or the package manager's settings")
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("a host name did not resolve")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("no answer came in time")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection closed early")
	}
	return errors.New("no valid HTTP answer came")
}
