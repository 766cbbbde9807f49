package router

import (
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/snapshot"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Changes moves on whenever Topology may have, but for leader epochs.
func (r *Router) Changes() uint64 {
	changes := r.changes.Load()
	for _, v := range r.weave.Load().views {
		changes += v.pins.changes.Load()
	}
	return changes
}

// Topology is what is known of the clusters now.
func (r *Router) Topology() *snapshot.Topology {
	w, topology := r.weave.Load(), &snapshot.Topology{}
	for i, c := range w.clusters {
		state := c.State()
		saved := snapshot.Cluster{
			ID: int32(c.ID), Bootstrap: w.config.Clusters[i].Bootstrap, KafkaID: state.ClusterID,
			Listed: wasListed(c.Default), Topics: savedTopics(c.Default), Views: map[string][]snapshot.Topic{},
		}
		for _, id := range state.BrokerIDs() {
			saved.Brokers = append(saved.Brokers, int32(id))
		}
		for name, access := range w.ownLogins(c) {
			if wasListed(access) {
				saved.ListedViews = append(saved.ListedViews, name)
			}
			saved.Views[name] = savedTopics(access)
		}
		slices.Sort(saved.ListedViews)
		if len(saved.Brokers) > 0 {
			topology.Clusters = append(topology.Clusters, saved)
		}
	}
	topology.Pins = map[string][]snapshot.Pin{}
	for name, v := range w.views {
		if pins := v.pins.encode(); len(pins) > 0 {
			topology.Pins[name] = pins
		}
	}
	return topology
}

func wasListed(access *backend.Access) bool { return !access.Topics.ListedAt().IsZero() }

func (t *pinTable) encode() (saved []snapshot.Pin) {
	pins := t.getAll()
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		pinned := pins[name]
		saved = append(saved, snapshot.Pin{Name: name, Cluster: int32(pinned.Cluster), Topic: pinned.Topic, ID: pinned.id[:], Exclusive: pinned.Exclusive})
	}
	return saved
}

// restorePins restores the pins that lead to clusterID.
func (w *weave) restorePins(topology *snapshot.Topology, clusterID topicmap.ClusterID) {
	for name, v := range w.views {
		for _, saved := range topology.Pins[name] {
			if saved.Cluster != int32(clusterID) {
				continue
			}
			restored := pin{Pin: topicmap.Pin{Target: topicmap.Target{Cluster: clusterID, Topic: saved.Topic}, Exclusive: saved.Exclusive}}
			copy(restored.id[:], saved.ID)
			v.pins.compareAndSwap(saved.Name, pin{}, restored)
		}
	}
}

// ownLogins returns, by view, the accesses to a cluster other than its default.
func (w *weave) ownLogins(c *backend.Cluster) map[string]*backend.Access {
	logins := map[string]*backend.Access{}
	for name, v := range w.views {
		if used := v.byID[c.ID]; used != nil && used.access != c.Default {
			logins[name] = used.access
		}
	}
	return logins
}

func savedTopics(access *backend.Access) []snapshot.Topic {
	saved := []snapshot.Topic{}
	for _, topic := range access.Topics.All() {
		saved = append(saved, snapshot.Topic{Name: topic.Name, ID: topic.ID[:], Epochs: topic.Epochs})
	}
	slices.SortFunc(saved, func(a, b snapshot.Topic) int { return strings.Compare(a.Name, b.Name) })
	return saved
}

// restore takes over the pins and topics of an earlier run, and the brokers of the clusters that are down.
func (r *Router) restore(topology *snapshot.Topology) {
	w := r.weave.Load()
	for _, saved := range topology.Clusters {
		// Addresses such as kafka:9092 are alike in every environment, so one stranger discredits the file.
		if c, spec := w.cluster(topicmap.ClusterID(saved.ID)); c != nil && c.Up() && isSavedFrom(saved, spec) && c.State().ClusterID != saved.KafkaID {
			r.log.Warn("the snapshot is ignored: it is of other clusters", zap.String("cluster", c.Name),
				zap.String("saved", saved.KafkaID), zap.String("is", c.State().ClusterID))
			return
		}
	}
	for _, saved := range topology.Clusters {
		c, spec := w.cluster(topicmap.ClusterID(saved.ID))
		if c == nil || !isSavedFrom(saved, spec) {
			r.log.Warn("a part of the snapshot is ignored: it is of another cluster", zap.Int32("id", saved.ID), zap.Strings("bootstrap", saved.Bootstrap))
			continue
		}
		if !c.Up() {
			brokers := convertAll(saved.Brokers, func(id int32) translate.BrokerID { return translate.BrokerID(id) })
			r.onBrokers(spec, brokers)
			c.Restore(saved.KafkaID, brokers)
			r.log.Info("a cluster that is down is listed from the snapshot", zap.String("cluster", c.Name), zap.Int("topics", len(saved.Topics)))
		}
		c.Default.RestoreTopics(saved.KafkaID, knownTopics(saved.Topics), saved.Listed)
		for name, access := range w.ownLogins(c) {
			access.RestoreTopics(saved.KafkaID, knownTopics(saved.Views[name]), slices.Contains(saved.ListedViews, name))
		}
		w.restorePins(topology, c.ID)
	}
}

func isSavedFrom(saved snapshot.Cluster, spec config.Cluster) bool {
	return slices.ContainsFunc(saved.Bootstrap, func(address string) bool { return slices.Contains(spec.Bootstrap, address) })
}

func knownTopics(saved []snapshot.Topic) []backend.Topic {
	topics := make([]backend.Topic, len(saved))
	for i, topic := range saved {
		topics[i] = backend.Topic{Name: topic.Name, Epochs: topic.Epochs}
		copy(topics[i].ID[:], topic.ID)
	}
	return topics
}
