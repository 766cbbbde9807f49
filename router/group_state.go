package router

import (
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/federation"
)

// The group APIs cache state on each connection, and clients choose its size.
// A connection that exceeds a limit loses its cache. Later requests rebuild it
// from the client and the clusters, so they are slower but still succeed.
const (
	// maxMembers limits the KIP-848 and share members of one connection. A client has one.
	maxMembers = 16
	// maxConnectionGroupBytes limits the cache of one connection.
	maxConnectionGroupBytes = 4 << 20
	// guaranteedGroupBytes is what each connection may cache, whatever the others hold.
	guaranteedGroupBytes = 4 << 10
	// maxSharedGroupBytes limits what all connections together cache beyond guaranteedGroupBytes.
	maxSharedGroupBytes = 64 << 20
	// entryOverheadBytes is the estimated size of a table entry, without its strings and slices.
	entryOverheadBytes = 96
	stringHeaderBytes  = 16
)

// sharedGroupBytes counts against maxSharedGroupBytes, for the whole process.
var sharedGroupBytes atomic.Int64

// groupState is the per-connection state of the group and offset APIs.
type groupState struct {
	// These have at most one fixed-size entry for each cluster.
	stalls    sync.Map // topicmap.ClusterID to its last stall
	committer committer

	groupCache
	rejoinTimer      rejoinTimer
	commitFailures   commitFailures
	joinWasDeferred  bool // a new member had to wait for its topics' cluster
	firstHeartbeatAt time.Time
	reservedBytes    *atomic.Int64 // this connection's part of sharedGroupBytes; nil until it needs one
}

// groupCache is the part of groupState whose size the client chooses.
type groupCache struct {
	adoption     adoption
	checkpoints  checkpoints
	members      map[memberKey]*federation.Member
	subscription cachedSubscription
}

// memberKey identifies a group member in a fixed size, as IDs have no length limit.
type memberKey [sha256.Size]byte

func newMemberKey(kind groupKind, h home, memberID string) memberKey {
	var encoded []byte
	for _, field := range []string{string(kind), h.key.ID, memberID} {
		encoded = binary.AppendUvarint(encoded, uint64(len(field)))
		encoded = append(encoded, field...)
	}
	return sha256.Sum256(encoded)
}

func (state *groupState) getOrCreateMember(kind groupKind, h home, memberID string) *federation.Member {
	key := newMemberKey(kind, h, memberID)
	if member := state.members[key]; member != nil {
		return member
	}
	if state.members == nil || len(state.members) >= maxMembers {
		state.members = map[memberKey]*federation.Member{}
	}
	if state.firstHeartbeatAt.IsZero() {
		state.firstHeartbeatAt = time.Now()
	}
	member := &federation.Member{Shared: kind == kindShare, ConnectedAt: state.firstHeartbeatAt}
	state.members[key] = member
	return member
}

// reconfigureMembers keeps the members' state across a change to view v.
func (state *groupState) reconfigureMembers(v *view) {
	for _, member := range state.members {
		member.Reconfigure(v.listClusterIDs())
	}
}

// enforceGroupStateLimit clears the cache if it exceeds a limit. Every handler
// that adds to the cache calls it before returning.
func (s *session) enforceGroupStateLimit() {
	size := s.estimateCacheSize()
	if size <= maxConnectionGroupBytes && s.reserveSharedBytes(max(size-guaranteedGroupBytes, 0)) {
		return
	}
	s.groupCache = groupCache{}
	s.reserveSharedBytes(0)
	s.log().Warn("a connection's group state exceeds a memory limit and is not cached", zap.Int("bytes", size),
		zap.Int("connection_limit", maxConnectionGroupBytes), zap.Int("shared_limit", maxSharedGroupBytes))
}

// reserveSharedBytes sets the connection's reservation to size, and reports
// whether sharedGroupBytes has room for it. Shrinking always succeeds.
func (s *session) reserveSharedBytes(size int) bool {
	if s.reservedBytes == nil && size == 0 {
		return true
	}
	if s.reservedBytes == nil {
		s.reservedBytes = new(atomic.Int64)
		// The reservation ends when the garbage collector frees the cache.
		runtime.AddCleanup(s, func(reserved *atomic.Int64) { sharedGroupBytes.Add(-reserved.Load()) }, s.reservedBytes)
	}
	growth := int64(size) - s.reservedBytes.Load()
	total := sharedGroupBytes.Add(growth)
	if growth > 0 && total > maxSharedGroupBytes {
		sharedGroupBytes.Add(-growth)
		return false
	}
	s.reservedBytes.Store(int64(size))
	return true
}

// estimateCacheSize returns bytes.
func (cache *groupCache) estimateCacheSize() int {
	size := cache.checkpoints.size
	for _, member := range cache.members {
		size += member.EstimateSize()
	}
	for _, topic := range cache.adoption.topics {
		size += entryOverheadBytes + len(topic.Topic) + 4*len(topic.Partitions)
	}
	for _, names := range [][]string{cache.subscription.active, cache.subscription.suspended} {
		for _, name := range names {
			size += stringHeaderBytes + len(name)
		}
	}
	return size
}
