package router

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/proxy"
)

// Each API's versions are limited by another set of brokers, so the result can
// be a combination that no Kafka release has. Clients do not expect that.

// apiVersion is one version of one API.
type apiVersion struct {
	key     kmsg.Key
	version int16
}

// metadataWithTopicIDs is the only source of the IDs by which other requests name topics.
var metadataWithTopicIDs = apiVersion{kmsg.Metadata, 10}

// versionDependencies says that a version, and all later ones, can be used only
// if another is advertised. A row comes after those that limit what it requires.
var versionDependencies = []struct{ dependent, required apiVersion }{
	{apiVersion{kmsg.Produce, 13}, metadataWithTopicIDs},
	{apiVersion{kmsg.Fetch, 13}, metadataWithTopicIDs},
	{apiVersion{kmsg.OffsetCommit, 10}, metadataWithTopicIDs},
	{apiVersion{kmsg.OffsetFetch, 10}, metadataWithTopicIDs},
	{apiVersion{kmsg.TxnOffsetCommit, 6}, metadataWithTopicIDs},
	{apiVersion{kmsg.DeleteTopics, 6}, metadataWithTopicIDs},
	{apiVersion{kmsg.ConsumerGroupHeartbeat, 0}, metadataWithTopicIDs},
	{apiVersion{kmsg.ShareGroupHeartbeat, 0}, metadataWithTopicIDs},

	// A KIP-848 or streams member commits and fetches offsets with its member epoch.
	{apiVersion{kmsg.ConsumerGroupHeartbeat, 0}, apiVersion{kmsg.OffsetCommit, 9}},
	{apiVersion{kmsg.ConsumerGroupHeartbeat, 0}, apiVersion{kmsg.OffsetFetch, 9}},
	{apiVersion{kmsg.StreamsGroupHeartbeat, 0}, apiVersion{kmsg.OffsetCommit, 9}},

	// Only a member of a share group can fetch and acknowledge.
	{apiVersion{kmsg.ShareFetch, 0}, apiVersion{kmsg.ShareGroupHeartbeat, 0}},
	{apiVersion{kmsg.ShareAcknowledge, 0}, apiVersion{kmsg.ShareGroupHeartbeat, 0}},
}

var errTopicIDSupportChanged = proxy.Routine(errors.New("the clusters' support for topic IDs has changed, so the client must request ApiVersions again"))

// removeUnusableVersions applies versionDependencies to the advertised ranges.
func removeUnusableVersions(ranges []kmsg.ApiVersionsResponseApiKey) []kmsg.ApiVersionsResponseApiKey {
	for _, row := range versionDependencies {
		i := indexOfAPI(ranges, row.dependent.key)
		if i < 0 || isAdvertised(ranges, row.required) {
			continue
		}
		ranges[i].MaxVersion = min(ranges[i].MaxVersion, row.dependent.version-1)
		if ranges[i].MaxVersion < ranges[i].MinVersion {
			ranges = slices.Delete(ranges, i, i+1)
		}
	}
	return ranges
}

func indexOfAPI(ranges []kmsg.ApiVersionsResponseApiKey, key kmsg.Key) int {
	return slices.IndexFunc(ranges, func(r kmsg.ApiVersionsResponseApiKey) bool { return r.ApiKey == key.Int16() })
}

// isAdvertised reports whether ranges has required, or a later version.
func isAdvertised(ranges []kmsg.ApiVersionsResponseApiKey, required apiVersion) bool {
	i := indexOfAPI(ranges, required.key)
	return i >= 0 && ranges[i].MaxVersion >= required.version
}

// topicIDSupport is whether Metadata has topic IDs. The zero value is for a connection that has not requested ApiVersions.
type topicIDSupport int8

const (
	withTopicIDs topicIDSupport = iota + 1
	withoutTopicIDs
)

func (w *weave) getTopicIDSupport() topicIDSupport {
	for _, c := range w.clusters {
		if versions := c.State().Versions; versions != nil && versions.APIs[kmsg.Metadata].Max < metadataWithTopicIDs.version {
			return withoutTopicIDs
		}
	}
	return withTopicIDs
}

// checkTopicIDSupport fails once an old cluster has come or gone since this
// connection's ApiVersions. Its client could otherwise get Metadata without
// topic IDs on one connection, and need them for Produce on another.
func (s *session) checkTopicIDSupport() error {
	if s.topicIDSupport != 0 && s.topicIDSupport != s.weave.getTopicIDSupport() {
		return errTopicIDSupportChanged
	}
	return nil
}
