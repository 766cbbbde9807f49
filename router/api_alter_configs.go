package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AlterConfigs is the older API, which replaces all of a resource's settings.

func (s *session) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
	asked := make([]configChanges, len(req.Resources))
	for i, r := range req.Resources {
		asked[i] = configChanges{ResourceType: r.ResourceType, ResourceName: r.ResourceName, UnknownTags: r.UnknownTags}
		for _, c := range r.Configs {
			asked[i].Configs = append(asked[i].Configs, configChange{Name: c.Name, Value: c.Value, UnknownTags: c.UnknownTags})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	results := s.writeConfigs(ctx, req, resp, asked, req.ValidateOnly, func(to site, changes []configChanges, validateOnly bool) (kmsg.Response, []configResult, error) {
		answer, err := s.sender(to, s.write)(ctx, to.cluster, replacing(*req, changes, validateOnly))
		if err != nil {
			return nil, nil, err
		}
		var results []configResult
		for _, result := range answer.(*kmsg.AlterConfigsResponse).Resources {
			results = append(results, configResult(result))
		}
		return answer, results, nil
	})
	for _, result := range results {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return resp, nil
}

func replacing(req kmsg.AlterConfigsRequest, changes []configChanges, validateOnly bool) *kmsg.AlterConfigsRequest {
	req.ValidateOnly = validateOnly
	req.Resources = make([]kmsg.AlterConfigsRequestResource, len(changes))
	for i, r := range changes {
		req.Resources[i] = kmsg.AlterConfigsRequestResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, UnknownTags: r.UnknownTags}
		for _, c := range r.Configs {
			req.Resources[i].Configs = append(req.Resources[i].Configs, kmsg.AlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value, UnknownTags: c.UnknownTags})
		}
	}
	return &req
}

// checkReplaceable refuses to replace a broker's settings if some are hidden:
// the client could not have kept them, and they may be its listeners or keys.
func (s *session) checkReplaceable(ctx context.Context, r *resource) verdict {
	if r.kind != kmsg.ConfigResourceTypeBroker {
		return verdict{}
	}
	req := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.shown.name}}}
	resp, err := s.toBroker(r.shown.broker)(ctx, r.shown.cluster, req)
	if err != nil {
		return s.silence(r.shown.cluster, req, err)
	}
	for _, result := range resp.(*kmsg.DescribeConfigsResponse).Resources {
		if result.ErrorCode != 0 {
			return r.heard(r.shown, result.ErrorCode, result.ErrorMessage)
		}
		for _, config := range result.Configs {
			if config.Source == kmsg.ConfigSourceDynamicBrokerConfig && !passesBrokerConfig(config.Name, config.Value) {
				return s.refusal(kerr.PolicyViolation, "broker", r.name, "AlterConfigs would erase settings that weaver does not show; use IncrementalAlterConfigs")
			}
		}
	}
	return verdict{}
}
