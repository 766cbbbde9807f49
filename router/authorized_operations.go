package router

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

// Responses can list what the caller may do, as one bit for each ACL
// operation. A cluster's list is about weaver's login, so the view narrows it.

const operationsNotAsked = math.MinInt32

var topicOperations = map[topicmap.Permission]int32{
	topicmap.See:    bits(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs),
	topicmap.Read:   bits(kmsg.ACLOperationRead),
	topicmap.Write:  bits(kmsg.ACLOperationWrite),
	topicmap.Create: bits(kmsg.ACLOperationCreate),
	topicmap.Delete: bits(kmsg.ACLOperationDelete),
	topicmap.Alter:  bits(kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs),
}

func bits(operations ...kmsg.ACLOperation) (set int32) {
	for _, operation := range operations {
		set |= 1 << operation
	}
	return set
}

func maskTopicOperations(granted int32, allow topicmap.Permission) int32 {
	if granted == operationsNotAsked {
		return granted
	}
	var allowed int32
	for permission, operations := range topicOperations {
		if allow.Has(permission) {
			allowed |= operations
		}
	}
	return granted & allowed
}

func (v *view) clusterOperations() int32 {
	allowed := bits(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationIdempotentWrite)
	if v.Operator() {
		allowed |= bits(kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs)
	}
	return allowed
}
