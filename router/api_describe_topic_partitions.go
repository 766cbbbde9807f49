package router

// DescribeTopicPartitions v0 (KIP-966) pages in the order of names, which
// renaming changes. So weaver chooses each page from Metadata, and asks the
// clusters only about the topics on it.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// maxPagePartitions is the default of a broker's max.request.partition.size.limit.
const maxPagePartitions = 2000

var errCursorStuck = errors.New("the broker's next page is the same one")

type describedTopic = kmsg.DescribeTopicPartitionsResponseTopic

func (s *session) describeTopicPartitions(ctx context.Context, req *kmsg.DescribeTopicPartitionsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	from := cmp.Or(req.Cursor, &kmsg.DescribeTopicPartitionsRequestCursor{})
	isFrom := func(topic kmsg.DescribeTopicPartitionsRequestTopic) bool { return topic.Topic == from.Topic }
	if from.Partition < 0 || req.Cursor != nil && len(req.Topics) > 0 && !slices.ContainsFunc(req.Topics, isFrom) {
		for topic := range translate.TopicsOf(req).All() {
			translate.TopicsOf(resp).Fail(topic, kerr.InvalidRequest.Code, nil)
		}
		return resp, nil
	}

	sv, places, err := s.surveyFrom(ctx, req, from.Topic)
	if err != nil {
		return nil, err
	}
	brokers := s.view.showBrokers(s.liveBrokers(sv))

	// What Metadata said also stands in for a cluster that then stays silent.
	limit := max(1, min(int(req.ResponsePartitionLimit), maxPagePartitions))
	var page []describedTopic
	for room := limit; len(page) < min(len(places), maxPagePartitions) && room > 0; {
		topic := describedFromMetadata(s.describe(sv, &places[len(page)], brokers))
		page, room = append(page, topic), room-len(partitionsFrom(from, topic))
	}
	s.addDetail(ctx, req, resp, sv, places, page, brokers)

	room := limit
	for i, p := range places {
		if room == 0 || i == len(page) {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: p.name}
			break
		}
		topic := page[i]
		if topic.ErrorCode != 0 && len(req.Topics) == 0 && p.problem != unreachable {
			continue
		}
		slices.SortFunc(topic.Partitions, func(a, b kmsg.DescribeTopicPartitionsResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		if topic.Partitions = partitionsFrom(from, topic); len(topic.Partitions) > room {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: p.name, Partition: topic.Partitions[room].Partition}
			topic.Partitions = topic.Partitions[:room]
		}
		if resp.Topics, room = append(resp.Topics, topic), room-len(topic.Partitions); resp.NextCursor != nil {
			break
		}
	}
	return resp, nil
}

// partitionsFrom leaves out the partitions that earlier pages have had.
func partitionsFrom(cursor *kmsg.DescribeTopicPartitionsRequestCursor, topic describedTopic) []kmsg.DescribeTopicPartitionsResponseTopicPartition {
	if *topic.Topic != cursor.Topic {
		return topic.Partitions
	}
	return topic.Partitions[min(int(cursor.Partition), len(topic.Partitions)):]
}

// surveyFrom places the request's topics from a name on, in order. No topics means all.
// Of named ones it takes what a page can hold, and one more for the cursor.
func (s *session) surveyFrom(ctx context.Context, req *kmsg.DescribeTopicPartitionsRequest, from string) (sv survey, places []place, err error) {
	if len(req.Topics) == 0 {
		listing, err := s.listTopics(ctx, kmsg.NewPtrMetadataRequest())
		if err != nil {
			return sv, nil, err
		}
		first, _ := slices.BinarySearchFunc(listing.places, from, func(p place, name string) int { return strings.Compare(p.name, name) })
		return listing.survey, listing.places[first:], nil
	}
	var names []string
	for _, topic := range req.Topics {
		if topic.Topic >= from {
			names = append(names, topic.Topic)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	named := kmsg.NewPtrMetadataRequest()
	named.Version = named.MaxVersion() // old versions create topics
	for _, name := range names[:min(len(names), maxPagePartitions+1)] {
		named.Topics = append(named.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	sv, places = s.surveyNamed(ctx, named)
	slices.SortFunc(places, func(a, b place) int { return strings.Compare(a.name, b.name) })
	return sv, places, nil
}

func describedFromMetadata(from translate.MetadataTopic) describedTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.ErrorCode, topic.Topic, topic.TopicID, topic.IsInternal = from.ErrorCode, from.Topic, from.TopicID, from.IsInternal
	for _, p := range from.Partitions.Decode() {
		topic.Partitions = append(topic.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			ErrorCode: p.ErrorCode, Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: p.OfflineReplicas,
			// Java reads these lists without checking for null.
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return topic
}

// addDetail replaces the page's topics, which belong to the first places, with their clusters' own descriptions.
func (s *session) addDetail(ctx context.Context, req *kmsg.DescribeTopicPartitionsRequest, resp *kmsg.DescribeTopicPartitionsResponse, sv survey, places []place, page []describedTopic, brokers shownBrokers) {
	var clusters []*cluster
	onCluster := map[*cluster]map[string]int{} // to the index in page
	for i, p := range places[:len(page)] {
		if page[i].ErrorCode != 0 || sv.isSilent(p.cluster.ID) {
			continue
		}
		if onCluster[p.cluster] == nil {
			onCluster[p.cluster], clusters = map[string]int{}, append(clusters, p.cluster)
		}
		onCluster[p.cluster][p.topic] = i
	}
	answers := inParallel(clusters, func(c *cluster) (*kmsg.DescribeTopicPartitionsResponse, error) {
		question := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: maxPagePartitions, UnknownTags: req.UnknownTags}
		for topic := range onCluster[c] {
			question.Topics = append(question.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
		}
		return s.describeWhole(ctx, c, question)
	})
	for n, c := range clusters {
		if answers[n].err != nil {
			s.callFailure(c, req, answers[n].err, 0)
			continue
		}
		answers[n].value.UnknownTags.Each(resp.UnknownTags.Set)
		resp.ThrottleMillis = max(resp.ThrottleMillis, answers[n].value.ThrottleMillis)
		for _, topic := range answers[n].value.Topics {
			if i, ok := onCluster[c][*topic.Topic]; ok {
				page[i] = describedToVirtual(topic, places[i], brokers[c].Listed)
			}
		}
	}
}

// describeWhole follows a cluster's own pages, and joins the topics that they cut.
func (s *session) describeWhole(ctx context.Context, c *cluster, req *kmsg.DescribeTopicPartitionsRequest) (*kmsg.DescribeTopicPartitionsResponse, error) {
	var topics []describedTopic
	index := map[string]int{}
	for {
		answer, err := s.read(ctx, c, req)
		if err != nil {
			return nil, err
		}
		resp := answer.(*kmsg.DescribeTopicPartitionsResponse)
		for _, topic := range resp.Topics {
			if topic.Topic == nil {
				continue
			}
			if i, ok := index[*topic.Topic]; !ok {
				index[*topic.Topic], topics = len(topics), append(topics, topic)
			} else {
				topics[i].ErrorCode = cmp.Or(topics[i].ErrorCode, topic.ErrorCode)
				topics[i].Partitions = append(topics[i].Partitions, topic.Partitions...)
			}
		}
		next := resp.NextCursor
		if next == nil {
			resp.Topics = topics
			return resp, nil
		}
		if at := req.Cursor; at != nil && at.Topic == next.Topic && at.Partition == next.Partition {
			return nil, errCursorStuck
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
	}
}

func describedToVirtual(topic describedTopic, p place, listed map[int32]bool) describedTopic {
	ids := p.cluster.ids
	topic.Topic, topic.TopicID = &p.name, ids.TopicToVirtual(topic.TopicID)
	topic.AuthorizedOperations = maskTopicOperations(topic.AuthorizedOperations, p.route.Rule.Allow)
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		// Java reads these lists without checking for null.
		partition.EligibleLeaderReplicas = append([]int32{}, partition.EligibleLeaderReplicas...)
		partition.LastKnownELR = append([]int32{}, partition.LastKnownELR...)
		ids.NodesToVirtual(partition.Replicas, partition.ISR, partition.EligibleLeaderReplicas, partition.LastKnownELR, partition.OfflineReplicas)
		if ids.NodeToVirtual(&partition.LeaderID); !listed[partition.LeaderID] {
			partition.LeaderID = int32(translate.NoNode)
		}
	}
	return topic
}
