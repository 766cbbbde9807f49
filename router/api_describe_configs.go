package router

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

// DescribeConfigs reads a topic's cluster, a group's home, or the very broker
// that is named. Values can hold names, broker IDs and addresses too.

func (s *session) describeConfigs(ctx context.Context, req *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
	names := make([]resourceName, len(req.Resources))
	for i, asked := range req.Resources {
		names[i] = resourceName{asked.ResourceType, asked.ResourceName}
	}
	resources := s.findResources(ctx, names, topicmap.See)
	var open []int
	for i, r := range resources {
		if !r.failed() && !r.isBrokerDefault() {
			open = append(open, i)
		}
	}

	resp := kmsg.NewPtrDescribeConfigsResponse()
	resp.Resources = make([]kmsg.DescribeConfigsResponseResource, len(resources))
	inBatches(resp, open, func(i int) site { return resources[i].shown.site }, func(to site, batch []int) kmsg.Response {
		share := *req
		share.Resources = nil
		for _, i := range batch {
			asked := req.Resources[i]
			asked.ResourceName = resources[i].shown.name
			share.Resources = append(share.Resources, asked)
		}
		answer, err := s.sender(to, s.read)(ctx, to.cluster, &share)
		missing := noResult
		results := map[resourceName][]kmsg.DescribeConfigsResponseResource{} // a resource may be asked for twice
		if err != nil {
			missing = s.silence(to.cluster, req, err)
		} else {
			for _, result := range answer.(*kmsg.DescribeConfigsResponse).Resources {
				named := resourceName{result.ResourceType, result.ResourceName}
				results[named] = append(results[named], result)
			}
		}
		for _, i := range batch {
			r := resources[i]
			r.verdict = missing
			if found := results[r.shown.resourceName]; len(found) > 0 {
				resp.Resources[i], results[r.shown.resourceName] = found[0], found[min(1, len(found)-1):]
				r.verdict = r.heard(r.shown, found[0].ErrorCode, found[0].ErrorMessage)
			}
		}
		return answer
	})

	for i, r := range resources {
		result := &resp.Resources[i]
		result.ResourceType, result.ResourceName = r.kind, r.name
		result.ErrorCode, result.ErrorMessage = r.code, r.message
		result.Configs = configsToVirtual(r.shown, result.Configs)
		if r.kind == kmsg.ConfigResourceTypeGroupConfig && !s.translateDeadLetterNames(ctx, r.shown.cluster, result.Configs) {
			result.ErrorCode, result.Configs = kerr.RequestTimedOut.Code, nil
		}
	}
	return resp, nil
}

func configsToVirtual(of storedResource, configs []kmsg.DescribeConfigsResponseResourceConfig) []kmsg.DescribeConfigsResponseResourceConfig {
	var shown []kmsg.DescribeConfigsResponseResourceConfig
	for _, config := range configs {
		var ok bool
		if config.Value, ok = configToVirtual(of, config.Name, config.Value); !ok {
			continue
		}
		synonyms := config.ConfigSynonyms
		config.ConfigSynonyms = nil
		for _, synonym := range synonyms {
			if synonym.Value, ok = configToVirtual(of, synonym.Name, synonym.Value); ok {
				config.ConfigSynonyms = append(config.ConfigSynonyms, synonym)
			}
		}
		shown = append(shown, config)
	}
	return shown
}

// configToVirtual returns false for a setting that clients must not see.
func configToVirtual(of storedResource, key string, value *string) (*string, bool) {
	switch of.kind {
	case kmsg.ConfigResourceTypeTopic:
		return of.cluster.ids.ConfigToVirtual(key, value), true
	case kmsg.ConfigResourceTypeBroker:
		if !holdsBrokerID(key) {
			return value, passesBrokerConfig(key, value)
		}
		if value != nil && *value != "-1" { // the default, which is no broker
			return new(strconv.Itoa(int(of.cluster.ids.Node(of.broker)))), true
		}
	}
	return value, true
}
