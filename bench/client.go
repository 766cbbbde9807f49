package main

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is how long a proxy may take to start, or to answer.
const patience = 30 * time.Second

// A call is a request that is encoded once and sent many times.
type call struct {
	request kmsg.Request
	body    []byte
	check   func(kmsg.Response) error

	// passed is the last response that check accepted. An equal one is not decoded again.
	passed         atomic.Pointer[[]byte]
	decodeEachTime bool
}

func newCall[R kmsg.Response](request kmsg.Request, sizeHint int, check func(R) error) *call {
	body := kbin.AppendString(make([]byte, 0, sizeHint), "bench") // the client ID
	if request.IsFlexible() {
		body = append(body, 0)
	}
	c := &call{
		request: request,
		body:    request.AppendTo(body),
		check:   func(response kmsg.Response) error { return check(response.(R)) },
	}
	c.passed.Store(new([]byte))
	return c
}

// A client is one connection with one request in flight.
type client struct {
	*wire
	correlationID uint32
	head          [8]byte
	producesByID  bool // its peer offers that version
}

// dial connects and asks for ApiVersions, as Kafka's clients do.
func dial(ctx context.Context, address string, clientTLS *tls.Config, l load) (*client, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// Thousands of closed connections must not hold their ports in TIME_WAIT.
	_ = conn.(*net.TCPConn).SetLinger(0)
	if clientTLS != nil {
		conn = tls.Client(conn, clientTLS)
	}
	c := &client{wire: newWire(conn, l)}
	c.finishBy(time.Now())
	request := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "bench", ClientSoftwareVersion: "1"}
	err = c.do(newCall(request, 0, func(response *kmsg.ApiVersionsResponse) error {
		c.producesByID = slices.ContainsFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
			return api.ApiKey == kmsg.Produce.Int16() && api.MaxVersion >= produceByID
		})
		return kerr.ErrorForCode(response.ErrorCode)
	}))
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *client) close() { _ = c.Close() }

// finishBy makes calls fail, not hang, if they go on long after end.
func (c *client) finishBy(end time.Time) { _ = c.SetDeadline(end.Add(patience)) }

// do sends the call's request and checks the response.
func (c *client) do(call *call) error {
	if err := c.roundTrip(call); err != nil {
		return fmt.Errorf("%s v%d: %w", kmsg.NameForKey(call.request.Key()), call.request.GetVersion(), err)
	}
	return nil
}

func (c *client) roundTrip(call *call) error {
	c.correlationID++
	binary.BigEndian.PutUint16(c.head[0:], uint16(call.request.Key()))
	binary.BigEndian.PutUint16(c.head[2:], uint16(call.request.GetVersion()))
	binary.BigEndian.PutUint32(c.head[4:], c.correlationID)
	if err := c.write(c.head[:], call.body); err != nil {
		return err
	}

	size, err := c.readHead(c.head[:4])
	if err != nil {
		return err
	}
	if got := binary.BigEndian.Uint32(c.head[:]); got != c.correlationID {
		return fmt.Errorf("got correlation ID %d, want %d", got, c.correlationID)
	}
	body, same, err := c.readBody(size, *call.passed.Load())
	if err != nil || same {
		return err
	}
	return call.accept(body)
}

func (c *call) accept(body []byte) error {
	response := c.request.ResponseKind()
	reader := kbin.Reader{Src: body}
	if responseHasTags(response) {
		kmsg.SkipTags(&reader)
	}
	if err := response.ReadFrom(reader.Src); err != nil {
		return err
	}
	if err := c.check(response); err != nil {
		return err
	}
	if !c.decodeEachTime {
		c.passed.Store(&body)
	}
	return nil
}
