package router

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// liveBrokers lists the brokers of every live cluster, asked or not, as clients
// drop the ones that a list leaves out.
func (s *session) liveBrokers(sv survey) []kmsg.MetadataResponseBroker {
	var live []kmsg.MetadataResponseBroker
	for _, c := range s.view.clusters {
		brokers := c.State().Brokers
		if resp := sv.answers[c.ID].resp; resp != nil {
			brokers = resp.Brokers
		} else if !c.Up() {
			continue
		}
		for _, b := range brokers {
			var ok bool
			c.ids.NodeToVirtual(&b.NodeID)
			if b.Host, b.Port, ok = s.entrance.Endpoints.Endpoint(translate.NodeID(b.NodeID)); ok {
				live = append(live, b)
			}
		}
	}
	return live
}

// controller is where clients send admin writes. Any connection serves them,
// so any live broker will do.
func controller(live []kmsg.MetadataResponseBroker) int32 {
	if len(live) == 0 {
		return int32(translate.NoNode)
	}
	return live[0].NodeID
}

// shownBrokers is how one response shows each cluster's brokers.
type shownBrokers map[*cluster]*translate.VirtualBrokers

func (v *view) showBrokers(live []kmsg.MetadataResponseBroker) shownBrokers {
	listed := make(map[int32]bool, len(live))
	for _, b := range live {
		listed[b.NodeID] = true
	}
	shown := make(shownBrokers, len(v.clusters))
	for _, c := range v.clusters {
		shown[c] = &translate.VirtualBrokers{Cluster: c.ids, Listed: listed}
	}
	return shown
}
