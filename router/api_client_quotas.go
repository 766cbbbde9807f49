package router

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// Quotas name a cluster's own users, client IDs and client addresses. No field
// picks a cluster, so only a view of one cluster has them.

func (s *session) quotaCluster() (*cluster, verdict) {
	if refusal := s.operatorOnly("quota", ""); refusal.failed() {
		return nil, refusal
	}
	if len(s.view.clusters) != 1 {
		return nil, s.refusal(kerr.PolicyViolation, "quota", "", "a quota names no cluster; use a view of one cluster, or the cluster directly")
	}
	return s.view.clusters[0], verdict{}
}

func (s *session) describeClientQuotas(ctx context.Context, req *kmsg.DescribeClientQuotasRequest) (kmsg.Response, error) {
	c, failure := s.quotaCluster()
	if !failure.failed() {
		answer, err := s.read(ctx, c, req)
		if resp, ok := answer.(*kmsg.DescribeClientQuotasResponse); ok {
			resp.ErrorMessage = translate.Message(resp.ErrorCode, resp.ErrorMessage, "", "")
			return resp, nil
		}
		failure = s.silence(c, req, err)
	}
	return &kmsg.DescribeClientQuotasResponse{ErrorCode: failure.code, ErrorMessage: failure.message}, nil
}

func (s *session) alterClientQuotas(ctx context.Context, req *kmsg.AlterClientQuotasRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	c, failure := s.quotaCluster()
	if !failure.failed() {
		if answer, err := s.write(ctx, c, req); err != nil {
			failure = s.silence(c, req, err)
		} else {
			resp = answer.(*kmsg.AlterClientQuotasResponse)
		}
	}
	for i := range resp.Entries {
		entry := &resp.Entries[i]
		entry.ErrorMessage = translate.Message(entry.ErrorCode, entry.ErrorMessage, "", "")
	}
	if failure.failed() {
		for _, asked := range req.Entries {
			entry := kmsg.AlterClientQuotasResponseEntry{ErrorCode: failure.code, ErrorMessage: failure.message}
			for _, entity := range asked.Entity {
				entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasResponseEntryEntity(entity))
			}
			resp.Entries = append(resp.Entries, entry)
		}
	}
	for _, entry := range resp.Entries {
		about := subject{kind: "quota", name: quotaName(entry.Entity), cluster: c, rule: "operator"}
		s.audit(req, about, entry.ErrorCode, flag("validate_only", req.ValidateOnly))
	}
	return resp, nil
}

func quotaName(entity []kmsg.AlterClientQuotasResponseEntryEntity) string {
	var parts []string
	for _, part := range entity {
		if part.Name == nil {
			parts = append(parts, "default "+part.Type)
		} else {
			parts = append(parts, fmt.Sprintf("%s %q", part.Type, *part.Name))
		}
	}
	return strings.Join(parts, ", ")
}
