package router_test

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// repeatItems gives every list in a request that many alike items, and every
// text one value. Nullable fields stay null if there is no text or no item.
func repeatItems(v reflect.Value, count int, text string) {
	switch field := v.Addr().Interface().(type) {
	case *kmsg.Tags:
		return
	case *string:
		*field = text
	case **string:
		if text != "" {
			*field = &text
		}
	case *kmsg.ConfigResourceType:
		*field = kmsg.ConfigResourceTypeTopic
	case *kmsg.ACLResourceType:
		*field = kmsg.ACLResourceTypeTopic
	case *kmsg.ACLResourcePatternType:
		*field = kmsg.ACLResourcePatternTypeLiteral
	}
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			repeatItems(v.Field(i), count, text)
		}
	case v.Kind() == reflect.Slice && (count > 0 || text != ""):
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		for i := range count {
			repeatItems(v.Index(i), count, text)
		}
	}
}

func TestAdminRequestsWithNullEmptyAndRepeatedItemsAreAnswered(t *testing.T) {
	p := newPolicies(t)
	if err := p.Reweave(policyMap+"operator: true", p.london, p.tokyo); err != nil {
		t.Fatal(err)
	}
	p.create("none none none", topicToCreate("tokyo.one"), topicToCreate("every-one"), topicToCreate("listed-one"))
	conn := p.Dial(t, p.Leader(p.tokyo, "backend-one", 0))
	for _, key := range []kmsg.Key{
		kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteRecords, kmsg.DescribeTopicPartitions,
		kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.ListConfigResources,
		kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.DescribeClientQuotas, kmsg.AlterClientQuotas,
		kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments,
		kmsg.DescribeLogDirs, kmsg.AlterReplicaLogDirs, kmsg.DeleteTopics,
	} {
		for version := range key.Request().MaxVersion() + 1 {
			for _, count := range []int{0, 2, 1} {
				for _, text := range []string{"", "tokyo.one", "every-one", "listed-one", "listed-none"} {
					req := key.Request()
					repeatItems(reflect.ValueOf(req).Elem(), count, text)
					conn.Receive(conn.Send(version, req)) // fails on a closed connection or a leak
				}
			}
		}
	}
}
