package router

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

// A streams group (KIP-1071) lives on its home, whose broker assigns its tasks
// and creates its internal topics. Only a join carries the topology, so that is
// where the map is applied. Tasks name no topics, and pass as they are.

func (s *session) streamsGroupHeartbeat(ctx context.Context, req *kmsg.StreamsGroupHeartbeatRequest) (kmsg.Response, error) {
	failed := kmsg.NewPtrStreamsGroupHeartbeatResponse()
	failed.Status = []kmsg.StreamsGroupHeartbeatResponseStatus{}
	h, ok := s.group(req.Group)
	if !ok {
		failed.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return failed, nil
	}
	req.Group = h.key.ID

	var toCreate []place
	if req.Topology != nil {
		if toCreate, failed.ErrorCode, failed.ErrorMessage = s.admitTopology(ctx, h, req); failed.ErrorCode != 0 {
			return failed, nil
		}
	}
	answer, code := s.askAtHome(ctx, h, req)
	if answer == nil {
		failed.ErrorCode = code
		return failed, nil
	}
	resp := answer.(*kmsg.StreamsGroupHeartbeatResponse)
	for _, p := range toCreate {
		s.audit(req, p.subject(), resp.ErrorCode, zap.String("created_for_group", clipped(h.name)))
	}
	resp.ErrorMessage = s.withhold(h, resp.ErrorMessage)
	for i := range resp.Status {
		s.restate(ctx, h, &resp.Status[i])
	}
	if complete := s.showEndpoints(ctx, h, resp.PartitionsByUserEndpoint); !complete {
		// The member keeps its old endpoint epoch, so the coordinator sends the endpoints again.
		resp.PartitionsByUserEndpoint, resp.EndpointInformationEpoch = nil, req.EndpointInformationEpoch
	}
	return resp, nil
}

// withhold logs a coordinator's text in place of passing it on, as it may quote any backend name.
func (s *session) withhold(h home, text *string) *string {
	if text != nil && *text != "" {
		s.log().Info("a coordinator's message is withheld from the client", zap.String("group", clipped(h.name)),
			zap.String("cluster", h.cluster.Name), zap.String("message", *text))
	}
	return nil
}

// statusTexts has weaver's own words for each status. A broker's quote backend names.
var statusTexts = map[int8]string{
	1: "Source topics are missing",
	2: "Topics have the wrong number of partitions",
	3: "Internal topics are missing",
}

// topicFreeStatuses are a stale topology, a shutdown, a delayed assignment and missing client tags.
var topicFreeStatuses = []int8{0, 4, 5, 6}

// restate replaces a status's text with one that lists, by the clients' names,
// the topics of the group that it mentions.
func (s *session) restate(ctx context.Context, h home, status *kmsg.StreamsGroupHeartbeatResponseStatus) {
	if slices.Contains(topicFreeStatuses, status.StatusCode) {
		return
	}
	detail := status.StatusDetail
	s.withhold(h, &detail)
	status.StatusDetail = statusTexts[status.StatusCode]

	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(detail, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;:=()[]{}", r) }) {
		words[word], words[strings.TrimSuffix(word, ".")] = true, true
	}
	group := s.streamsGroupAtHome(ctx, h, *kmsg.NewPtrStreamsGroupDescribeRequest())
	names, _ := s.namesInTopology(ctx, h, topicsInGroup(&group)) // the text is only a hint
	maps.DeleteFunc(names, func(topic, _ string) bool { return !words[topic] })
	if len(names) > 0 && status.StatusDetail != "" {
		status.StatusDetail += ": " + strings.Join(slices.Sorted(maps.Values(names)), ", ")
	}
}

// showEndpoints renames the partitions that each instance serves to interactive queries.
// complete is false if it omitted a topic whose visibility is unknown.
func (s *session) showEndpoints(ctx context.Context, h home, endpoints []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint) (complete bool) {
	type (
		active  = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition
		standby = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition
	)
	var topics []string
	for _, endpoint := range endpoints {
		for _, served := range endpoint.ActivePartitions {
			topics = append(topics, served.Topic)
		}
		for _, served := range endpoint.StandbyPartitions {
			topics = append(topics, served.Topic)
		}
	}
	names, complete := s.namesInTopology(ctx, h, topics)
	for i := range endpoints {
		endpoint := &endpoints[i]
		endpoint.ActivePartitions = renameItems(endpoint.ActivePartitions, names, func(p *active) *string { return &p.Topic })
		endpoint.StandbyPartitions = renameItems(endpoint.StandbyPartitions, names, func(p *standby) *string { return &p.Topic })
	}
	return complete
}
