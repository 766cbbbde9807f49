package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sockets returns the two ends of a loopback connection.
func sockets(t *testing.T) (client, server net.Conn) {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	client = must(new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String()))
	server = must(listener.Accept())
	deadline := time.Now().Add(20 * time.Second)
	check(t, errors.Join(listener.Close(), client.SetDeadline(deadline), server.SetDeadline(deadline)))
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

type link struct {
	client, server       *tls.Conn
	clientErr, serverErr error
}

func connect(t *testing.T, client, server *tls.Config) *link {
	clientEnd, serverEnd := sockets(t)
	return (&link{client: tls.Client(clientEnd, client), server: tls.Server(serverEnd, server)}).ping()
}

// ping has the client read, which is when it learns of a refused certificate.
func (l *link) ping() *link {
	written := make(chan struct{})
	go func() {
		_, l.serverErr = l.server.Write([]byte{1})
		close(written)
	}()
	_, l.clientErr = l.client.Read(make([]byte, 1))
	<-written
	return l
}

func (l *link) err() error { return errors.Join(l.clientErr, l.serverErr) }

// mount is a directory that is replaced by swapping a symlink, as in Kubernetes.
type mount string

func (m mount) path(name string) string { return filepath.Join(string(m), "data", name) }

func (m mount) swap(t *testing.T, ca *testauth.CA, pair testauth.Pair) {
	dir, next := t.TempDir(), filepath.Join(string(m), "next")
	for name, from := range map[string]string{"ca": ca.File, "cert": pair.Cert, "key": pair.Key} {
		check(t, os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(from)), 0o600))
	}
	check(t, os.Symlink(dir, next))
	check(t, os.Rename(next, m.path("")))
}

// bothSides makes a listener's and a cluster's configuration from one set of files.
func bothSides(t *testing.T, ca *testauth.CA, log *zap.Logger) (mount, *tls.Config, func(string) *tls.Config) {
	files := mount(t.TempDir())
	files.swap(t, ca, ca.Server())
	return files,
		must(Server(config.ServerTLS{Cert: files.path("cert"), Key: files.path("key"), ClientCA: files.path("ca")}, log)),
		must(Client(config.ClientTLS{Cert: files.path("cert"), Key: files.path("key"), CA: files.path("ca")}, log))
}

// peer is the other side, as client or as a server that requires a certificate.
func peer(trusts *testauth.CA, presents ...testauth.Pair) *tls.Config {
	cfg := trusts.TLS(presents...)
	cfg.ServerName, cfg.ClientAuth = "localhost", tls.RequireAndVerifyClientCert
	return cfg
}

func TestSwappedFilesServeNewConnectionsAndOldOnesLive(t *testing.T) {
	before, after := testauth.NewCA(t), testauth.NewCA(t)
	files, server, client := bothSides(t, before, zap.NewNop())
	oldPeer := peer(before, before.Server())
	inbound, outbound := connect(t, oldPeer, server), connect(t, client("localhost"), oldPeer)

	files.swap(t, after, after.Server())
	newPeer := peer(after, after.Server())
	check(t, connect(t, newPeer, server).err())
	check(t, connect(t, client("localhost"), newPeer).err())
	check(t, inbound.ping().err())
	check(t, outbound.ping().err())
	if connect(t, peer(after, before.Server()), server).serverErr == nil || connect(t, client("localhost"), peer(after, before.Server())).clientErr == nil {
		t.Error("the old CA is still trusted")
	}
}

func TestResumingDoesNotOutliveTheClientCA(t *testing.T) {
	ca := testauth.NewCA(t)
	files, server, _ := bothSides(t, ca, zap.NewNop())
	client := peer(ca, ca.Client("etl-1"))
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	check(t, connect(t, client, server).err())
	if state := connect(t, client, server).server.ConnectionState(); !state.DidResume || len(state.VerifiedChains) == 0 {
		t.Fatal("the session did not resume with its verified certificate")
	}
	files.swap(t, testauth.NewCA(t), ca.Server())
	if connect(t, client, server).serverErr == nil {
		t.Error("a client of the withdrawn CA got in")
	}
}

func TestBrokenFilesAreReportedOnceAndNotUsed(t *testing.T) {
	ca := testauth.NewCA(t)
	other := must(os.ReadFile(ca.Server().Cert))
	cutShort := func(old []byte) []byte { return slices.Concat(old, other[:100]) }
	for _, row := range []struct {
		name, file string
		content    func(old []byte) []byte // nil removes the file
	}{
		{"a mismatched pair", "cert", func([]byte) []byte { return other }},
		{"half a key", "key", func(old []byte) []byte { return old[:100] }},
		{"half a chain", "cert", cutShort},
		{"half a bundle", "ca", cutShort},
		{"an empty CA", "ca", func([]byte) []byte { return nil }},
		{"a missing key", "key", nil},
	} {
		t.Run(row.name, func(t *testing.T) {
			core, logs := observer.New(zap.WarnLevel)
			files, server, client := bothSides(t, ca, zap.New(core))
			path := files.path(row.file)
			if row.content == nil {
				check(t, os.Remove(path))
			} else {
				check(t, os.WriteFile(path, row.content(must(os.ReadFile(path))), 0o600))
			}
			for range 3 {
				check(t, connect(t, client("localhost"), server).err())
			}
			if logs.Len() != 2 {
				t.Errorf("got %v; want one warning from each side", logs.All())
			}
			_, err := Server(config.ServerTLS{Cert: files.path("cert"), Key: files.path("key"), ClientCA: files.path("ca")}, zap.NewNop())
			wantText(t, err, path)
		})
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v; want an error with %q", err, text)
	}
}

func TestFailuresNameTheSettingOnBothSides(t *testing.T) {
	ca, other := testauth.NewCA(t), testauth.NewCA(t)
	good := ca.Server()
	lapsed := ca.Issue(x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(-time.Hour)})
	const clientRefused, brokerRefused = "the client refused the listener's", "the broker refused weaver's"
	for _, row := range []struct {
		name                   string
		server, client         testauth.Pair
		serverName             string
		clientSays, serverSays string
	}{
		{"server_name replaces the host", ca.Server("kafka.test"), good, "kafka.test", "<nil>", "<nil>"},
		{"the server's CA is unknown", other.Server(), good, "", "set the cluster's tls.ca", clientRefused},
		{"the server has another name", ca.Server("kafka.test"), good, "", "tls.server_name", clientRefused},
		{"the server's has expired", lapsed, good, "", "has expired or is not valid yet;", clientRefused},
		{"the client has none", good, testauth.Pair{}, "", "wants a client certificate", "sent no certificate"},
		{"the client's CA is unknown", good, other.Client("etl-1"), "", brokerRefused, "add that CA"},
		{"the client's has expired", good, lapsed, "", "renew the cluster's tls.cert", "has expired or is not valid yet;"},
	} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			t.Run(row.name+"/"+tls.VersionName(version), func(t *testing.T) {
				server := must(Server(config.ServerTLS{Cert: row.server.Cert, Key: row.server.Key, ClientCA: ca.File}, zap.NewNop()))
				client := must(Client(config.ClientTLS{CA: ca.File, Cert: row.client.Cert, Key: row.client.Key, ServerName: row.serverName}, zap.NewNop()))("localhost")
				client.MaxVersion = version
				l := connect(t, client, server)
				wantText(t, ExplainClient(l.clientErr), row.clientSays)
				wantText(t, ExplainServer(l.serverErr), row.serverSays)
				if !errors.Is(ExplainClient(l.clientErr), l.clientErr) {
					t.Error("the cause is lost")
				}
			})
		}
	}
}

func TestPlaintextAndOldPeers(t *testing.T) {
	ca := testauth.NewCA(t)
	_, server, client := bothSides(t, ca, zap.NewNop())
	apiVersions := []byte{0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0xff, 0xff}

	near, far := sockets(t)
	must(far.Write(apiVersions))
	wantText(t, ExplainServer(tls.Server(near, server).HandshakeContext(t.Context())), "security.protocol")

	near, far = sockets(t)
	must(far.Write(apiVersions))
	wantText(t, ExplainClient(tls.Client(near, client("localhost")).HandshakeContext(t.Context())), "does not speak TLS")

	// A plaintext broker reads the hello as an oversized frame, and closes.
	near, far = sockets(t)
	go func() {
		_, _ = io.ReadFull(far, make([]byte, 4))
		_ = far.Close()
	}()
	wantText(t, ExplainClient(tls.Client(near, client("localhost")).HandshakeContext(t.Context())), "a plaintext port")

	old := peer(ca, ca.Server())
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	wantText(t, ExplainServer(connect(t, old, server).serverErr), "TLS 1.2 or later")
	wantText(t, ExplainClient(connect(t, client("localhost"), old).clientErr), "TLS 1.2 or later")
}

func TestDefaults(t *testing.T) {
	ca := testauth.NewCA(t)
	pair := ca.Server()
	server := must(Server(config.ServerTLS{Cert: pair.Cert, Key: pair.Key}, zap.NewNop()))
	check(t, connect(t, peer(ca), server).err())

	client := must(Client(config.ClientTLS{}, zap.NewNop()))("localhost")
	wantText(t, ExplainClient(connect(t, client, server).clientErr), "tls.ca")
	if !client.DynamicRecordSizingDisabled || !must(server.GetConfigForClient(nil)).DynamicRecordSizingDisabled {
		t.Error("records start small")
	}
}
