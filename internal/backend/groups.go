package backend

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

type groupQuestion struct {
	api        int16
	about      string // a group's ID, or for a listing a broker's address
	sharingKey sharingKey
}

// Groups lists a broker's groups as they are at some time after the call. A
// client asks every broker at once, and each answer takes the other clusters'
// lists. So callers share a request, and must not change its response.
func (a *Access) Groups(ctx context.Context, clientID *string, broker translate.BrokerID) (*kmsg.ListGroupsResponse, error) {
	address, err := a.Cluster.Address(broker)
	if err != nil {
		return nil, err
	}
	req := &kmsg.ListGroupsRequest{Version: 5}
	resp, err := a.shareRead(ctx, groupQuestion{req.Key(), address, a.sharingKey(ctx, clientID)}, listingPatience, func(ctx context.Context) (kmsg.Response, error) {
		return a.At(ctx, address, clientID, req)
	})
	listing, _ := resp.(*kmsg.ListGroupsResponse)
	return listing, err
}

// Describe is Groups for one group's description, which all of its members need
// at a rebalance. Requests of one API for one group must be alike.
func (a *Access) Describe(ctx context.Context, clientID *string, group CoordinatorKey, req kmsg.Request, patience time.Duration) (kmsg.Response, error) {
	return a.shareRead(ctx, groupQuestion{req.Key(), group.ID, a.sharingKey(ctx, clientID)}, patience, func(ctx context.Context) (kmsg.Response, error) {
		return a.AtCoordinator(ctx, clientID, group, req)
	})
}

func (a *Access) shareRead(ctx context.Context, question groupQuestion, patience time.Duration, send func(context.Context) (kmsg.Response, error)) (kmsg.Response, error) {
	return a.groupReads.Do(ctx, question, func() (kmsg.Response, error) {
		ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), patience, errSlow)
		defer cancel()
		return send(ctx)
	})
}
