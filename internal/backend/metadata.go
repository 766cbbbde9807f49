package backend

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

const (
	metadataVersion = 13
	// Brokers look topics up by ID from this version on.
	metadataByID = 12
	// Brokers create every topic that is named in an older version.
	metadataWithoutCreation = 4

	// lookupPatience is short, as other clusters' responses wait behind a merged one.
	lookupPatience = 2 * time.Second
	// listingPatience allows for a large cluster; one that is down is noticed sooner.
	listingPatience = 10 * time.Second
	// A question about more than fewTopics counts as a listing.
	fewTopics = 1000
)

var errSlow = errors.New("the cluster is slow to answer")

// isLong reports whether a healthy broker may need seconds for a request.
func isLong(req kmsg.Request) bool {
	metadata, ok := req.(*kmsg.MetadataRequest)
	return ok && (metadata.Topics == nil || len(metadata.Topics) > fewTopics)
}

// NewMetadataRequest asks for the brokers alone. Add topics, or set them to nil for all.
func NewMetadataRequest() *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Version, req.Topics = metadataVersion, []kmsg.MetadataRequestTopic{}
	return req
}

// NewNamedMetadataRequest requests the named topics, and creates none.
func NewNamedMetadataRequest(names []string) *kmsg.MetadataRequest {
	req := NewMetadataRequest()
	for i := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &names[i]})
	}
	return req
}

// IsThrottled reports whether a Metadata request for this caller and clientID would wait for a quota.
func (a *Access) IsThrottled(ctx context.Context, clientID *string) bool {
	return a.sharingKey(ctx, clientID).clientIDHash != 0
}

// List asks about all topics, for weaver's own use.
func (a *Access) List(ctx context.Context) (*translate.Metadata, error) {
	req := NewMetadataRequest()
	req.Topics = nil
	return a.Metadata(ctx, new(OwnClientID), req)
}

// HasTopic asks about one topic, for weaver's own use. An error leaves it open.
func (a *Access) HasTopic(ctx context.Context, name string) (bool, error) {
	resp, err := a.Metadata(ctx, new(OwnClientID), NewNamedMetadataRequest([]string{name}))
	if err != nil {
		return false, err
	}
	for _, topic := range resp.Topics {
		if deref(topic.Topic) == name && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			return true, kerr.ErrorForCode(topic.ErrorCode)
		}
	}
	return false, nil
}

// Metadata asks about topics, all by name or all by ID, and remembers the answer.
func (a *Access) Metadata(ctx context.Context, clientID *string, req *kmsg.MetadataRequest) (*translate.Metadata, error) {
	if versions := a.Cluster.State().Versions; versions != nil {
		byID := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil })
		if byID && versions.APIs[kmsg.Metadata].Max < metadataByID || !req.AllowAutoTopicCreation && a.createsNamedTopics() {
			req = NewMetadataRequest()
			req.Topics = nil
		}
	}
	patience := lookupPatience
	if isLong(req) {
		patience = listingPatience
	}
	sentAt := time.Now()
	answer, err := a.lookUp(ctx, clientID, req, patience)
	if err != nil {
		return nil, err
	}
	resp := answer.(*translate.Metadata)
	if resp.ErrorCode != 0 {
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	}
	if deref(resp.ClusterID) != a.Cluster.State().ClusterID {
		return nil, errOtherCluster // until a health check has vetted it
	}
	a.Cluster.noteBrokers(resp)
	if req.Topics != nil {
		a.Topics.update(resp.Topics, sentAt)
		return resp, nil
	}
	omitted := a.Topics.updateAll(resp.Topics, sentAt)
	if len(omitted) > 0 && !a.createsNamedTopics() {
		// After a failure the topics stay cached, and the next listing checks them again.
		_, _ = a.Metadata(ctx, clientID, NewNamedMetadataRequest(omitted))
	} else {
		for _, name := range omitted {
			a.Topics.MarkDeleted(name, translate.TopicID{})
		}
	}
	return resp, nil
}

// createsNamedTopics reports whether the cluster is too old for a Metadata
// request that names a topic without creating it. Such a cluster has no topic IDs.
func (a *Access) createsNamedTopics() bool {
	versions := a.Cluster.State().Versions
	return versions != nil && versions.APIs[kmsg.Metadata].Max < metadataWithoutCreation
}
