package backend_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/testcluster"
)

// panickingRequest panics when it is encoded for the second time, which is in the hedge's goroutine.
type panickingRequest struct {
	*kmsg.DescribeClusterRequest
	encodeCount *atomic.Int32
}

func (r *panickingRequest) AppendTo(frame []byte) []byte {
	if r.encodeCount.Add(1) == 2 {
		panic("a bug in encoding")
	}
	return r.DescribeClusterRequest.AppendTo(frame)
}

func TestAPanicInAHedgedReadFailsOnlyThatRead(t *testing.T) {
	london := testcluster.New(t, "london")
	london.ControlKey(kmsg.DescribeCluster.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		london.SleepControl(func() { <-t.Context().Done() })
		return nil, nil, false
	})
	core, logs := observer.New(zap.ErrorLevel)
	cluster, err := backend.NewCluster(config.Cluster{Bootstrap: london.ListenAddrs()}, backend.Hooks{Changes: new(atomic.Uint64)}, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	cluster.Watch()
	defer cluster.Close()

	ctx := testcluster.Context(t)
	_, err = cluster.Default.Read(ctx, nil, &panickingRequest{kmsg.NewPtrDescribeClusterRequest(), new(atomic.Int32)})
	if err == nil || ctx.Err() != nil {
		t.Errorf("expected the read to fail before its timeout, got %v", err)
	}
	if logs.Len() != 1 {
		t.Fatalf("expected one error in the log, got %v", logs.All())
	}
	if fields := fmt.Sprint(logs.All()[0].ContextMap()); !strings.Contains(fields, "a bug in encoding") || !strings.Contains(fields, "(*panickingRequest).AppendTo") {
		t.Errorf("expected the panic value and its stack, got %s", fields)
	}
	if _, err := cluster.Default.Read(ctx, nil, backend.NewMetadataRequest()); err != nil {
		t.Errorf("the next read failed: %v", err)
	}
}
