package backend

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicConfig reads one setting of a topic. It is empty if the cluster will not tell this login.
func (a *Access) TopicConfig(ctx context.Context, clientID *string, topic, key string) (string, error) {
	return configIn(a.Read(ctx, clientID, configRequest(kmsg.ConfigResourceTypeTopic, topic, key)))
}

// BrokerConfig is TopicConfig for a setting on which all brokers should agree.
func (a *Access) BrokerConfig(ctx context.Context, clientID *string, key string) (string, error) {
	brokers := a.Cluster.State().Brokers
	if len(brokers) == 0 {
		return "", ErrDown
	}
	throttleDelay := max(0, getCaller(ctx).getThrottleDelay(throttleScope{cluster: a.Cluster}))
	ctx, cancel := context.WithTimeoutCause(ctx, lookupPatience+a.Cluster.estimateDialTime()+throttleDelay, errSlow)
	defer cancel()
	req := configRequest(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(brokers[0].NodeID)), key)
	return configIn(a.At(ctx, JoinAddress(brokers[0].Host, brokers[0].Port), clientID, req))
}

func configRequest(kind kmsg.ConfigResourceType, name, key string) kmsg.Request {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Version = req.MaxVersion()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: []string{key}}}
	return req
}

func configIn(resp kmsg.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	for _, resource := range resp.(*kmsg.DescribeConfigsResponse).Resources {
		if len(resource.Configs) == 1 && resource.Configs[0].Value != nil {
			return *resource.Configs[0].Value, nil
		}
	}
	return "", nil
}
