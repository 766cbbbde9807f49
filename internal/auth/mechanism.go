package auth

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/semaphore"

	"github.com/topic-weaver/weaver/config"
)

// Mechanism returns the means to log in to a cluster, without using the
// network. Share it between connections, as it caches tokens. Its
// Authenticate takes the broker as host:port, and re-reads secret files.
func Mechanism(login *config.Login) (sasl.Mechanism, error) {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := reveal("password", login.Password)
		return scram.Auth{User: login.Username, Pass: password}, err
	}
	switch login.Mechanism {
	case config.Plain:
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := reveal("password", login.Password)
			return plain.Auth{User: login.Username, Pass: password}, err
		}), nil
	case config.ScramSHA256:
		return scram.Sha256(scramAuth), nil
	case config.ScramSHA512:
		return scram.Sha512(scramAuth), nil
	case config.OAuthBearer:
		source := &tokenSource{login: login}
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := source.token(ctx)
			return oauth.Auth{Token: token, Extensions: login.Extensions}, err
		}), nil
	case config.AWSMSKIAM:
		return &iamMechanism{region: login.Region, turn: semaphore.NewWeighted(1)}, nil
	}
	return nil, fmt.Errorf("unknown SASL mechanism %q; use %s, %s, %s, %s or %s",
		login.Mechanism, config.Plain, config.ScramSHA256, config.ScramSHA512, config.OAuthBearer, config.AWSMSKIAM)
}
