package router

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxTopicListings bounds the listings of all topics that a view has in progress.
const maxTopicListings = 4

var errListingFailed = errors.New("the listing that this request shared ended with an internal error")

// topicListing is every topic of a view. Requests share it, so it must not be changed.
type topicListing struct {
	survey         survey
	places         []place
	estimatedBytes int64 // of a Metadata response
}

// topicListings limits one view's listings of all topics. The requests that
// wait for a slot together share one listing, which starts after all of them
// have arrived, so each still sees its client's earlier writes.
type topicListings struct {
	// Throttled clients wait for their quota while they hold a slot, so they have their own.
	slots, throttledSlots chan struct{}

	mu      sync.Mutex
	pending map[topicListingKey]*topicListingBatch
}

// topicListingKey holds all in which two requests for all topics can differ.
type topicListingKey struct {
	view        *view
	isThrottled bool
	clientID    string // set if isThrottled
	options     string
}

type topicListingBatch struct {
	waiterCount int // guarded by topicListings.mu
	started     chan struct{}
	done        chan struct{}
	result      *topicListing
}

func newTopicListings() *topicListings {
	return &topicListings{
		slots:          make(chan struct{}, maxTopicListings),
		throttledSlots: make(chan struct{}, maxTopicListings),
		pending:        map[topicListingKey]*topicListingBatch{},
	}
}

// listTopics resolves every topic of the view, with req's options.
func (s *session) listTopics(ctx context.Context, req *kmsg.MetadataRequest) (*topicListing, error) {
	options := kmsg.MetadataRequest{Version: req.MaxVersion(), IncludeTopicAuthorizedOperations: req.IncludeTopicAuthorizedOperations, UnknownTags: req.UnknownTags}
	key := topicListingKey{view: s.view, options: string(options.AppendTo(nil))}
	key.isThrottled = slices.ContainsFunc(s.view.clusters, func(c *cluster) bool { return c.access.IsThrottled(ctx, s.clientID) })
	if key.isThrottled && s.clientID != nil {
		key.clientID = *s.clientID
	}
	return s.view.topicListings.share(ctx, key, func(ctx context.Context) *topicListing {
		sv := s.survey(ctx, withOptionsOf(req, s.view.aboutAll()))
		places := sv.listing()
		return &topicListing{sv, places, estimateMetadataBytes(places)}
	})
}

// share returns the result of one call of list for all waiters with this key.
// The caller that runs it keeps its slot until the job's ctx ends, so listings
// are made no faster than their responses leave.
func (l *topicListings) share(ctx context.Context, key topicListingKey, list func(context.Context) *topicListing) (*topicListing, error) {
	batch := l.join(key)
	defer l.leave(key, batch)
	slots := l.slots
	if key.isThrottled {
		slots = l.throttledSlots
	}
	select {
	case slots <- struct{}{}:
		if l.start(key, batch) {
			context.AfterFunc(ctx, func() { <-slots })
			defer close(batch.done)
			batch.result = list(context.WithoutCancel(ctx)) // the other waiters outlast this connection
			return batch.result, nil
		}
		<-slots
	case <-batch.started:
	case <-ctx.Done():
	}
	select {
	case <-batch.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if batch.result == nil {
		return nil, errListingFailed
	}
	return batch.result, nil
}

func (l *topicListings) join(key topicListingKey) *topicListingBatch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending[key] == nil {
		l.pending[key] = &topicListingBatch{started: make(chan struct{}), done: make(chan struct{})}
	}
	l.pending[key].waiterCount++
	return l.pending[key]
}

// start reports whether the caller is the first to start batch.
func (l *topicListings) start(key topicListingKey, batch *topicListingBatch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending[key] != batch {
		return false
	}
	delete(l.pending, key)
	close(batch.started)
	return true
}

func (l *topicListings) leave(key topicListingKey, batch *topicListingBatch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch.waiterCount--
	if batch.waiterCount == 0 && l.pending[key] == batch {
		delete(l.pending, key)
	}
}
