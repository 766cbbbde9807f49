package server_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/topic-weaver/weaver/internal/server"
	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestStuckEventLoopFailsBothHealthChecks(t *testing.T) {
	w := watch(t, withHTTP)
	w.Stop()
	// An event loop logs each close, so a logger that blocks stops it.
	unblocked := make(chan struct{})
	unblock := sync.OnceFunc(func() { close(unblocked) })
	core, _ := observer.New(zap.WarnLevel)
	running, err := server.Start(w.Router.Config(), zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Message == "connection closed" {
			<-unblocked
		}
		return nil
	})))
	if err != nil {
		t.Fatal(err)
	}
	defer running.Shutdown(context.Background())
	defer unblock()
	w.Weaver = &testcluster.Weaver{Server: running, Bootstrap: w.Bootstrap}
	waitForStatus := func(expected int) {
		for _, path := range []string{"/healthz", "/readyz"} {
			testcluster.Eventually(t, fmt.Sprint(path, " returns ", expected), func() bool {
				resp, _ := w.ask(http.MethodGet, "", path)
				return resp.StatusCode == expected
			})
		}
	}
	waitForStatus(http.StatusOK)

	conn, err := net.Dial("tcp", w.Bootstrap)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\n\r\n")
	waitForStatus(http.StatusServiceUnavailable)
	unblock()
	waitForStatus(http.StatusOK)
}
