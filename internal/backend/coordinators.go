package backend

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

const (
	// maxCoordinatorBytes bounds the cache of one Access. Clients choose the number and the length of its IDs.
	maxCoordinatorBytes = 8 << 20
	// coordinatorEntryBytes is the size of an entry in the map, without its strings.
	coordinatorEntryBytes = 128
)

// CoordinatorKind is FindCoordinator's key type.
type CoordinatorKind int8

// The kinds of coordinator that clients use.
const (
	GroupCoordinator CoordinatorKind = iota
	TransactionCoordinator
)

// CoordinatorKey is a group or transactional ID, as its cluster knows it.
type CoordinatorKey struct {
	Kind CoordinatorKind
	ID   string
}

// Coordinator is the broker in charge of a key.
type Coordinator struct {
	Broker  translate.BrokerID
	Address string
}

type coordinators struct {
	mu        sync.Mutex
	known     map[CoordinatorKey]Coordinator
	byteCount int
}

func getEntryBytes(key CoordinatorKey, coordinator Coordinator) int {
	return coordinatorEntryBytes + len(key.ID) + len(coordinator.Address)
}

func (c *coordinators) get(key CoordinatorKey) (Coordinator, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	coordinator, ok := c.known[key]
	return coordinator, ok
}

// put evicts random entries to stay within maxCoordinatorBytes.
func (c *coordinators) put(key CoordinatorKey, coordinator Coordinator) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[CoordinatorKey]Coordinator{}
	}
	c.deleteLocked(key)
	c.known[key] = coordinator
	c.byteCount += getEntryBytes(key, coordinator)
	for evicted := range c.known {
		if c.byteCount <= maxCoordinatorBytes {
			break
		}
		c.deleteLocked(evicted)
	}
}

func (c *coordinators) deleteLocked(key CoordinatorKey) {
	if coordinator, ok := c.known[key]; ok {
		c.byteCount -= getEntryBytes(key, coordinator)
		delete(c.known, key)
	}
}

// Coordinator finds a key's coordinator, or recalls it. If the cluster refuses, the error is a *kerr.Error.
func (a *Access) Coordinator(ctx context.Context, clientID *string, key CoordinatorKey) (Coordinator, error) {
	found, ok := a.coordinators.get(key)
	if ok && a.Cluster.Up() {
		return found, nil
	}

	req := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: int8(key.Kind), CoordinatorKey: key.ID, CoordinatorKeys: []string{key.ID}}
	answer, err := a.lookUp(ctx, clientID, req, lookupPatience)
	if err != nil {
		return Coordinator{}, err
	}
	resp := answer.(*kmsg.FindCoordinatorResponse)
	for _, c := range resp.Coordinators {
		resp.ErrorCode, resp.NodeID, resp.Host, resp.Port = c.ErrorCode, c.NodeID, c.Host, c.Port
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return Coordinator{}, err
	}
	found = Coordinator{Broker: translate.BrokerID(resp.NodeID), Address: JoinAddress(resp.Host, resp.Port)}
	a.coordinators.put(key, found)
	return found, nil
}

// ForgetCoordinator makes the next call of Coordinator ask the cluster.
func (a *Access) ForgetCoordinator(key CoordinatorKey) {
	a.coordinators.mu.Lock()
	defer a.coordinators.mu.Unlock()
	a.coordinators.deleteLocked(key)
}

// AtCoordinator sends a request to a key's coordinator, and follows one that has moved, once.
func (a *Access) AtCoordinator(ctx context.Context, clientID *string, key CoordinatorKey, req kmsg.Request) (kmsg.Response, error) {
	for followed := false; ; followed = true {
		coordinator, err := a.Coordinator(ctx, clientID, key)
		if err != nil {
			return nil, err
		}
		resp, err := a.At(ctx, coordinator.Address, clientID, req)
		moved := err == nil && translate.HasError(resp, kerr.NotCoordinator.Code)
		if err != nil || moved || translate.HasError(resp, kerr.CoordinatorNotAvailable.Code) {
			a.ForgetCoordinator(key)
		}
		if !moved || followed {
			return resp, err
		}
	}
}
