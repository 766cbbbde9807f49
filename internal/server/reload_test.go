package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/server"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
)

func TestAReloadRefusesBrokerIDsThatWouldStopTheNextStart(t *testing.T) {
	t.Parallel()
	london, base := testcluster.New(t, "london"), testport.Block(t)
	with := func(ids string) func() (*config.Config, error) {
		return func() (*config.Config, error) {
			return config.Parse("weaver.yaml", fmt.Appendf(nil,
				"listeners: [{address: '0.0.0.0:%d', advertise: localhost, broker_ports: %[1]d, sasl: [PLAIN]}]\nusers: {app: {password: x}}\n"+
					"clusters: {london: {id: 1, bootstrap: %q, broker_ids: [%s]}}", base, london.ListenAddrs()[0], ids))
		}
	}
	cfg, err := with("0-2")()
	if err != nil {
		t.Fatal(err)
	}
	w := testcluster.Start(t, cfg)
	if err := w.Reload(with("0, 1, 3")); err == nil || !strings.Contains(err.Error(), "brokers [2] have no port") {
		t.Errorf("got %v, want a refusal that names broker 2", err)
	}
	if ports := w.Listeners[0].Ports(); !slices.Equal(ports, []int{base + 100, base + 101, base + 102}) {
		t.Errorf("the refused reload left the ports %v", ports)
	}
	if err := w.Reload(with("0-3")); err != nil {
		t.Error(err)
	}
}

func TestAFailedStartNamesEveryPortSetting(t *testing.T) {
	t.Parallel()
	_, err := server.Start(testcluster.Weave(t, "", testcluster.New(t, "london")).Router.Config(), zap.NewNop())
	if err == nil || !strings.Contains(err.Error(), "--listen") || !strings.Contains(err.Error(), "--broker-ports") {
		t.Errorf("got %v", err)
	}
}

func TestAStartDuringAnOutageAdvisesASnapshot(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo")
	tokyo.Stop()
	if lines := testcluster.Weave(t, "", london, tokyo).Logged("set snapshot"); len(lines) != 1 || !strings.Contains(lines[0], "tokyo") {
		t.Errorf("got %q, want one warning about tokyo", lines)
	}
}
