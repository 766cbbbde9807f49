package router_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

// These tests find the fields by reflection, so they cover those that nobody thought of.

const onlyTokyo = `
views:
  tokyo:
    users: [anonymous]
    topics: [{name: payments, cluster: tokyo, topic: backend-payments}]
    groups: [{name: "*", cluster: tokyo}]
    transactions: [{name: "*", cluster: tokyo}]
    operator: true
`

// fieldsOf returns a message's fields by path, going into the first element of each list.
func fieldsOf(message any) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	var walk func(string, reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.Pointer && !v.IsNil():
			walk(path, v.Elem())
		case v.Kind() == reflect.Slice && v.Len() > 0:
			walk(path, v.Index(0))
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name != "UnknownTags" {
					fields[path+"."+field.Name] = value
					walk(path+"."+field.Name, value)
				}
			}
		}
	}
	walk("", reflect.ValueOf(message))
	return fields
}

// overTheWire returns what is left of a message at a version.
func overTheWire[Message interface {
	SetVersion(int16)
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}](t *testing.T, message, blank Message, version int16) Message {
	message = translate.Copy(message)
	message.SetVersion(version)
	blank.SetVersion(version)
	if err := blank.ReadFrom(message.AppendTo(nil)); err != nil {
		t.Error(err)
	}
	return blank
}

var (
	// A broker that is listed is a real one. Any other may be -1.
	listedBrokerFields = []string{"NodeID", "ControllerID"}
	otherBrokerFields  = strings.Fields(`Leader LeaderID PreferredReadReplica Replicas ISR OfflineReplicas
		EligibleLeaderReplicas LastKnownELR AddingReplicas RemovingReplicas`)
	otherNumberFields = strings.Fields(`Port Partition Partitions NumPartitions PartitionIndex Generation Epoch SessionID ConfigErrorCode
		AuthorizedOperations ClusterAuthorizedOperations RelativeOffset LastSequence AcceptableRecoveryLag`)
)

func lastName(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// brokerFieldsOf fails the test if a response has a number that may or may not be a broker.
func brokerFieldsOf(t *testing.T, of reflect.Type) (names []string) {
	for field := range of.Fields() {
		inner := field.Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		switch {
		case inner.Kind() == reflect.Struct:
			names = append(names, brokerFieldsOf(t, inner)...)
		case inner.Kind() != reflect.Int32:
		case slices.Contains(listedBrokerFields, field.Name), slices.Contains(otherBrokerFields, field.Name):
			names = append(names, field.Name)
		case !slices.Contains(otherNumberFields, field.Name) && !strings.HasSuffix(field.Name, "Epoch") && !strings.HasSuffix(field.Name, "Millis"):
			t.Errorf("is %s.%s a broker? Add it to one of this test's lists", of.Name(), field.Name)
		}
	}
	return names
}

func TestEveryBrokerFieldIsTranslated(t *testing.T) {
	t.Parallel()
	for backend, virtual := range map[int32]int32{2: 202, -1: -1} {
		t.Run(fmt.Sprint(backend), func(t *testing.T) {
			t.Parallel()
			london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "backend-payments"))
			id, address := tokyo.TopicInfo("backend-payments").TopicID, netip.MustParseAddrPort(tokyo.ListenAddrs()[2])
			response := func(key int16, listed, other int32) kmsg.Response {
				values := testwall.Values{
					"Topic": "backend-payments", "TopicID": id, "Key": "app", "Host": address.Addr().String(), "Port": address.Port(),
					"Rack": nil, "ClusterID": nil, "ErrorMessage": nil, "AcknowledgeErrorMessage": nil, "NextCursor": nil,
				}
				for _, name := range listedBrokerFields {
					values[name] = listed
				}
				for _, name := range otherBrokerFields {
					values[name] = other
				}
				resp := kmsg.ResponseForKey(key)
				if err := values.Fill(resp); err != nil {
					t.Error(err)
				}
				return resp
			}

			unproven := map[string]string{} // by API and version, what was last wrong
			probe := testcluster.Weave(t, onlyTokyo, london, tokyo)
			for key, versions := range rangesAt(t, probe, 202) {
				if len(brokerFieldsOf(t, reflect.TypeOf(key.Response()).Elem())) == 0 {
					continue
				}
				answering(tokyo, key, func(req kmsg.Request) kmsg.Response { return response(req.Key(), 2, backend) })
				for version := versions[0]; version <= versions[1]; version++ {
					if key != kmsg.Produce || version >= 3 {
						unproven[fmt.Sprintf("%s v%d", key.Name(), version)] = "it was never answered"
					}
				}
			}

			// The fixed Metadata response always has the topic, so the sweep must not delete it.
			answering(tokyo, kmsg.DeleteTopics, func(req kmsg.Request) kmsg.Response { return req.ResponseKind() })

			w := probe.Restart(t)
			check := func(req kmsg.Request, resp kmsg.Response) {
				what := fmt.Sprintf("%s v%d", kmsg.NameForKey(req.Key()), req.GetVersion())
				if unproven[what] == "" {
					return
				}
				got, wrong := fieldsOf(resp), ""
				for path, want := range fieldsOf(overTheWire(t, response(req.Key(), 202, virtual), req.ResponseKind(), req.GetVersion())) {
					isBroker := slices.Contains(listedBrokerFields, lastName(path)) || slices.Contains(otherBrokerFields, lastName(path))
					if isBroker && fmt.Sprint(got[path]) != fmt.Sprint(want) {
						wrong += fmt.Sprintf(" %s is %v, want %v;", path, got[path], want)
					}
				}
				// Only one of the sweep's forms has to suit a version.
				unproven[what] = wrong
			}
			for _, aim := range []testwall.Aim{{Topic: "payments"}, {TopicID: w.IDs(tokyo).TopicToVirtual(id)}} {
				aim.Group, aim.Transaction, aim.OwnGroups, aim.Each = "app", "app", "own", check
				testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, 202) }, aim)
			}
			for what, wrong := range unproven {
				if wrong != "" {
					t.Errorf("%s: %s", what, wrong)
				}
			}
		})
	}
}

func TestNullAndEmptyStayApartInEveryRequest(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.NumBrokers(1), kfake.SeedTopics(1, "backend-payments"))
	w := testcluster.Weave(t, onlyTokyo, london, tokyo)
	answering(tokyo, kmsg.DeleteTopics, func(req kmsg.Request) kmsg.Response { return req.ResponseKind() })
	var samples []kmsg.Request
	testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, 2) }, testwall.Aim{
		Topic: "payments", Group: "app", Transaction: "app", OwnGroups: "own",
		Each: func(req kmsg.Request, _ kmsg.Response) { samples = append(samples, req) },
	})

	var mu sync.Mutex
	last := map[int16]kmsg.Request{}
	overhear(tokyo, func(req kmsg.Request, _ []byte) {
		mu.Lock()
		defer mu.Unlock()
		last[req.Key()] = overTheWire(t, req, kmsg.RequestForKey(req.Key()), req.GetVersion())
	})
	takeLast := func(key int16) kmsg.Request {
		mu.Lock()
		defer mu.Unlock()
		defer delete(last, key)
		return last[key]
	}

	compared := map[string]bool{}
	conn := w.Dial(t, 2)
	for _, sample := range samples {
		// Each cluster gets a heartbeat of weaver's own making: see TestAClusterHearsWhatIsOwnedOnlyWhenTheClientSaysIt.
		if key := kmsg.Key(sample.Key()); key == kmsg.ConsumerGroupHeartbeat || key == kmsg.ShareGroupHeartbeat {
			continue
		}
		for path := range fieldsOf(sample) {
			null, empty := nullAndEmpty(t, sample, path)
			if null == nil {
				continue
			}
			for _, req := range []kmsg.Request{null, empty} {
				takeLast(req.Key())
				if _, err := conn.TryReceive(conn.Send(req.GetVersion(), req)); err != nil {
					conn = w.Dial(t, 2) // a broker may close on such a request too
				}
				what := kmsg.NameForKey(req.Key()) + path
				got, arrived := fieldsOf(takeLast(req.Key()))[path]
				if !arrived || rewrittenOnPurpose[what] || got.Kind() == reflect.Slice && got.Len() > 0 {
					continue
				}
				if compared[what] = true; got.IsNil() != (req == null) {
					t.Errorf("%s v%d: sent as null: %v; arrived as null: %v", what, req.GetVersion(), req == null, got.IsNil())
				}
			}
		}
	}
	for _, what := range []string{"DescribeLogDirs.Topics", "DescribeConfigs.Resources.ConfigNames", "AlterPartitionAssignments.Topics.Partitions.Replicas", "JoinGroup.InstanceID"} {
		if !compared[what] {
			t.Errorf("%s was never compared", what)
		}
	}
}

// rewrittenOnPurpose lists the fields that weaver takes out, or applies itself.
var rewrittenOnPurpose = map[string]bool{
	"Fetch.ClusterID":                         true,
	"OffsetFetch.Groups.MemberID":             true,
	"DescribeACLs.ResourceName":               true,
	"ListTransactions.TransactionalIDPattern": true,
}

// nullAndEmpty returns two copies of a request that differ in one field, or nil if it cannot be both.
func nullAndEmpty(t *testing.T, sample kmsg.Request, path string) (null, empty kmsg.Request) {
	null, empty = kmsg.RequestForKey(sample.Key()), kmsg.RequestForKey(sample.Key())
	inNull, inEmpty := fieldsOf(overTheWire(t, sample, null, sample.GetVersion()))[path], fieldsOf(overTheWire(t, sample, empty, sample.GetVersion()))[path]
	switch {
	case inEmpty.Kind() == reflect.Slice:
		inEmpty.Set(reflect.MakeSlice(inEmpty.Type(), 0, 0))
	case inEmpty.Kind() == reflect.Pointer:
		inEmpty.Set(reflect.New(inEmpty.Type().Elem()))
	default:
		return nil, nil
	}
	inNull.SetZero()
	if slices.Equal(null.AppendTo(nil), empty.AppendTo(nil)) {
		return nil, nil
	}
	return null, empty
}

// cutShort is a response that stops half way.
type cutShort struct{ kmsg.Response }

func (r cutShort) AppendTo(dst []byte) []byte {
	whole := r.Response.AppendTo(nil)
	return append(dst, whole[:len(whole)/2]...)
}

func TestNullAndEmptyValuesComeBackAndAMalformedReplyFailsOnlyItsCluster(t *testing.T) {
	a := newAdmin(t, false)
	reply := func(name string) kmsg.Response {
		return &kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{{
			ResourceType: ofTopic, ResourceName: name,
			Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: throttledReplicas}, {Name: "follower.replication.throttled.replicas", Value: new("")}},
		}}}
	}
	answering(a.london, kmsg.DescribeConfigs, func(kmsg.Request) kmsg.Response { return reply("backend-orders") })
	answering(a.tokyo, kmsg.DescribeConfigs, func(kmsg.Request) kmsg.Response { return cutShort{reply("backend-payments")} })
	for range 2 {
		described := a.describe(ofTopic, "payments", "orders")
		wantSame(t, "the malformed one", resultName(described[0].ErrorCode), "REQUEST_TIMED_OUT")
		wantSame(t, "the other", configValues(described[1]), map[string]string{throttledReplicas: "null", "follower.replication.throttled.replicas": ""})
	}
}
