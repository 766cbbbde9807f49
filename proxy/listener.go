package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/certs"
)

// acceptPause keeps a listener from spinning when descriptors run out.
const acceptPause = 100 * time.Millisecond

// Opener makes the Session of a new connection. It runs off the loop.
type Opener func(*Conn) (Session, error)

// Listen serves address until the listener is closed or the Server shuts down.
// With a nil tlsConfig it speaks plaintext.
func (s *Server) Listen(address string, tlsConfig *tls.Config, open Opener) (net.Listener, error) {
	config := net.ListenConfig{Control: resetOnClose}
	config.SetMultipathTCP(false) // it cannot splice, and costs more for each call
	listener, err := config.Listen(s.stopping, "tcp", address)
	if err != nil {
		return nil, err
	}
	s.accepting.Go(func() {
		defer context.AfterFunc(s.stopping, func() { _ = listener.Close() })()
		s.accept(listener, tlsConfig, open)
	})
	return listener, nil
}

func (s *Server) accept(listener net.Listener, tlsConfig *tls.Config, open Opener) {
	for {
		accepted, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a connection; if descriptors ran out, raise ulimit -n or lower limits.connections", zap.Error(err))
			time.Sleep(acceptPause)
			continue
		}
		c := &Conn{loop: s.loops[int(s.turn.Add(1))%len(s.loops)], remote: accepted.RemoteAddr().String()}
		s.open.Add(1)
		refuse := func(cause error) {
			_ = accepted.Close()
			c.gone(cause)
		}
		if limit := s.limits.Load().Connections; s.connections.Add(1) > int64(limit) {
			refuse(fmt.Errorf("%d connections are open already; raise limits.connections", limit))
			continue
		}
		go func() {
			if err := s.admit(c, accepted, tlsConfig, open); err != nil {
				refuse(err)
			}
		}()
	}
}

// admit shakes hands, opens the session, and hands the connection to its loop.
func (s *Server) admit(c *Conn, accepted net.Conn, tlsConfig *tls.Config, open Opener) error {
	var secure *tlsLayer
	if tlsConfig != nil {
		ctx, cancel := context.WithTimeout(s.stopping, s.limits.Load().Handshake)
		defer cancel()
		secure = newTLSLayer(accepted, tls.Server, tlsConfig)
		if err := secure.conn.HandshakeContext(ctx); errors.Is(err, io.EOF) {
			return errClientLeft // a load balancer's probe looks like this
		} else if err != nil {
			_ = accepted.(*net.TCPConn).SetLinger(-1) // so that the alert arrives
			return certs.ExplainServer(err)
		}
		state := secure.conn.ConnectionState()
		c.tlsState = &state
	}
	client, err := takeSocket(c, accepted, secure)
	if err != nil {
		return err
	}
	session, err := open(c)
	if err != nil {
		client.endCleanly()
		client.close()
		return err
	}
	c.tlsState = nil
	c.loop.post(func() { c.start(client, session) })
	return nil
}
