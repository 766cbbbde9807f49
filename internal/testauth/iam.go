package testauth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// IAM stands in for the check that Amazon MSK makes of a login.
type IAM struct {
	Credentials aws.Credentials
	Region      string
}

// StaticIAM sets made-up credentials in the environment of this process and
// its children, and leaves the AWS SDK no other place to look. It sets no
// region there. The test cannot be parallel.
func StaticIAM(t testing.TB, region string) IAM {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	credentials := aws.Credentials{AccessKeyID: "TESTACCESSKEY", SecretAccessKey: "test-secret-key", SessionToken: "test+session/token="}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ACCESS_KEY_ID", credentials.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", credentials.SecretAccessKey)
	t.Setenv("AWS_SESSION_TOKEN", credentials.SessionToken)
	return IAM{Credentials: credentials, Region: region}
}

// Check signs the same request with the SDK's signer, and compares the payload with the result.
func (iam IAM) Check(payload []byte, brokerHost string) error {
	var got map[string]string
	if err := json.Unmarshal(payload, &got); err != nil {
		return err
	}
	signedAt, err := time.Parse("20060102T150405Z", got["x-amz-date"])
	if err != nil || time.Since(signedAt).Abs() > 5*time.Minute {
		return errors.New("x-amz-date is not the present")
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "kafka://"+brokerHost+"/", nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {got["x-amz-expires"]}}.Encode()
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	presigned, _, err := v4.NewSigner().PresignHTTP(request.Context(), iam.Credentials, request, noBody, "kafka-cluster", iam.Region, signedAt)
	if err != nil {
		return err
	}
	signed, err := url.Parse(presigned)
	if err != nil {
		return err
	}
	want := signed.Query()
	want.Set("version", "2020_10_22")
	want.Set("host", brokerHost)
	for key := range want {
		if got[strings.ToLower(key)] != want.Get(key) {
			return fmt.Errorf("the payload's %s is wrong", strings.ToLower(key))
		}
	}
	return nil
}
