//go:build interop

package interop

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/internal/wire"
)

// metadataConn sends Metadata requests on one connection, and ignores throttle times as a misbehaving client does.
type metadataConn struct {
	net.Conn
	t        *testing.T
	clientID string
}

func dialMetadataConn(t *testing.T, address, clientID string) metadataConn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return metadataConn{conn, t, clientID}
}

// requestTopic returns the response's throttle time. The topic must have a leader, which it lacks if weaver takes its cluster for slow.
func (c metadataConn) requestTopic(topic string) (time.Duration, error) {
	req := wire.Request{ClientID: &c.clientID, Body: &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}}
	if _, err := c.Write(req.Frame()); err != nil {
		return 0, err
	}
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return 0, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return 0, err
	}
	decoded, err := req.DecodeResponse(frame)
	if err != nil {
		return 0, err
	}
	resp := decoded.(*kmsg.MetadataResponse)
	if described := resp.Topics[0]; described.ErrorCode != 0 || described.Partitions[0].Leader < 0 {
		return 0, fmt.Errorf("%s has no leader (%w)", topic, kerr.ErrorForCode(described.ErrorCode))
	}
	return time.Duration(resp.ThrottleMillis) * time.Millisecond, nil
}

// requestInLoop may run in any goroutine.
func (c metadataConn) requestInLoop(topic string, duration time.Duration) (requestCount int, totalThrottleTime time.Duration) {
	for start := time.Now(); time.Since(start) < duration; requestCount++ {
		throttleTime, err := c.requestTopic(topic)
		if err != nil {
			c.t.Error(err)
			break
		}
		totalThrottleTime += throttleTime
	}
	return requestCount, totalThrottleTime
}

// requestUntilThrottled returns when the quota gives the longest throttle time that it can, which is a second.
func (c metadataConn) requestUntilThrottled(topic string) {
	for {
		throttleTime, err := c.requestTopic(topic)
		must(c.t, err)
		if throttleTime >= time.Second {
			return
		}
	}
}

// setRequestQuota gives one entity a request quota that any single request exceeds. A nil name is the default entity.
func setRequestQuota(t *testing.T, c *kafkarig.Cluster, entityType string, name *string) {
	results, err := newAdmin(t, c).AlterClientQuotas(patiently(t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: entityType, Name: name}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "request_percentage", Value: 0.0001}},
	}})
	must(t, err)
	must(t, results[0].Err)
}

// countClusterRequests reads weaver_cluster_requests_total.
func countClusterRequests(t *testing.T, w *weaver, cluster, api string) int {
	body, err := w.getHTTPBody("/metrics")
	must(t, err)
	match := regexp.MustCompile(fmt.Sprintf(`(?m)^weaver_cluster_requests_total\{api=%q,cluster=%q\} (\d+)$`, api, cluster)).FindStringSubmatch(body)
	if match == nil {
		t.Fatalf("the metrics have no count of %s for %s", api, cluster)
	}
	count, err := strconv.Atoi(match[1])
	must(t, err)
	return count
}

func TestARequestQuotaHoldsThroughWeaver(t *testing.T) {
	t.Parallel()
	const loopTime = 6 * time.Second
	onLondon, onTokyo := unique("orders"), unique("payments")
	createTopic(t, london, onLondon, 1)
	createTopic(t, tokyo, onTokyo, 1)
	w := newWeaver(t)
	w.WriteConfig("http: %q\ntopics: [{name: %s, cluster: london}, {name: %s, cluster: tokyo}]", w.getHTTPAddress(), onLondon, onTokyo)
	w.Start()
	// Each new connection to a broker starts with ApiVersions.
	countDials := func(t *testing.T) int { return countClusterRequests(t, w, "tokyo", "ApiVersions") }
	clientID := unique("throttled")
	setRequestQuota(t, tokyo, "client-id", &clientID)
	direct := dialMetadataConn(t, tokyo.Bootstrap(), clientID)
	direct.requestUntilThrottled(onTokyo)

	t.Run("on one connection", func(t *testing.T) {
		var directCount int
		var control sync.WaitGroup
		control.Go(func() { directCount, _ = direct.requestInLoop(onTokyo, loopTime) })
		dialCount := countDials(t)
		requestCount, totalThrottleTime := dialMetadataConn(t, w.Bootstrap(), clientID).requestInLoop(onTokyo, loopTime)
		dialCount = countDials(t) - dialCount
		control.Wait()
		t.Logf("%d requests on %d new connections, with %s of throttle time; %d directly", requestCount, dialCount, totalThrottleTime, directCount)
		// The margins are for a hedged read and a refresh of the versions.
		if requestCount > directCount+2 || dialCount > 3 || totalThrottleTime < loopTime/2 {
			t.Error("expected as many requests as directly, one connection, and the throttle times")
		}
	})

	t.Run("on many connections, while another client ID carries on", func(t *testing.T) {
		const connectionCount, loopTime = 16, 2 * time.Second
		dialMetadataConn(t, w.Bootstrap(), clientID).requestUntilThrottled(onTokyo)
		dialCount := countDials(t)
		var requestCount atomic.Int64
		var loops sync.WaitGroup
		for range connectionCount {
			conn := dialMetadataConn(t, w.Bootstrap(), clientID)
			loops.Go(func() { // the last waits for longer than a lookup's timeout
				count, _ := conn.requestInLoop(onTokyo, loopTime)
				requestCount.Add(int64(count))
			})
		}
		otherCount, otherThrottleTime := dialMetadataConn(t, w.Bootstrap(), "other").requestInLoop(onTokyo, loopTime)
		loops.Wait()
		dialCount = countDials(t) - dialCount
		t.Logf("%d requests on %d new connections; %d by the other client ID", requestCount.Load(), dialCount, otherCount)
		if dialCount > 8 || requestCount.Load() > 2*connectionCount || otherCount < 10 || otherThrottleTime > 0 {
			t.Error("expected four connections for the throttled client ID, and no delay for the other")
		}
	})

	t.Run("without delaying another cluster", func(t *testing.T) {
		clientID := unique("throttled")
		setRequestQuota(t, tokyo, "client-id", &clientID)
		bootstrap := dialMetadataConn(t, w.Bootstrap(), clientID)
		bootstrap.requestUntilThrottled(onTokyo)
		if count, throttleTime := bootstrap.requestInLoop(onLondon, 800*time.Millisecond); count < 2 || throttleTime > 0 {
			t.Errorf("after tokyo's throttle, london's topic had %d responses with %s of throttle time", count, throttleTime)
		}
		// A client would pause this connection, and with it its Produce requests to london.
		atLondon := dialMetadataConn(t, testport.Addr(w.Port+100*london.ID), clientID)
		if count, throttleTime := atLondon.requestInLoop(onTokyo, 800*time.Millisecond); count < 2 || throttleTime > 0 {
			t.Errorf("a broker of london gave %d responses with %s of throttle time", count, throttleTime)
		}
	})
	expectNoOutage(t, w)
}

func expectNoOutage(t *testing.T, w *weaver) {
	t.Helper()
	if line := regexp.MustCompile(`.*(cluster is down|slow to answer).*`).FindString(w.Log()); line != "" {
		t.Errorf("weaver took load for a failure: %s", line)
	}
}
