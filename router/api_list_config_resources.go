package router

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
)

// ListConfigResources lists what DescribeConfigs would read. Like other
// listings, it does without a cluster that is down.

func (s *session) listConfigResources(ctx context.Context, req *kmsg.ListConfigResourcesRequest) (kmsg.Response, error) {
	if req.Version == 0 {
		req.ResourceTypes = []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}
	}
	answers := inParallel(s.view.clusters, func(c *cluster) (kmsg.Response, error) { return s.read(ctx, c, req) })

	resp := kmsg.NewPtrListConfigResourcesResponse()
	for i, c := range s.view.clusters {
		if err := answers[i].err; err != nil {
			if !errors.Is(err, backend.ErrDown) {
				resp.ErrorCode = s.callFailure(c, req, err, kerr.RequestTimedOut.Code)
			}
			continue
		}
		answer := answers[i].value.(*kmsg.ListConfigResourcesResponse)
		resp.ErrorCode, resp.ThrottleMillis = cmp.Or(resp.ErrorCode, answer.ErrorCode), max(resp.ThrottleMillis, answer.ThrottleMillis)
		shown, complete := s.shownResources(ctx, c, answer)
		if !complete {
			resp.ErrorCode = kerr.RequestTimedOut.Code
		}
		resp.ConfigResources = append(resp.ConfigResources, shown...)
	}
	if resp.ErrorCode != 0 {
		resp.ConfigResources = nil
	}
	return resp, nil
}

func (s *session) shownResources(ctx context.Context, c *cluster, listed *kmsg.ListConfigResourcesResponse) (shown []kmsg.ListConfigResourcesResponseConfigResource, complete bool) {
	var topics []string
	for _, r := range listed.ConfigResources {
		if r.Type == int8(kmsg.ConfigResourceTypeTopic) {
			topics = append(topics, r.Name)
		}
	}
	topicNames, complete := s.resolveVirtualNames(ctx, c, topics)
	for _, r := range listed.ConfigResources {
		if listed.Version == 0 {
			r.Type = int8(kmsg.ConfigResourceTypeClientMetrics)
		}
		var ok bool
		switch kmsg.ConfigResourceType(r.Type) {
		case kmsg.ConfigResourceTypeTopic:
			r.Name, ok = topicNames[r.Name]
		case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
			broker, err := strconv.ParseInt(r.Name, 10, 32)
			node := int32(broker)
			c.ids.NodeToVirtual(&node)
			r.Name, ok = strconv.Itoa(int(node)), err == nil && node >= 0
		case kmsg.ConfigResourceTypeGroupConfig:
			r.Name, ok = s.view.GroupName(r.Name)
			home, _ := s.view.Group(r.Name)
			ok = ok && home.Cluster == c.ID
		case kmsg.ConfigResourceTypeClientMetrics:
			ok = s.view.Operator() && slices.Index(s.view.clusters, c) == 0
		}
		if ok {
			shown = append(shown, r)
		}
	}
	return shown, complete
}
