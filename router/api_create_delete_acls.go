package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/translate"
)

// CreateACLs and DeleteACLs. Results match their items by position, and an
// item succeeds only if it does on every cluster that keeps its name's ACLs.

// aclFilter has the fields of a creation too.
type aclFilter = kmsg.DeleteACLsRequestFilter

// aclResult has the fields of a creation's result too.
type aclResult = kmsg.DeleteACLsResponseResult

// aclWriter sends one cluster its items, by either API.
type aclWriter func(*cluster, []aclFilter) (kmsg.Response, []aclResult, error)

// aclWrite is one item on one cluster.
type aclWrite struct {
	item   int
	to     storedACLName
	result aclResult
}

func (s *session) createACLs(ctx context.Context, req *kmsg.CreateACLsRequest) (kmsg.Response, error) {
	var asked []aclFilter
	for _, c := range req.Creations {
		asked = append(asked, aclFilter{
			ResourceType: c.ResourceType, ResourceName: &c.ResourceName, ResourcePatternType: c.ResourcePatternType,
			Principal: &c.Principal, Host: &c.Host, Operation: c.Operation, PermissionType: c.PermissionType, UnknownTags: c.UnknownTags,
		})
	}
	resp := kmsg.NewPtrCreateACLsResponse()
	results := s.writeACLs(ctx, req, resp, asked, func(c *cluster, items []aclFilter) (kmsg.Response, []aclResult, error) {
		share := *req
		share.Creations = nil
		for _, f := range items {
			share.Creations = append(share.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: f.ResourceType, ResourceName: *f.ResourceName, ResourcePatternType: f.ResourcePatternType,
				Principal: *f.Principal, Host: *f.Host, Operation: f.Operation, PermissionType: f.PermissionType, UnknownTags: f.UnknownTags,
			})
		}
		answer, err := s.write(ctx, c, &share)
		if err != nil {
			return nil, nil, err
		}
		var results []aclResult
		for _, result := range answer.(*kmsg.CreateACLsResponse).Results {
			results = append(results, aclResult{ErrorCode: result.ErrorCode, ErrorMessage: result.ErrorMessage})
		}
		return answer, results, nil
	})
	for _, result := range results {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: result.ErrorCode, ErrorMessage: result.ErrorMessage})
	}
	return resp, nil
}

func (s *session) deleteACLs(ctx context.Context, req *kmsg.DeleteACLsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDeleteACLsResponse()
	resp.Results = s.writeACLs(ctx, req, resp, req.Filters, func(c *cluster, items []aclFilter) (kmsg.Response, []aclResult, error) {
		share := *req
		share.Filters = items
		answer, err := s.write(ctx, c, &share)
		if err != nil {
			return nil, nil, err
		}
		return answer, answer.(*kmsg.DeleteACLsResponse).Results, nil
	})
	return resp, nil
}

func (s *session) writeACLs(ctx context.Context, req kmsg.Request, resp kmsg.SetThrottleResponse, asked []aclFilter, send aclWriter) []aclResult {
	names := make([]aclName, len(asked))
	for i, f := range asked {
		names[i] = aclName{f.ResourceType, *cmp.Or(f.ResourceName, new(everyName))}
	}
	var resources map[aclName]aclResource
	if s.view.Operator() {
		resources = s.findACLResources(ctx, names)
	}
	audit := func(item int, on storedACLName, code int16) {
		about := subject{kind: "acl", name: names[item].name, cluster: on.cluster, backend: on.name, rule: cmp.Or(resources[names[item]].rule, "operator")}
		s.audit(req, about, code, zap.String("acl", clipped(describeACL(asked[item]))))
	}

	results := make([]aclResult, len(asked))
	var writes []*aclWrite
	for i, named := range names {
		if refusal := s.checkACLWrite(named, asked[i].ResourcePatternType, resources[named]); refusal.failed() {
			results[i] = aclResult{ErrorCode: refusal.code, ErrorMessage: refusal.message}
			audit(i, storedACLName{}, refusal.code)
			continue
		}
		for _, to := range resources[named].stored {
			writes = append(writes, &aclWrite{item: i, to: to})
		}
	}
	inBatches(resp, writes, func(w *aclWrite) *cluster { return w.to.cluster }, func(c *cluster, batch []*aclWrite) kmsg.Response {
		items := make([]aclFilter, len(batch))
		for i, w := range batch {
			items[i] = asked[w.item]
			items[i].ResourceName = &w.to.name
		}
		answer, answers, err := send(c, items)
		missing := noResult
		if err != nil {
			missing = s.silence(c, req, err)
		}
		for i, w := range batch {
			w.result = aclResult{ErrorCode: missing.code, ErrorMessage: missing.message}
			if len(answers) == len(batch) {
				w.result = aclResultToVirtual(answers[i], w.to.name, names[w.item].name)
			}
		}
		return answer
	})
	for _, w := range writes {
		audit(w.item, w.to, w.result.ErrorCode)
		mergeACLResult(&results[w.item], w.result)
	}
	return results
}

func (s *session) checkACLWrite(named aclName, pattern kmsg.ACLResourcePatternType, r aclResource) verdict {
	if refusal := s.operatorOnly("acl", named.name); refusal.failed() {
		return refusal
	}
	isWildcard := named.name == everyName || slices.ContainsFunc(r.stored, func(to storedACLName) bool { return to.name == everyName })
	if pattern != kmsg.ACLResourcePatternTypeLiteral || named.kind == kmsg.ACLResourceTypeAny || isWildcard {
		return s.refusal(kerr.PolicyViolation, "acl", named.name, "a prefix or a wildcard can reach what the map hides; name one literal resource, or use the cluster directly")
	}
	if r.code == kerr.TopicAuthorizationFailed.Code {
		s.refused("topic", named.name, s.view.whyUnmapped(named.name))
	} else if r.message != nil {
		s.refused("acl", named.name, *r.message)
	}
	return r.verdict
}

func aclResultToVirtual(result aclResult, backend, name string) aclResult {
	result.ErrorMessage = translate.Message(result.ErrorCode, result.ErrorMessage, backend, name)
	for i := range result.MatchingACLs {
		match := &result.MatchingACLs[i]
		match.ResourceName, match.ErrorMessage = name, translate.Message(match.ErrorCode, match.ErrorMessage, backend, name)
	}
	return result
}

// mergeACLResult keeps the first error, and lists an ACL once however many clusters had it.
func mergeACLResult(into *aclResult, other aclResult) {
	if into.ErrorCode == 0 {
		into.ErrorCode, into.ErrorMessage = other.ErrorCode, other.ErrorMessage
	}
	at := map[aclEntry]int{}
	for i, m := range into.MatchingACLs {
		at[aclEntry{m.Principal, m.Host, m.Operation, m.PermissionType}] = i
	}
	for _, m := range other.MatchingACLs {
		if i, seen := at[aclEntry{m.Principal, m.Host, m.Operation, m.PermissionType}]; !seen {
			into.MatchingACLs = append(into.MatchingACLs, m)
		} else if m.ErrorCode != 0 {
			into.MatchingACLs[i] = m
		}
	}
}

// aclEntry tells one resource's ACLs apart.
type aclEntry struct {
	principal, host string
	operation       kmsg.ACLOperation
	permission      kmsg.ACLPermissionType
}

func describeACL(f aclFilter) string {
	anyone := new("ANY")
	return fmt.Sprintf("%v %v on %v %v for %s from %s", f.PermissionType, f.Operation, f.ResourcePatternType, f.ResourceType, *cmp.Or(f.Principal, anyone), *cmp.Or(f.Host, anyone))
}
