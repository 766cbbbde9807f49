package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
)

// A cause is a kind of failure and the advice for it.
type cause struct {
	fits   func(error) bool
	advice string
}

var clientCauses = []cause{
	{is[tls.RecordHeaderError], "the broker does not speak TLS on this port; remove the cluster's tls, or use its TLS port in bootstrap"},
	{is[x509.UnknownAuthorityError], "the broker's certificate is from an unknown CA; set the cluster's tls.ca to the CA that signed it"},
	{is[x509.HostnameError], "the broker's certificate is for another name; use that name in bootstrap, or set the cluster's tls.server_name"},
	{expired, "the broker's certificate has expired or is not valid yet; renew it, or check this machine's clock"},
	{is[*tls.CertificateVerificationError], "the broker's certificate is not trusted; check the cluster's tls.ca"},
	{alert("certificate required"), "the broker wants a client certificate; set the cluster's tls.cert and tls.key"},
	{alert("expired certificate"), "the broker says that weaver's certificate has expired; renew the cluster's tls.cert"},
	{refusedCertificate, "the broker refused weaver's certificate, or wants one; check that the cluster's tls.cert is from a CA that it trusts"},
	{alert("protocol version"), "the broker does not offer TLS 1.2 or later; check its ssl.enabled.protocols"},
	{alert("handshake failure"), "the broker wants a client certificate, or shares no cipher with weaver; check the cluster's tls.cert and tls.key"},
}

var (
	handshakeCauses = append(slices.Clip(clientCauses),
		cause{hungUp, "the broker hung up, as a plaintext port does; check that bootstrap names a TLS port, and whether it needs tls.cert"},
		cause{timedOut, "the broker did not answer the TLS handshake; if that port is plaintext, remove the cluster's tls"})
	// The broker's alert is lost if it resets the connection first.
	firstReadCauses = append(slices.Clip(clientCauses),
		cause{func(error) bool { return true }, "the broker hung up after the TLS handshake; if it wants a client certificate, check the cluster's tls.cert and tls.key"})
)

var serverCauses = []cause{
	{is[tls.RecordHeaderError], "the client sent plaintext to a TLS listener; set its security.protocol to SSL or SASL_SSL"},
	{says("client didn't provide a certificate"), "the client sent no certificate, which tls.client_ca requires; give it one from that CA"},
	{is[x509.UnknownAuthorityError], "the client's certificate is from an unknown CA; add that CA to the listener's tls.client_ca"},
	{expired, "the client's certificate has expired or is not valid yet; renew it, or check this machine's clock"},
	{is[*tls.CertificateVerificationError], "the client's certificate is not accepted; it must be for client authentication and from tls.client_ca"},
	{alert("expired certificate"), "the client says that the listener's certificate has expired; renew tls.cert"},
	{refusedCertificate, "the client refused the listener's certificate; it must trust the CA of tls.cert, which must cover the bootstrap and advertise hosts"},
	// OpenSSL sends its alert unencrypted when it refuses a certificate in TLS 1.3.
	{says("local error: tls: bad record MAC"), "the client probably refused the listener's certificate; it must trust the CA of tls.cert"},
	{says("unsupported versions"), "the client does not offer TLS 1.2 or later; check its ssl.enabled.protocols"},
}

// Mismatch is a failure that a change of settings would probably mend.
type Mismatch struct {
	Advice string // the same for every failure of its kind
	Err    error
}

func (m Mismatch) Error() string { return fmt.Sprintf("%s (%v)", m.Advice, m.Err) }
func (m Mismatch) Unwrap() error { return m.Err }

// ExplainClient adds the setting that is probably wrong to a failed handshake
// with a broker. Other errors are returned as they are.
func ExplainClient(err error) error { return explain(err, handshakeCauses) }

// ExplainFirstRead does the same for the first request after the handshake,
// which is when TLS 1.3 reports a refused client certificate.
func ExplainFirstRead(err error) error { return explain(err, firstReadCauses) }

// ExplainServer does the same for a failed handshake with a client.
func ExplainServer(err error) error { return explain(err, serverCauses) }

func explain(err error, causes []cause) error {
	if err == nil {
		return nil
	}
	for _, c := range causes {
		if c.fits(err) {
			return Mismatch{c.advice, err}
		}
	}
	return err
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

// says is for the errors to which crypto/tls gives no exported type.
func says(text string) func(error) bool {
	return func(err error) bool { return strings.Contains(err.Error(), text) }
}

func alert(name string) func(error) bool { return says("remote error: tls: " + name) }

func refusedCertificate(err error) bool {
	return alert("bad certificate")(err) || alert("unknown certificate")(err) || alert("unsupported certificate")(err)
}

func expired(err error) bool {
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	return ok && invalid.Reason == x509.Expired
}

func timedOut(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
