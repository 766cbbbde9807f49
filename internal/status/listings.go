package status

import (
	"context"
	"sync"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
)

// listingLife is the least time between two listings of a view, however many pages ask.
const listingLife = 10 * time.Second

type listing struct {
	router.Listing
	Listed time.Time `json:"listed"`
}

// listings holds the views' recent listings. It asks the clusters only when a page does.
type listings struct {
	mu     sync.Mutex // held while the clusters are asked, so that pages share the answer
	recent map[listingKey]listing
}

type listingKey struct {
	config *config.Config
	view   string
}

func (l *listings) get(r *router.Router, view string) (listing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := listingKey{r.Config(), view}
	if known, ok := l.recent[key]; ok {
		return known, nil
	}
	// Not the request's context: a page that is closed must not leave others half a listing.
	topics, err := r.List(context.Background(), view)
	if err != nil {
		return listing{}, err
	}
	if l.recent == nil {
		l.recent = map[listingKey]listing{}
	}
	l.recent[key] = listing{topics, time.Now()}
	time.AfterFunc(listingLife, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.recent, key)
	})
	return l.recent[key], nil
}
