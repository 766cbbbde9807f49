package translate_test

import (
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// The oracle is the slow way: decode with kmsg, set fields by name, encode.

var (
	relayedKeys = []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.ShareAcknowledge}
	ids         = translate.For(2)

	// The names cross the lengths at which a varint grows, in both directions.
	topics = []testTopic{
		{translate.Names{Virtual: "same", Backend: "same"}, translate.TopicID{1, 1}},
		{translate.Names{Virtual: "abcd", Backend: "wxyz"}, translate.TopicID{2, 2}},
		{translate.Names{Virtual: "short", Backend: strings.Repeat("long", 50)}, translate.TopicID{3, 3}},
		{translate.Names{Virtual: strings.Repeat("wide", 40), Backend: "n"}, translate.TopicID{4, 4}},
	}
)

const (
	clientSideID = "billing"
	backendID    = "tenant.billing"
)

type testTopic struct {
	translate.Names
	id translate.TopicID // on the backend
}

type endpointFunc func(translate.NodeID) (string, int32, bool)

// Broker 2 has no port, so its endpoint must vanish.
func testEndpoint(node translate.NodeID) (string, int32, bool) {
	return "weaver.example", 19000 + int32(node), node != 202
}

type testScope struct{}

func (testScope) find(match func(*testTopic) bool) *translate.Names {
	for i := range topics {
		if match(&topics[i]) {
			return &topics[i].Names
		}
	}
	return nil
}

func (s testScope) ByName(name []byte, _ topicmap.Permission) *translate.Names {
	return s.find(func(t *testTopic) bool { return t.Virtual == string(name) })
}

func (s testScope) ByBackendName(name []byte) *translate.Names {
	return s.find(func(t *testTopic) bool { return t.Backend == string(name) })
}

func (s testScope) ByID(id translate.TopicID, _ topicmap.Permission) *translate.Names {
	return s.find(func(t *testTopic) bool { return ids.TopicToVirtual(t.id) == id })
}

func (testScope) Renames() bool                                     { return true }
func (testScope) Transaction(id []byte) (string, bool)              { return backendID, string(id) == clientSideID }
func (testScope) Group(id []byte) (string, bool)                    { return backendID, string(id) == clientSideID }
func (testScope) OwnsFetchSession(int32) bool                       { return true }
func (testScope) FetchSessionOpened(int32)                          {}
func (testScope) Failed(int16)                                      {}
func (testScope) Endpoint(n translate.NodeID) (string, int32, bool) { return testEndpoint(n) }

// generator fills every field of a message, unknown tags included.
type generator struct {
	*rand.Rand
	recordBytes int
	toBackend   bool        // a request, which holds the client's names
	from        []testTopic // the topics to choose among
	topic       testTopic
}

func (g *generator) bytes(n int) []byte {
	b := make([]byte, n)
	var seed [32]byte
	seed[0], seed[1] = byte(g.Uint32()), byte(g.Uint32())
	_, _ = rand.NewChaCha8(seed).Read(b)
	return b
}

func (g *generator) fill(v reflect.Value, name string) {
	switch field := v.Addr().Interface().(type) {
	case *kmsg.Tags:
		for range g.IntN(3) * g.IntN(2) {
			field.Set(uint32(200+g.IntN(10_000)), g.bytes(g.IntN(200)))
		}
	case *[]byte:
		if g.IntN(8) > 0 {
			*field = g.bytes(g.IntN(g.recordBytes+1) * min(g.IntN(8), 1))
		}
	case *string:
		*field = "text"
		if name == "Topic" {
			*field = g.topic.Backend
			if g.toBackend {
				*field = g.topic.Virtual
			}
		}
	case **string:
		if name == "GroupID" || name == "TransactionID" && g.IntN(2) == 0 {
			*field = new(clientSideID)
		} else if name != "TransactionID" && name != "ClusterID" && g.IntN(2) == 0 {
			*field = new("about " + g.topic.Backend + "-3.")
		}
	case *translate.TopicID:
		if *field = g.topic.id; g.toBackend {
			*field = ids.TopicToVirtual(g.topic.id)
		}
	case *kmsg.FetchRequestReplicaState:
		field.Default()
	default:
		g.fillByKind(v, name)
	}
}

func (g *generator) fillByKind(v reflect.Value, name string) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		if d, ok := v.Addr().Interface().(interface{ Default() }); ok && g.IntN(2) == 0 && name != "" {
			d.Default() // a tagged struct at its default is left out
			return
		}
		if v.FieldByName("TopicID").IsValid() {
			g.topic = g.from[g.IntN(len(g.from))]
		}
		for i := range v.NumField() {
			g.fill(v.Field(i), v.Type().Field(i).Name)
		}
	case kind == reflect.Slice:
		if n := g.IntN(5) - 1; n >= 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
			for i := range n {
				g.fill(v.Index(i), "")
			}
		}
	case kind == reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case name == "ReplicaID":
		v.SetInt(-1)
	case name == "SessionID":
		v.SetInt(0)
	case name == "LeaderID" || name == "NodeID" || name == "PreferredReadReplica":
		v.SetInt(int64(g.IntN(4) - 1))
	case strings.HasSuffix(name, "ErrorCode"):
		v.SetInt(int64([]int16{0, kerr.InvalidRecord.Code, kerr.NotLeaderForPartition.Code}[g.IntN(3)]))
	default:
		v.SetInt(g.Int64N(100))
	}
}

// exchange is a request and its response, in the forms that weaver gets and should send.
type exchange struct {
	header                          wire.Header
	request, wantRequest            []byte
	response, wantResponse, blanked []byte // blanked is wantResponse without its endpoints
	sent                            wire.Request
}

func (g *generator) exchange(key kmsg.Key, version int16, endpoint endpointFunc) exchange {
	req := key.Request()
	g.toBackend = true
	g.fill(reflect.ValueOf(req).Elem(), "")
	req.SetVersion(version)
	if produce, ok := req.(*kmsg.ProduceRequest); ok {
		produce.Acks = -1
	}
	e := exchange{sent: wire.Request{Correlation: g.Int32(), ClientID: []*string{nil, new("app")}[g.IntN(2)], Body: req}}
	e.request = e.sent.Frame()
	e.header = wire.ReadHeader(e.request[wire.PrefixBytes:])

	resp := key.Response()
	g.toBackend = false
	g.fill(reflect.ValueOf(resp).Elem(), "")
	resp.SetVersion(version)
	e.response = wire.ResponseFrame(e.sent.Correlation, resp)

	e.wantRequest = oracleRequest(e.request)
	want := oracleResponse(e.sent, e.response, endpoint)
	e.wantResponse = wire.ResponseFrame(e.sent.Correlation, want)
	if fetch, ok := want.(*kmsg.FetchResponse); ok {
		fetch.Brokers = nil
		e.blanked = wire.ResponseFrame(e.sent.Correlation, fetch)
	}
	return e
}

// eachStruct visits a message and every struct inside it, parents first.
func eachStruct(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[kmsg.Tags]() {
			return
		}
		visit(v)
		for i := range v.NumField() {
			eachStruct(v.Field(i), visit)
		}
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() == reflect.Struct && i < v.Len(); i++ {
			eachStruct(v.Index(i), visit)
		}
	default:
	}
}

func fieldOf[T any](v reflect.Value, name string) *T {
	if f := v.FieldByName(name); f.IsValid() {
		return f.Addr().Interface().(*T)
	}
	return new(T)
}

func oracleRequest(frame []byte) []byte {
	req, err := wire.DecodeRequest(frame[wire.PrefixBytes:])
	if err != nil {
		panic(err)
	}
	eachStruct(reflect.ValueOf(req.Body).Elem(), func(v reflect.Value) {
		id, name := fieldOf[translate.TopicID](v, "TopicID"), fieldOf[string](v, "Topic")
		*id = ids.TopicToBackend(*id)
		if names := (testScope{}).ByName([]byte(*name), 0); names != nil {
			*name = names.Backend
		}
		for _, field := range []string{"TransactionID", "GroupID"} {
			if id := fieldOf[*string](v, field); *id != nil {
				*id = new(backendID)
			}
		}
	})
	return req.Frame()
}

func oracleResponse(sent wire.Request, frame []byte, endpoint endpointFunc) kmsg.Response {
	resp, err := sent.DecodeResponse(frame[wire.PrefixBytes:])
	if err != nil {
		panic(err)
	}
	var about translate.Names
	var code int16
	eachStruct(reflect.ValueOf(resp).Elem(), func(v reflect.Value) {
		id, name := fieldOf[translate.TopicID](v, "TopicID"), fieldOf[string](v, "Topic")
		*id = ids.TopicToVirtual(*id)
		if names := (testScope{}).ByID(*id, 0); names != nil {
			about = *names
		} else if names := (testScope{}).ByBackendName([]byte(*name)); names != nil {
			about, *name = *names, names.Virtual
		}
		if v.FieldByName("ErrorCode").IsValid() {
			code = *fieldOf[int16](v, "ErrorCode")
		}
		text := fieldOf[*string](v, "ErrorMessage")
		*text = translate.Message(code, *text, about.Backend, about.Virtual)
		text = fieldOf[*string](v, "AcknowledgeErrorMessage")
		*text = translate.Message(*fieldOf[int16](v, "AcknowledgeErrorCode"), *text, about.Backend, about.Virtual)
		for _, field := range []string{"LeaderID", "PreferredReadReplica", "NodeID"} {
			ids.NodeToVirtual(fieldOf[int32](v, field))
		}
	})
	for _, field := range []string{"Brokers", "NodeEndpoints"} {
		list := reflect.ValueOf(resp).Elem().FieldByName(field)
		if !list.IsValid() {
			continue
		}
		kept := reflect.Zero(list.Type())
		for i := range list.Len() {
			broker, ok := list.Index(i), false
			*fieldOf[string](broker, "Host"), *fieldOf[int32](broker, "Port"), ok = endpoint(translate.NodeID(*fieldOf[int32](broker, "NodeID")))
			if ok {
				kept = reflect.Append(kept, broker)
			}
		}
		list.Set(kept)
	}
	return resp
}

// withoutBlank re-encodes a Fetch response without the tag that stands for blanked endpoints.
func withoutBlank(sent wire.Request, frame []byte) []byte {
	resp, err := sent.DecodeResponse(frame[wire.PrefixBytes:])
	fetch, ok := resp.(*kmsg.FetchResponse)
	if err != nil || !ok {
		return nil
	}
	var tags kmsg.Tags
	fetch.UnknownTags.Each(func(key uint32, value []byte) {
		if key != 127 || strings.Trim(string(value), "\x00") != "" {
			tags.Set(key, value)
		}
	})
	fetch.UnknownTags = tags
	return wire.ResponseFrame(sent.Correlation, fetch)
}
