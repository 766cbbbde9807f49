//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

// haproxyConfig has the default check timing. Without a port, a server gets the one that the client connected to.
const haproxyConfig = `
defaults
  mode tcp
  timeout connect 5s
  timeout client 11m
  timeout server 11m
listen weaver
  bind 127.0.0.1:%[1]d
  bind 127.0.0.1:%[2]d
  balance roundrobin
  option httpchk GET /readyz
  server first 127.0.0.2 check port %[3]d
  server second 127.0.0.3 check port %[3]d
  log stderr format raw local0 notice
`

func TestNewProducersSurviveRollingRestartsBehindHAProxy(t *testing.T) {
	t.Parallel()
	topic, port := unique("orders"), testport.Block(t)
	createTopic(t, tokyo, topic, 1)
	var weavers []*weaver
	for _, host := range []string{"127.0.0.2", "127.0.0.3"} {
		w := newWeaverAt(t, host, port)
		w.WriteConfig("http: %s\ntopics: [{name: %s, cluster: tokyo}]\n%s", w.getHTTPAddress(), topic, kafkarig.ClustersYAML(tokyo))
		w.Start()
		weavers = append(weavers, w)
	}
	configFile := filepath.Join(t.TempDir(), "haproxy.cfg")
	must(t, os.WriteFile(configFile, fmt.Appendf(nil, haproxyConfig, port, port+200, port+1), 0o600))
	haproxy := startProgram(t, kafkarig.Command(t.Context(), "haproxy", "-db", "-f", configFile))
	eventually(t, func() error {
		conn, err := net.Dial("tcp", testport.Addr(port))
		if err != nil {
			return err
		}
		return conn.Close()
	})

	var producers sync.WaitGroup
	var sentCount atomic.Int64
	running, stop := context.WithCancel(t.Context())
	defer producers.Wait()
	defer stop()
	for range 4 {
		producers.Go(func() {
			for running.Err() == nil {
				client, err := kgo.NewClient(kgo.SeedBrokers(testport.Addr(port)))
				if err == nil {
					err = client.ProduceSync(patiently(t), &kgo.Record{Topic: topic}).FirstErr()
					client.Close()
				}
				if err != nil {
					t.Errorf("a new producer failed: %v", err)
				}
				sentCount.Add(1)
				time.Sleep(10 * time.Millisecond) // limits the rate, as each connection takes a local port
			}
		})
	}
	// The default delay applies once HAProxy has polled an instance, which it staggers over one interval.
	time.Sleep(3 * time.Second)
	for i, w := range weavers {
		must(t, w.Signal(syscall.SIGTERM))
		must(t, w.Wait(patiently(t)))
		mustContain(t, w.Log(), `"msg":"draining"`)
		serverName := []string{"first", "second"}[i]
		// HAProxy stopped sending connections because of /readyz, not because the ports had closed.
		mustContain(t, haproxy.Stderr(), serverName+" is DOWN, reason: Layer7 wrong status, code: 503")
		w.Start()
		eventually(t, func() error {
			if !strings.Contains(haproxy.Stderr(), serverName+" is UP") {
				return errors.New("HAProxy has not marked the instance up")
			}
			return nil
		})
	}
	stop()
	producers.Wait()
	if stored := endOffsets(t, tokyo, topic)[0]; stored != sentCount.Load() || stored < 100 {
		t.Errorf("%d records are stored for %d producers, expected the same number and at least 100", stored, sentCount.Load())
	}
	t.Logf("%d producers", sentCount.Load())
}
