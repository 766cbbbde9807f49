package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// OwnClientID is on the requests that no client asked for.
	OwnClientID = "weaver"
	// renewAfter is the share of a login's lifetime after which it is renewed.
	// The rest must cover the requests that are then in flight.
	renewAfter = 0.5
)

// Transport sends a frame to a broker, and returns the response without its length.
type Transport interface {
	Exchange(ctx context.Context, frame []byte) ([]byte, error)
}

// Link is a connection that has learnt its broker's versions, and logged in if it must.
type Link struct {
	Versions *Versions

	transport   Transport
	access      *Access
	address     string
	correlation int32
	renewAt     time.Time // zero if the login never ends
	mutedUntil  time.Time // the end of the last response's throttle time
}

// Greet makes a new connection to address ready for requests.
func (a *Access) Greet(ctx context.Context, transport Transport, address string) (*Link, error) {
	l := &Link{transport: transport, access: a, address: address}
	if err := l.learnVersions(ctx); err != nil {
		return nil, err
	}
	return l, l.LogIn(ctx)
}

// Do sends a request, at the nearest version that the broker serves. The
// response to Metadata is a *translate.Metadata.
func (l *Link) Do(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
	if l.Versions != nil {
		req = translate.Copy(req)
		if err := l.Versions.fit(req); err != nil {
			return nil, err
		}
	}
	l.correlation++
	request := wire.Request{Correlation: l.correlation, ClientID: clientID, Body: req}
	frame, traffic, asked := request.Frame(), l.access.Cluster.Traffic.Of(kmsg.Key(req.Key())), metrics.Now()
	traffic.Request(len(frame) - wire.PrefixBytes)
	frame, err := l.transport.Exchange(ctx, frame)
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	if metadata, ok := resp.(*kmsg.MetadataResponse); ok {
		resp = &translate.Metadata{MetadataResponse: *metadata}
	}
	resp, err = request.DecodeResponseInto(resp, frame)
	if err == nil {
		traffic.Response(asked, len(frame), metrics.CodesOf(resp))
		l.mutedUntil = time.Now().Add(Throttle(resp))
	}
	return resp, err
}

// getMuteDelay returns how long the broker will read nothing from the connection. It is not positive if there is no throttle.
func (l *Link) getMuteDelay() time.Duration { return time.Until(l.mutedUntil) }

func own[Response kmsg.Response](ctx context.Context, l *Link, req kmsg.Request) (Response, error) {
	resp, err := l.Do(ctx, new(OwnClientID), req)
	typed, _ := resp.(Response)
	return typed, err
}

func (l *Link) learnVersions(ctx context.Context) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 4, OwnClientID, "1"
	for {
		resp, err := own[*kmsg.ApiVersionsResponse](ctx, l, req)
		if err != nil {
			return l.access.explainSilence(ctx, err)
		}
		if resp.ErrorCode == kerr.UnsupportedVersion.Code && req.Version > 0 {
			req.Version = min(req.Version-1, versionsFrom(resp).APIs[kmsg.ApiVersions].Max)
			continue
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			return fmt.Errorf("ApiVersions: %w", err)
		}
		l.Versions = l.access.Cluster.noteVersions(l.address, versionsFrom(resp))
		return nil
	}
}

// LoginDue reports whether LogIn must be called before the next request.
func (l *Link) LoginDue() bool { return l.LoginDueIn(0) }

// LoginDueIn is LoginDue for a request that the broker may read only after wait.
func (l *Link) LoginDueIn(wait time.Duration) bool {
	return !l.renewAt.IsZero() && time.Until(l.renewAt) <= wait
}

// LogIn authenticates the connection, for the first time or again.
func (l *Link) LogIn(ctx context.Context) error {
	if l.access.login == nil {
		return nil
	}
	if err := l.logIn(ctx); err != nil {
		return fmt.Errorf("%s login: %w", l.access.login.Name(), err)
	}
	return nil
}

func (l *Link) logIn(ctx context.Context) error {
	login, started := l.access.login, time.Now()
	hello, err := own[*kmsg.SASLHandshakeResponse](ctx, l, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: login.Name()})
	switch {
	case err != nil:
		return err
	case hello.ErrorCode == kerr.UnsupportedSaslMechanism.Code:
		return mismatch(kerr.UnsupportedSaslMechanism, "the broker offers only %q; change the mechanism under %s", hello.SupportedMechanisms, l.access.setting())
	case hello.ErrorCode != 0:
		return mismatch(kerr.ErrorForCode(hello.ErrorCode), "the broker's listener takes no SASL; remove %s, or use another port", l.access.setting())
	}
	session, token, err := login.Authenticate(ctx, l.address)
	if err != nil {
		return mismatch(err, "there are no credentials to send; check %s", l.access.setting())
	}
	var sentMessages [][]byte
	for done := false; !done || len(token) > 0; {
		sentMessages = append(sentMessages, token)
		resp, err := own[*kmsg.SASLAuthenticateResponse](ctx, l, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token})
		if err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			return l.access.refused(err)
		} else if resp.ErrorCode != 0 {
			return l.access.explainRejectedLogin(resp, sentMessages)
		}
		if l.renewAt = (time.Time{}); resp.SessionLifetimeMillis > 0 {
			l.renewAt = started.Add(time.Duration(renewAfter * float64(min(resp.SessionLifetimeMillis, 1<<40)) * float64(time.Millisecond)))
		}
		if done {
			break
		}
		if done, token, err = session.Challenge(resp.SASLAuthBytes); err != nil {
			return l.access.refused(errChallenge)
		}
	}
	return nil
}
