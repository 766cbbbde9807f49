package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const brokerEndpoints = 1

func (s *session) describeCluster(_ context.Context, req *kmsg.DescribeClusterRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDescribeClusterResponse()
	resp.EndpointType = req.EndpointType
	if req.EndpointType != brokerEndpoints {
		resp.ErrorCode, resp.ErrorMessage = kerr.MismatchedEndpointType.Code, new("weaver shows only brokers; use --bootstrap-server")
		return resp, nil
	}
	brokers := s.liveBrokers(survey{})
	resp.ClusterID, resp.ControllerID = s.weave.config.ClusterID, controller(brokers)
	for _, b := range brokers {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = s.view.clusterOperations()
	}
	return resp, nil
}
