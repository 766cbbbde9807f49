package main

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
)

func (s *served) getReadinessStatus() int {
	resp, err := http.Get("http://" + testport.Addr(s.base+1) + "/readyz")
	s.must(err)
	s.must(resp.Body.Close())
	return resp.StatusCode
}

func TestDrainDelayAppliesOnlyWhereABalancerMayNeedIt(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, config        string
		signal              syscall.Signal
		isPolled, isDrained bool
	}{
		{"SIGTERM while /readyz is polled", "", syscall.SIGTERM, true, true},
		{"SIGTERM while nothing polls", "", syscall.SIGTERM, false, false},
		{"Ctrl-C", "limits: {drain: 1h}", syscall.SIGINT, true, false},
		{"an explicit delay while nothing polls", "limits: {drain: 1h}", syscall.SIGTERM, false, true},
		{"an explicit zero", "limits: {drain: 0s}", syscall.SIGTERM, true, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newServed(t)
			s.write("weaver.yaml", tc.config)
			s.start()
			if tc.isPolled && s.getReadinessStatus() != http.StatusOK {
				t.Fatal("weaver is not ready")
			}
			s.must(s.cmd.Process.Signal(tc.signal))
			if !tc.isDrained {
				s.must(s.cmd.Wait())
				if strings.Contains(s.log(), "draining") {
					t.Error("weaver waited for a drain delay")
				}
				return
			}
			s.awaitLog("draining", 1)
			if status := s.getReadinessStatus(); status != http.StatusServiceUnavailable {
				t.Errorf("/readyz returned %d, expected 503", status)
			}
			testcluster.Do[*kmsg.MetadataResponse](s.dial(s.base), 12, kmsg.NewPtrMetadataRequest())
			s.must(s.cmd.Process.Signal(syscall.SIGTERM))
			if err := s.cmd.Wait(); err == nil {
				t.Error("a second signal did not end the process")
			}
		})
	}
}
