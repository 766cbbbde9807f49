package router

// A write must not take effect unless its audit line can be logged. While the
// log's output is blocked, a request that would be audited is rejected before it
// reaches a cluster. Its connection closes, which every client retries.

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/logqueue"
)

// auditTimeout bounds an admin write's wait for the log's output, before it runs and again after.
const auditTimeout = 2 * time.Second

// handleAudited runs handle, unless req may write something that cannot be audited.
func (s *session) handleAudited(ctx context.Context, req kmsg.Request, handle func() (kmsg.Response, error)) (kmsg.Response, error) {
	if isImplicitWrite(req) && !s.hasAuditCapacity() {
		return nil, newAuditError(req)
	}
	if !isAdminWrite(req) {
		return handle()
	}
	queue := logqueue.FromLogger(s.router.log)
	if waitForLog(ctx, queue.WaitWritable) != nil {
		return nil, newAuditError(req)
	}
	resp, err := handle()
	// An acknowledged write is then in the log even after SIGKILL. On a timeout its lines stay queued.
	_ = waitForLog(ctx, queue.Flush)
	return resp, err
}

func waitForLog(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	return wait(ctx)
}

// hasAuditCapacity reports whether a write that must not wait for the log may
// run. Half of the queue is reserved for the writes that are already running.
func (s *session) hasAuditCapacity() bool {
	return logqueue.FromLogger(s.router.log).AuditBytes() < logqueue.MaxAuditBytes/2
}

func newAuditError(req kmsg.Request) error {
	return fmt.Errorf("%s was rejected, as its audit line cannot be written; check the process that reads weaver's standard error", kmsg.NameForKey(req.Key()))
}

func isAdminWrite(req kmsg.Request) bool {
	switch kmsg.Key(req.Key()) {
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.DeleteRecords,
		kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas,
		kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.AlterReplicaLogDirs,
		kmsg.DeleteGroups, kmsg.OffsetDelete, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets:
		return true
	}
	return false
}

// isImplicitWrite reports whether req is an application's ordinary request that is sometimes audited.
func isImplicitWrite(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.OffsetCommitRequest:
		return req.Generation < 0
	case *kmsg.StreamsGroupHeartbeatRequest:
		return req.Topology != nil
	}
	return false
}
