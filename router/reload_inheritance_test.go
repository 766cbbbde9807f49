package router_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

func TestReloadKeepsOAuthKeysWhileTheIssuerIsDown(t *testing.T) {
	t.Parallel()
	london, port := testcluster.New(t, "london"), testport.Block(t)
	f := loginFixture{issuer: testauth.NewIssuer(t)}
	parse := func(topic, audience, moreOAuth string) (*config.Config, error) {
		return config.Parse("weaver.yaml", fmt.Appendf(nil, `
listeners: [{address: %q, broker_ports: %d, sasl: [OAUTHBEARER]}]
clusters: {london: {id: 1, bootstrap: %q}}
oauth: {issuer: %q, audience: %s%s}
views: {all: {users: ["oauth:*"], topics: [{name: %s, cluster: london}]}}`,
			testport.Addr(port), port, london.ListenAddrs()[0], f.issuer.URL, audience, moreOAuth, topic))
	}
	cfg, err := parse("orders", "kafka", "")
	mustSucceed(t, err)
	w := testcluster.Start(t, cfg)
	for _, step := range []struct {
		name, audience, moreOAuth string
		isAccepted                bool
	}{
		{"the issuer is up", "kafka", "", true},
		{"a topic rule changed", "kafka", "", true},
		{"the audience changed", "other", "", true},
		{"the keys have another source", "kafka", fmt.Sprintf(", jwks_url: %q", f.issuer.JWKSURL+"?v=2"), false},
	} {
		mustSucceed(t, w.Reload(func() (*config.Config, error) {
			return parse(fmt.Sprint("topic", len(step.name)), step.audience, step.moreOAuth)
		}))
		resp := saslLogIn(t, w.Dial(t, translate.NoNode), f.bearer("reports", step.audience, time.Hour))
		if (resp.ErrorCode == 0) != step.isAccepted {
			t.Errorf("%s: the error code is %d", step.name, resp.ErrorCode)
		}
		f.issuer.Down.Store(true)
	}
}
