package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wideBrokerPorts starts the ports of a weave with more clusters than a block of test ports has room for.
const wideBrokerPorts = 4000

// A scale is what weaver is given beside the load's own cluster. Other contenders have no use for it.
type scale struct {
	clusters int // more stubs
	topics   int // on each, with ten partitions
	rules    int
}

var (
	fullScale  = scale{clusters: 49, topics: 200, rules: 10_000}
	tenthScale = scale{clusters: 4, topics: 200, rules: 1_000}
)

func (s scale) start() (stubs []*stub, err error) {
	for range s.clusters {
		other, err := startStub(load{topics: s.topics, partitions: 10, listings: true}, nil)
		if err != nil {
			return stubs, err
		}
		stubs = append(stubs, other)
	}
	return stubs, nil
}

// yaml returns the entries for clusters and for topics. Half of the rules are patterns.
func (s scale) yaml(addresses []string) (clusters, topics string) {
	var c, t strings.Builder
	for i := range s.rules {
		fmt.Fprintf(&t, "  - {name: \"team-%d.%s\", cluster: c%d}\n", i, []string{"events", "*"}[i%2], i%len(addresses))
	}
	for i, address := range addresses {
		fmt.Fprintf(&c, "  c%d: {id: %d, bootstrap: %q}\n", i, i+2, address)
		fmt.Fprintf(&t, "  - {name: \"c%d.*\", cluster: c%d, topic: \"*\"}\n", i, i)
	}
	return c.String(), t.String()
}

// listAllTopics asks for all topics again and again, until ctx ends.
func listAllTopics(ctx context.Context, address string, atLeast int) error {
	c, err := dial(ctx, address, nil, load{topics: 1, partitions: 1, partitionBytes: mib})
	if err != nil {
		return err
	}
	defer c.close()
	list := newCall(&kmsg.MetadataRequest{Version: metadataVersion}, 0, func(response *kmsg.MetadataResponse) error {
		listed := slices.DeleteFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode != 0 })
		return sameCount("topics", min(len(listed), atLeast), atLeast)
	})
	for err == nil && ctx.Err() == nil {
		err = c.do(list)
	}
	return err
}
