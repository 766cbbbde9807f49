package router

import (
	"context"

	"github.com/topic-weaver/weaver/translate"
)

// keepShown turns a cluster's list of topics, by name, into the client's. It
// drops those that the view does not show. complete is as in resolveVirtualNames.
func (s *session) keepShown(ctx context.Context, c *cluster, topics translate.Topics) (complete bool) {
	listed := topics.Take()
	var backendNames []string
	for topic := range listed.All() {
		name, _ := topic.Name()
		backendNames = append(backendNames, name)
	}
	names, complete := s.resolveVirtualNames(ctx, c, backendNames)
	for topic := range listed.All() {
		backendName, _ := topic.Name()
		if name, ok := names[backendName]; ok {
			topics.Append(topic).ToVirtual(c.ids, backendName, name)
		}
	}
	return complete
}
