package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeACLs lists the ACLs that could be written through weaver: those on
// one literal name that the view shows. It has one error for all, so it fails
// if a cluster that it needs does.

// storedACLs is a resource and its ACLs on one cluster.
type storedACLs struct {
	storedACLName
	acls []kmsg.DescribeACLsResponseResourceACL
}

func (s *session) describeACLs(ctx context.Context, req *kmsg.DescribeACLsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDescribeACLsResponse()
	failure := s.operatorOnly("acl", "")
	if !failure.failed() && req.ResourcePatternType != kmsg.ACLResourcePatternTypePrefixed {
		var found []storedACLs
		if found, failure = s.readACLs(ctx, req, resp); !failure.failed() {
			resp.Resources, failure = s.shownACLs(ctx, found, req.ResourceName)
		}
	}
	resp.ErrorCode, resp.ErrorMessage = failure.code, failure.message
	return resp, nil
}

// aclQueries returns the clusters to ask, and for which name; nil means any.
func (s *session) aclQueries(ctx context.Context, req *kmsg.DescribeACLsRequest) (clusters []*cluster, names map[*cluster]*string, failure verdict) {
	if req.ResourceName == nil || req.ResourceType == kmsg.ACLResourceTypeAny {
		return s.view.clusters, nil, verdict{}
	}
	named := aclName{req.ResourceType, *req.ResourceName}
	r := s.findACLResources(ctx, []aclName{named})[named]
	names = map[*cluster]*string{}
	for _, stored := range r.stored {
		clusters, names[stored.cluster] = append(clusters, stored.cluster), &stored.name
	}
	return clusters, names, r.verdict
}

func (s *session) readACLs(ctx context.Context, req *kmsg.DescribeACLsRequest, resp *kmsg.DescribeACLsResponse) (found []storedACLs, failure verdict) {
	clusters, names, failure := s.aclQueries(ctx, req)
	answers := inParallel(clusters, func(c *cluster) (kmsg.Response, error) {
		share := *req
		share.ResourceName, share.ResourcePatternType = names[c], kmsg.ACLResourcePatternTypeLiteral
		return s.read(ctx, c, &share)
	})
	unsecured := 0
	for i, c := range clusters {
		if err := answers[i].err; err != nil {
			return nil, s.silence(c, req, err)
		}
		answer := answers[i].value.(*kmsg.DescribeACLsResponse)
		resp.ThrottleMillis = max(resp.ThrottleMillis, answer.ThrottleMillis)
		// A cluster without an authorizer has no ACLs, which says nothing of the others.
		if answer.ErrorCode == kerr.SecurityDisabled.Code {
			unsecured++
		}
		if answer.ErrorCode != 0 && (answer.ErrorCode != kerr.SecurityDisabled.Code || unsecured == len(clusters)) {
			return nil, verdict{code: answer.ErrorCode}
		}
		for _, r := range answer.Resources {
			found = append(found, storedACLs{storedACLName{c, aclName{r.ResourceType, r.ResourceName}}, r.ACLs})
		}
	}
	return found, failure
}

// shownACLs renames what the view shows, and lists an ACL once however many clusters have it.
func (s *session) shownACLs(ctx context.Context, found []storedACLs, only *string) ([]kmsg.DescribeACLsResponseResource, verdict) {
	var names []aclName
	for _, stored := range found {
		if named, ok := s.view.aclNameOf(stored.storedACLName); ok && (only == nil || named.name == *only) {
			names = append(names, named)
		}
	}
	resources := s.findACLResources(ctx, names)
	byStored := map[storedACLName][]kmsg.DescribeACLsResponseResourceACL{}
	for _, stored := range found {
		byStored[stored.storedACLName] = slices.Concat(byStored[stored.storedACLName], stored.acls)
	}

	var shown []kmsg.DescribeACLsResponseResource
	for _, named := range names {
		r := resources[named]
		delete(resources, named)
		if r.code == kerr.RequestTimedOut.Code {
			return nil, r.verdict
		}
		resource := kmsg.DescribeACLsResponseResource{ResourceType: named.kind, ResourceName: named.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral}
		seen := map[aclEntry]bool{}
		for _, stored := range r.stored {
			for _, acl := range byStored[stored] {
				if entry := (aclEntry{acl.Principal, acl.Host, acl.Operation, acl.PermissionType}); !seen[entry] {
					resource.ACLs, seen[entry] = append(resource.ACLs, acl), true
				}
			}
		}
		if len(resource.ACLs) > 0 {
			shown = append(shown, resource)
		}
	}
	return shown, verdict{}
}
