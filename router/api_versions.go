package router

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// apiVersions is answered from what is known, so it never waits for a broker.
func (s *session) apiVersions(_ context.Context, req *kmsg.ApiVersionsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrApiVersionsResponse()
	if resp.ErrorCode = s.checkExpectedBroker(req); resp.ErrorCode != 0 {
		return resp, nil
	}
	s.topicIDSupport = s.weave.getTopicIDSupport()
	// All clusters count, whatever the view: it may not be known yet, and
	// clients take a feature seen on one connection to hold on all.
	var all, own []*backend.Versions
	ownCluster, ownBroker := s.entrance.Node.Split()
	for _, c := range s.weave.clusters {
		if versions := c.State().Versions; versions != nil {
			all = append(all, versions)
			if s.entrance.Node >= 0 && c.ID == ownCluster {
				own = append(own, c.BrokerVersions(ownBroker))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.router.apis)) {
		api, bounds := s.router.apis[key], all
		if api.served == byWeaver {
			bounds = nil
		} else if api.served == byOwnBroker && own != nil {
			bounds = own
		}
		if versions, ok := commonVersions(key, api, bounds); ok {
			resp.ApiKeys = append(resp.ApiKeys, versions)
		}
	}
	resp.ApiKeys = removeUnusableVersions(resp.ApiKeys)
	// A cluster that was never reached may lack any feature.
	if len(all) == len(s.weave.clusters) {
		addCommonFeatures(resp, all, req.Version)
	}
	return resp, nil
}

func (s *session) checkExpectedBroker(req *kmsg.ApiVersionsRequest) int16 {
	node := translate.NodeID(req.NodeID)
	switch {
	case (req.ClusterID == nil) != (node == translate.NoNode):
		return kerr.InvalidRequest.Code
	case req.ClusterID != nil && (*req.ClusterID != s.weave.config.ClusterID || node != s.entrance.Node):
		return kerr.RebootstrapRequired.Code
	}
	return 0
}

func commonVersions(key kmsg.Key, api api, brokers []*backend.Versions) (kmsg.ApiVersionsResponseApiKey, bool) {
	common := kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: api.max}
	var newest int16
	for _, broker := range brokers {
		served, ok := broker.APIs[key]
		if !ok {
			return common, false
		}
		newest = max(newest, served.Max)
		common.MinVersion, common.MaxVersion = max(common.MinVersion, served.Min), min(common.MaxVersion, served.Max)
	}
	// Kafka 3.9 has only version 0, on which librdkafka waits for ever. weaver
	// supplies what version 1 adds, regexes and member IDs, for any cluster.
	if key == kmsg.ConsumerGroupHeartbeat && len(brokers) > 0 {
		common.MaxVersion = min(api.max, newest)
	}
	ok := api.handle != nil && common.MinVersion <= common.MaxVersion
	if key == kmsg.Produce {
		common.MinVersion = 0 // or older librdkafka stops compressing
	}
	return common, ok
}

// addCommonFeatures reports the features that every cluster has, at the lowest level.
func addCommonFeatures(resp *kmsg.ApiVersionsResponse, clusters []*backend.Versions, version int16) {
	resp.SupportedFeatures = inAll(clusters,
		func(v *backend.Versions) []kmsg.ApiVersionsResponseSupportedFeature { return v.Supported },
		func(f *kmsg.ApiVersionsResponseSupportedFeature) (string, *int16, *int16) {
			return f.Name, &f.MinVersion, &f.MaxVersion
		})
	resp.SupportedFeatures = slices.DeleteFunc(resp.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool {
		return f.MinVersion == 0 && version < 4 // older clients reject these
	})
	var epoch int64
	for _, c := range clusters {
		if c.FeaturesEpoch < 0 {
			return
		}
		epoch += c.FeaturesEpoch // grows when any does, and clients keep the highest
	}
	resp.FinalizedFeaturesEpoch = epoch
	resp.FinalizedFeatures = inAll(clusters,
		func(v *backend.Versions) []kmsg.ApiVersionsResponseFinalizedFeature { return v.Finalized },
		func(f *kmsg.ApiVersionsResponseFinalizedFeature) (string, *int16, *int16) {
			return f.Name, &f.MinVersionLevel, &f.MaxVersionLevel
		})
}

// inAll narrows each feature to the levels that all clusters have, or else to the lowest top level.
func inAll[Feature any](clusters []*backend.Versions, list func(*backend.Versions) []Feature, parts func(*Feature) (name string, low, high *int16)) []Feature {
	var common []Feature
	for _, feature := range list(clusters[0]) {
		name, low, high := parts(&feature)
		found := 0
		for _, c := range clusters {
			for _, other := range list(c) {
				if otherName, otherLow, otherHigh := parts(&other); otherName == name {
					*high = min(*high, *otherHigh)
					*low = min(max(*low, *otherLow), *high)
					found++
				}
			}
		}
		if found == len(clusters) {
			common = append(common, feature)
		}
	}
	return common
}

// unsupportedAPIVersions answers, in version 0, an ApiVersions that is newer than weaver.
func unsupportedAPIVersions(api api) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MaxVersion: api.max}}
	return resp
}
