package translate

import (
	"fmt"
	"strconv"
	"strings"
)

// NamesBrokers reports whether a topic config holds partition:broker pairs,
// which mean nothing to the topic's copies on other clusters.
func NamesBrokers(key string) bool {
	return key == "leader.replication.throttled.replicas" || key == "follower.replication.throttled.replicas"
}

// ConfigToVirtual is the value of a topic's config as clients see it.
func (c Cluster) ConfigToVirtual(key string, value *string) *string {
	if value == nil || !NamesBrokers(key) {
		return value
	}
	virtual, err := mapReplicas(*value, func(id int32) (int32, error) { return int32(c.Node(BrokerID(id))), nil })
	if err != nil {
		return nil // it cannot be told which of its numbers are brokers
	}
	return &virtual
}

// ConfigToBackend is the value of a topic's config as its cluster takes it.
// The error is for the client, with INVALID_CONFIG.
func (c Cluster) ConfigToBackend(key string, value *string) (*string, error) {
	if value == nil || !NamesBrokers(key) {
		return value, nil
	}
	backend, err := mapReplicas(*value, func(id int32) (int32, error) {
		cluster, broker := NodeID(id).Split()
		if cluster != c.id {
			return 0, fmt.Errorf("broker %d is not on the topic's cluster", id)
		}
		return int32(broker), nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return &backend, nil
}

func mapReplicas(list string, mapBroker func(int32) (int32, error)) (string, error) {
	pairs := strings.Split(list, ",")
	for i, pair := range pairs {
		if pairs[i] = strings.TrimSpace(pair); pairs[i] == "" || pairs[i] == "*" {
			continue
		}
		partition, broker, _ := strings.Cut(pairs[i], ":")
		_, badPartition := strconv.ParseUint(partition, 10, 31)
		id, badBroker := strconv.ParseUint(broker, 10, 31)
		if badPartition != nil || badBroker != nil {
			return "", fmt.Errorf("%q is not of the form partition:broker", pair)
		}
		mapped, err := mapBroker(int32(id))
		if err != nil {
			return "", err
		}
		pairs[i] = fmt.Sprintf("%s:%d", partition, mapped)
	}
	return strings.Join(pairs, ","), nil
}
