package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) incrementalAlterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	resp.Resources = s.writeConfigs(ctx, req, resp, req.Resources, req.ValidateOnly, func(to site, changes []configChanges, validateOnly bool) (kmsg.Response, []configResult, error) {
		share := *req
		share.Resources, share.ValidateOnly = changes, validateOnly
		answer, err := s.sender(to, s.write)(ctx, to.cluster, &share)
		if err != nil {
			return nil, nil, err
		}
		return answer, answer.(*kmsg.IncrementalAlterConfigsResponse).Resources, nil
	})
	return resp, nil
}
