package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
)

// home is a group or a transactional ID that the view admits.
type home struct {
	name    string                 // as the client knows it
	key     backend.CoordinatorKey // as the clusters do
	cluster *cluster
}

// group returns false, and logs the fix, if the view refuses the ID.
func (s *session) group(name string) (home, bool) {
	h, ok := s.admitID(groupHomes, name)
	if !ok {
		s.refused("group", name, "no rule matches it; add one under groups")
	}
	return home{name, backend.CoordinatorKey{Kind: backend.GroupCoordinator, ID: h.ID}, s.view.byID[h.Cluster]}, ok
}

// transaction returns false, and logs the fix, if the view refuses the ID.
func (s *session) transaction(name string) (home, bool) {
	h, ok := s.admitID(transactionHomes, name)
	if !ok {
		s.refused("transaction", name, "no rule matches it; add one under transactions")
	}
	return home{name, backend.CoordinatorKey{Kind: backend.TransactionCoordinator, ID: h.ID}, s.view.byID[h.Cluster]}, ok
}

// toCoordinator returns a sender to an ID's coordinator on whichever cluster it
// is given, so any connection can serve any group. If the cluster refuses to
// name one, the error is a *kerr.Error.
func (s *session) toCoordinator(h home) sender {
	return func(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
		return s.call(ctx, c, req, func(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
			return c.access.AtCoordinator(ctx, clientID, h.key, req)
		})
	}
}

// askAtHome sends a request, in the home's terms, to an ID's coordinator there.
// With no response, code is the error for the client.
func (s *session) askAtHome(ctx context.Context, h home, req kmsg.Request) (resp kmsg.Response, code int16) {
	resp, err := s.toCoordinator(h)(ctx, h.cluster, req)
	if err != nil {
		return nil, s.homeFailure(h.cluster, req, err)
	}
	return resp, 0
}

// atGroupHome renames a request's group field and sends it to that group's
// home. It returns the response, or else the error for the client.
func (s *session) atGroupHome(ctx context.Context, req kmsg.Request, group *string) (home, kmsg.Response, int16) {
	h, ok := s.group(*group)
	if !ok {
		return h, nil, kerr.GroupAuthorizationFailed.Code
	}
	*group = h.key.ID
	resp, code := s.askAtHome(ctx, h, req)
	return h, resp, code
}

// askTransaction renames the request's transactional ID, which id points to,
// and asks its coordinator. With no response, code is the error for the client.
func (s *session) askTransaction(ctx context.Context, req kmsg.Request, id *string) (resp kmsg.Response, code int16) {
	h, ok := s.transaction(*id)
	if !ok {
		return nil, kerr.TransactionalIDAuthorizationFailed.Code
	}
	*id = h.key.ID
	return s.askAtHome(ctx, h, req)
}

// homeFailure is the error for the client when a coordinator gave no response.
func (s *session) homeFailure(c *cluster, req kmsg.Request, err error) int16 {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Code
	}
	return s.callFailure(c, req, err, kerr.CoordinatorNotAvailable.Code)
}

// ruleToMove is the change to the config that gives an ID another home.
func (h home) ruleToMove(to *cluster) string {
	kind := "group"
	if h.key.Kind == backend.TransactionCoordinator {
		kind = "transaction"
	}
	return RuleToMove(kind, h.name, h.key.ID, to.Name)
}

// RuleToMove words the rule that gives a group or a transaction another home, under the same backend ID.
func RuleToMove(kind, name, backendID, cluster string) string {
	var renamed string
	if backendID != name {
		renamed = fmt.Sprintf(", %s: %q", kind, backendID)
	}
	return fmt.Sprintf("add {name: %q, cluster: %s%s} first under %ss", name, cluster, renamed, kind)
}
