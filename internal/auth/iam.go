package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"
	"golang.org/x/sync/semaphore"

	"github.com/topic-weaver/weaver/config"
)

const iamUserAgent = "weaver"

// iamMechanism logs in to Amazon MSK with the AWS SDK's default credentials.
type iamMechanism struct {
	region string // empty means the one in the broker's name

	turn  *semaphore.Weighted     // a lock that a caller can stop waiting for
	chain aws.CredentialsProvider // loaded on first need
}

func (*iamMechanism) Name() string { return config.AWSMSKIAM }

func (m *iamMechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	credentials, err := m.credentials(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("no AWS credentials for %s: %w", config.AWSMSKIAM, err)
	}
	if m.region != "" {
		payload, err := signForRegion(ctx, credentials, address, m.region)
		return iamSession{}, payload, err
	}
	session, payload, err := msk.Auth{
		AccessKey:    credentials.AccessKeyID,
		SecretKey:    credentials.SecretAccessKey,
		SessionToken: credentials.SessionToken,
		UserAgent:    iamUserAgent,
	}.AsManagedStreamingIAMMechanism().Authenticate(ctx, address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; set region under the cluster's sasl", err)
	}
	return session, payload, nil
}

func (m *iamMechanism) credentials(ctx context.Context) (aws.Credentials, error) {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return aws.Credentials{}, err
	}
	defer m.turn.Release(1)
	if m.chain == nil {
		cfg, err := awsconfig.LoadDefaultConfig(ctx,
			awsconfig.WithDefaultRegion(m.region),
			awsconfig.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }))
		if err != nil {
			return aws.Credentials{}, err
		}
		m.chain = cfg.Credentials
	}
	credentials, err := m.chain.Retrieve(ctx)
	if err != nil || !credentials.CanExpire {
		m.chain = nil // the SDK would never read its credentials file again
	}
	return credentials, err
}

// signForRegion makes the payload with the SDK's signer, as franz-go cannot be told a region.
func signForRegion(ctx context.Context, credentials aws.Credentials, address, region string) ([]byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {"900"}}
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "kafka", Host: host, Path: "/", RawQuery: query.Encode()}}
	noBody := sha256.Sum256(nil)
	presigned, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, request, hex.EncodeToString(noBody[:]), "kafka-cluster", region, time.Now())
	if err != nil {
		return nil, err
	}
	_, rawQuery, _ := strings.Cut(presigned, "?")
	if query, err = url.ParseQuery(rawQuery); err != nil {
		return nil, err
	}
	payload := map[string]string{"version": "2020_10_22", "host": host, "user-agent": iamUserAgent}
	for key := range query {
		payload[strings.ToLower(key)] = query.Get(key)
	}
	return json.Marshal(payload)
}

type iamSession struct{}

func (iamSession) Challenge(reply []byte) (bool, []byte, error) {
	if len(reply) == 0 {
		return false, nil, errors.New("the broker did not confirm the IAM login")
	}
	return true, nil, nil
}
