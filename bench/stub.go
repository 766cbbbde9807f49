package main

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"log"
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testport"
)

const stubBrokerID = 1

// A stub is a cluster of one broker that stores nothing. Every partition
// accepts one record batch, and serves that batch to every Fetch.
type stub struct {
	load     load
	listener net.Listener
	batch    []byte

	topics []*stubTopic
	byName map[string]*stubTopic
	byID   map[[16]byte]*stubTopic

	last     atomic.Pointer[exchange] // the latest Produce or Fetch
	answered atomic.Int64             // counts Produce and Fetch
}

type stubTopic struct {
	name string
	id   [16]byte
}

// An exchange is a request and its response, without correlation IDs.
type exchange struct {
	keyAndVersion     [4]byte
	request, response []byte
}

func topicName(i int) string { return fmt.Sprintf("topic-%05d", i) }

// startStub serves the load's topics on loopback, with TLS unless serverTLS
// is nil. Tests pass faults, which damage the stub before it serves.
func startStub(l load, serverTLS *tls.Config, faults ...func(*stub)) (*stub, error) {
	return startStubAt(0, l, serverTLS, faults...)
}

func startStubAt(port int, l load, serverTLS *tls.Config, faults ...func(*stub)) (*stub, error) {
	listener, err := net.Listen("tcp", testport.Addr(port))
	if err != nil {
		return nil, err
	}
	if serverTLS != nil {
		listener = tls.NewListener(listener, serverTLS)
	}
	s := &stub{
		load: l, listener: listener, batch: recordBatch(l.partitionBytes),
		byName: map[string]*stubTopic{}, byID: map[[16]byte]*stubTopic{},
	}
	for i := range l.topics {
		t := &stubTopic{name: topicName(i), id: [16]byte{0: 0x10, 6: 0x40, 8: 0x80}}
		binary.BigEndian.PutUint32(t.id[12:], uint32(i))
		s.topics = append(s.topics, t)
		s.byName[t.name], s.byID[t.id] = t, t
	}
	s.last.Store(&exchange{})
	for _, fault := range faults {
		fault(s)
	}
	go s.accept()
	return s, nil
}

func (s *stub) address() string { return s.listener.Addr().String() }

// close stops accepting. Connections end when their peers close them.
func (s *stub) close() { _ = s.listener.Close() }

func (s *stub) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.serve(newWire(conn, s.load))
	}
}

func (s *stub) serve(w *wire) {
	defer func() { _ = w.Close() }()
	head := make([]byte, 8)
	for {
		size, err := w.readHead(head)
		if err != nil {
			return
		}
		key := kmsg.Key(binary.BigEndian.Uint16(head))
		// Metadata is built afresh each time, as a broker would, since it is timed against direct.
		carriesRecords := key == kmsg.Produce || key == kmsg.Fetch

		current := s.last.Load()
		body, same, err := w.readBody(size, current.request)
		if err != nil {
			return
		}
		if !same || !bytes.Equal(current.keyAndVersion[:], head[:4]) {
			current = &exchange{keyAndVersion: [4]byte(head), request: body}
			current.response, err = s.respond(key, int16(binary.BigEndian.Uint16(head[2:])), body)
			if err != nil {
				log.Printf("stub broker: %v", err)
				return
			}
			if carriesRecords || s.load.listings && len(current.response) > mib {
				s.last.Store(current)
			}
		}
		if carriesRecords {
			s.answered.Add(1)
		}
		if w.write(head[4:], current.response) != nil {
			return
		}
	}
}

func (s *stub) respond(key kmsg.Key, version int16, body []byte) ([]byte, error) {
	request := key.Request()
	if request == nil {
		return nil, fmt.Errorf("unknown API key %d", key)
	}
	request.SetVersion(version)
	reader := kbin.Reader{Src: body}
	reader.NullableString() // the client ID
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if err := request.ReadFrom(reader.Src); err != nil {
		return nil, fmt.Errorf("%s v%d: %w", key.Name(), version, err)
	}

	var response kmsg.Response
	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest:
		response = stubVersions()
	case *kmsg.MetadataRequest:
		response = s.metadata(request)
	case *kmsg.ProduceRequest:
		response = s.produce(request)
	case *kmsg.FetchRequest:
		response = s.fetch(request)
	default:
		return nil, fmt.Errorf("got %s, which it does not advertise", key.Name())
	}
	response.SetVersion(version)

	var encoded []byte
	if key == kmsg.Fetch {
		encoded = make([]byte, 0, s.load.frameBytes()+64*kib)
	}
	if responseHasTags(response) {
		encoded = append(encoded, 0)
	}
	return response.AppendTo(encoded), nil
}
