package server

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/translate"
)

const (
	noBroker  = translate.BrokerID(-1)
	portRetry = 5 * time.Second
)

// slots gives each broker of a cluster its place in the cluster's range of ports.
type slots struct {
	owners   [config.PortsPerCluster]translate.BrokerID
	listed   []translate.BrokerID
	retrying bool
}

func newSlots() *slots {
	s := &slots{}
	copy(s.owners[:], slices.Repeat([]translate.BrokerID{noBroker}, config.PortsPerCluster))
	return s
}

func declaredBrokers(cluster config.Cluster) []translate.BrokerID {
	var ids []translate.BrokerID
	for _, id := range cluster.BrokerIDs {
		ids = append(ids, translate.BrokerID(id))
	}
	return ids
}

// assign gives each broker a slot, if any is left, and returns those that did
// not get the one that every instance would give them.
func (s *slots) assign(cluster config.Cluster, brokers []translate.BrokerID) (displaced []translate.BrokerID) {
	s.listed = brokers
	for _, id := range brokers {
		proper := int(id) % config.PortsPerCluster
		if cluster.BrokerIDs != nil {
			proper = slices.Index(cluster.BrokerIDs, int32(id))
		}
		switch {
		case s.of(id) >= 0:
		case proper >= 0 && s.owners[proper] == noBroker:
			s.owners[proper] = id
		default:
			displaced = append(displaced, id)
		}
	}
	for _, id := range displaced {
		slot := s.of(noBroker)
		if slot < 0 {
			slot = slices.IndexFunc(s.owners[:], func(owner translate.BrokerID) bool { return !slices.Contains(brokers, owner) })
		}
		if slot >= 0 {
			s.owners[slot] = id
		}
	}
	return displaced
}

func (s *slots) of(id translate.BrokerID) int { return slices.Index(s.owners[:], id) }

// settling is the broker_ids line that fixes the slots of the brokers that have one.
func (s *slots) settling() string {
	var ids []string
	for _, id := range s.owners {
		if id != noBroker {
			ids = append(ids, strconv.Itoa(int(id)))
		}
	}
	return "broker_ids: [" + strings.Join(ids, ", ") + "]"
}

func (s *slots) clash(cluster config.Cluster, displaced []translate.BrokerID) error {
	return fmt.Errorf("cluster %s: brokers %v have no port of their own, so other instances may give them another; add %s to the cluster", cluster.Name, displaced, s.settling())
}

// publishesPorts reports whether other hosts use the broker ports, so that replicas must agree on them.
func (s *Server) publishesPorts() bool {
	return slices.ContainsFunc(s.Listeners, func(l *Listener) bool { return !l.BySNI() && !l.IsLoopback() })
}

// checkSlots finds the clash that would stop a start, and changes nothing.
func (s *Server) checkSlots(cluster config.Cluster, brokers []translate.BrokerID) error {
	table := newSlots()
	table.assign(cluster, declaredBrokers(cluster))
	if displaced := table.assign(cluster, brokers); len(displaced) > 0 && s.publishesPorts() {
		return table.clash(cluster, displaced)
	}
	return nil
}

// openBrokerPorts is called whenever a cluster's brokers change.
func (s *Server) openBrokerPorts(cluster config.Cluster, brokers []translate.BrokerID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.assignPorts(cluster, brokers); err != nil {
		s.problem(err)
	}
}

// assignPorts opens all the ports that it can. The caller holds mu.
func (s *Server) assignPorts(cluster config.Cluster, brokers []translate.BrokerID) error {
	if s.stopped {
		return nil
	}
	var problems []error
	brokers = slices.DeleteFunc(slices.Clone(brokers), func(id translate.BrokerID) bool {
		err := id.Check()
		if err != nil {
			problems = append(problems, fmt.Errorf("cluster %s: %w", cluster.Name, err))
		}
		return err != nil || id < 0
	})
	byPort := slices.DeleteFunc(slices.Clone(s.Listeners), func(l *Listener) bool { return l.BySNI() })
	if len(byPort) == 0 {
		return errors.Join(problems...)
	}
	table := s.slots[cluster.ID]
	if table == nil {
		table = newSlots()
		s.slots[cluster.ID] = table
	}
	if displaced := table.assign(cluster, brokers); len(displaced) > 0 {
		if err := table.clash(cluster, displaced); s.publishesPorts() {
			problems = append(problems, err)
		} else {
			s.log.Warn(err.Error())
		}
	}
	for _, id := range brokers {
		slot := table.of(id)
		if slot < 0 {
			problems = append(problems, fmt.Errorf("cluster %s has more than %d brokers, which leaves broker %d no port; use a listener with {node} in advertise", cluster.Name, config.PortsPerCluster, id))
			continue
		}
		for _, l := range byPort {
			if err := l.openBroker(translate.For(cluster.ID).Node(id), config.PortsPerCluster*int(cluster.ID)+slot); err != nil {
				problems = append(problems, fmt.Errorf("broker %d of cluster %s: %w", id, cluster.Name, err))
				s.retryPorts(cluster, table)
			}
		}
	}
	return errors.Join(problems...)
}

func (s *Server) retryPorts(cluster config.Cluster, table *slots) {
	if table.retrying {
		return
	}
	table.retrying = true
	time.AfterFunc(portRetry, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if table.retrying = false; s.slots[cluster.ID] != table {
			return // a reload has removed or changed the cluster
		}
		if err := s.assignPorts(cluster, table.listed); err != nil {
			s.problem(err)
		}
	})
}
