package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/topic-weaver/weaver/internal/certs"
)

// errChallenge stands for the mechanism's own error, which may quote the broker, and so the token.
var errChallenge = errors.New("its answer does not complete the login")

func mismatch(err error, advice string, args ...any) error {
	return certs.Mismatch{Advice: fmt.Sprintf(advice, args...), Err: err}
}

// setting is where the config gives this login.
func (a *Access) setting() string {
	if a == a.Cluster.Default {
		return "the cluster's sasl"
	}
	return "the view's credentials"
}

func (a *Access) refused(err error) error {
	return mismatch(err, "the broker refused the login; check %s", a.setting())
}

// explainSilence names the setting that most often lies behind a connection
// that ends at its first request.
func (a *Access) explainSilence(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return err
	case a.Cluster.tls != nil:
		return certs.ExplainFirstRead(err)
	}
	return mismatch(err, "the broker did not answer as Kafka does; if that port speaks TLS, add tls to the cluster")
}

// explainRefusal names the setting that is missing when a broker greets weaver and then hangs up.
func (a *Access) explainRefusal(err error) error {
	if a.login == nil && errors.Is(err, errHungUp) {
		return mismatch(err, "if the broker wants a login, add sasl to the cluster")
	}
	return err
}

// advice is what has been logged during one outage. A cluster that was
// unreachable may come back and refuse the login, which is news.
type advice []string

// add reports whether err gives advice that is new.
func (given *advice) add(err error) bool {
	m, ok := errors.AsType[certs.Mismatch](err)
	if !ok || slices.Contains(*given, m.Advice) {
		return false
	}
	*given = append(*given, m.Advice)
	return true
}
