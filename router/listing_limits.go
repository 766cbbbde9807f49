package router

// A listing takes a few bytes to request and megabytes to build, so the proxy's
// budget for frames does not bound it. Listings wait here, holding only their requests.

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

const (
	// maxListingsPerAPI bounds the listings of one API that a view builds at once.
	maxListingsPerAPI = 16
	// maxMetadataBytes bounds, across all views, the large Metadata responses
	// that are being built or that their event loop has yet to take.
	maxMetadataBytes = 32 << 20
	// A Metadata response below smallMetadataBytes never waits.
	smallMetadataBytes = 32 << 10
	// Estimates of the memory for a topic and a partition, in a response and in its frame.
	metadataTopicBytes     = 200
	metadataPartitionBytes = 50
)

// listingSlots is one view's, so that a tenant's listings delay no other tenant's.
type listingSlots struct {
	byAPI sync.Map // int16 to *semaphore.Weighted
}

// isListing reports whether the size of req's response depends on what the
// clusters hold rather than on req. Metadata has its own bound.
func isListing(req kmsg.Request) bool {
	const maxSmallResourceCount = 10
	switch req := req.(type) {
	case *kmsg.DescribeConfigsRequest:
		return len(req.Resources) > maxSmallResourceCount
	case *kmsg.OffsetFetchRequest:
		if req.Version < firstFetchOfManyGroups {
			return req.Topics == nil
		}
		return slices.ContainsFunc(req.Groups, func(group kmsg.OffsetFetchRequestGroup) bool { return group.Topics == nil })
	case *kmsg.ElectLeadersRequest:
		return req.Topics == nil
	case *kmsg.DescribeTopicPartitionsRequest, *kmsg.DescribeLogDirsRequest, *kmsg.DescribeACLsRequest, *kmsg.DescribeClientQuotasRequest,
		*kmsg.ListConfigResourcesRequest, *kmsg.ListPartitionReassignmentsRequest, *kmsg.ListTransactionsRequest, *kmsg.ListGroupsRequest,
		*kmsg.DescribeGroupsRequest, *kmsg.ConsumerGroupDescribeRequest, *kmsg.ShareGroupDescribeRequest, *kmsg.StreamsGroupDescribeRequest,
		*kmsg.DescribeShareGroupOffsetsRequest:
		return true
	}
	return false
}

// getListingSlots returns nil if req is no listing.
func (s *session) getListingSlots(req kmsg.Request) *semaphore.Weighted {
	if s.view == nil || !isListing(req) {
		return nil
	}
	slots, _ := s.view.listingSlots.byAPI.LoadOrStore(req.Key(), semaphore.NewWeighted(maxListingsPerAPI))
	return slots.(*semaphore.Weighted)
}

// acquireListingSlot waits for one of slots, unless that is nil.
func (s *session) acquireListingSlot(ctx context.Context, slots *semaphore.Weighted) error {
	if slots == nil {
		return nil
	}
	return s.acquireUntilJobEnds(ctx, slots, 1)
}

// reserveMetadataBytes waits until there is memory to describe places.
func (s *session) reserveMetadataBytes(ctx context.Context, size int64) error {
	if size < smallMetadataBytes {
		return nil
	}
	return s.acquireUntilJobEnds(ctx, s.router.metadataBytes, min(size, maxMetadataBytes))
}

func estimateMetadataBytes(places []place) (size int64) {
	for i := range places {
		p := &places[i]
		size += int64(metadataTopicBytes + len(p.name))
		if p.problem == noProblem {
			cached, _ := p.cluster.access.Topics.ByName(p.topic)
			size += int64(metadataPartitionBytes * len(cached.Epochs))
		}
	}
	return size
}

// acquireUntilJobEnds holds weight until the job's ctx ends. From then on the
// response counts against limits.buffered_bytes.
func (s *session) acquireUntilJobEnds(ctx context.Context, limit *semaphore.Weighted, weight int64) error {
	if err := limit.Acquire(ctx, weight); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { limit.Release(weight) })
	return s.conn.WaitForMemory(ctx)
}
