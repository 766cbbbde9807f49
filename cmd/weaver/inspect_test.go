package main

import (
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
)

// TestInspectionScripts runs the commands that ask clusters. Each cluster's address is in a variable.
func TestInspectionScripts(t *testing.T) {
	ca := testauth.NewCA(t)
	pair := ca.Server("127.0.0.1")
	cert, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		t.Fatal(err)
	}
	london := testcluster.New(t, "london", kfake.SeedTopics(3, "orders", "audit-log", "both", "hr-pay"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(2, "payments-v2", "invoices", "both"))
	secured := testcluster.New(t, "secured", kfake.TLS(&tls.Config{Certificates: []tls.Certificate{cert}}),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "weaver", "right-password"))
	closed := testport.Block(t)
	// Its second broker is advertised at an address where nothing listens.
	astray := testcluster.New(t, "astray", kfake.NumBrokers(1))
	own := astray.ListenAddrs()[0]
	astray.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		astray.KeepControl()
		resp := req.ResponseKind().(*kmsg.MetadataResponse)
		for id, address := range map[int32]string{0: own, 100: testport.Addr(closed)} {
			tcp, _ := net.ResolveTCPAddr("tcp", address)
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: "127.0.0.1", Port: int32(tcp.Port)})
		}
		return resp, nil, true
	})

	// Like a KRaft controller, it speaks Kafka's protocol but has no Metadata.
	controller := testcluster.New(t, "controller", kfake.NumBrokers(1))
	controller.ControlKey(int16(kmsg.ApiVersions), func(req kmsg.Request) (kmsg.Response, error, bool) {
		controller.KeepControl()
		resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
		resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MaxVersion: req.GetVersion()}}
		return resp, nil, true
	})

	testscript.Run(t, testscript.Params{
		Dir: "testdata/inspect", RequireExplicitExec: true, UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			base, release, err := testport.Reserve()
			if err != nil {
				return err
			}
			env.Defer(release)
			env.Setenv("PORT", strconv.Itoa(base))
			env.Setenv("CLOSED", testport.Addr(closed))
			env.Setenv("CA", ca.File)
			env.Setenv("GODEBUG", "netdns=go") // which refuses a malformed name without asking a server
			for _, c := range []*testcluster.Cluster{london, tokyo, secured, astray, controller} {
				env.Setenv(strings.ToUpper(c.Name), c.ListenAddrs()[0])
			}
			env.Setenv("LONDON_TOO", london.ListenAddrs()[1])
			return nil
		},
	})
}
