package auth

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
)

func clientCredentials(tokenURL string, secret config.Secret) *config.Login {
	return &config.Login{Mechanism: config.OAuthBearer, TokenURL: tokenURL, ClientID: "weaver", ClientSecret: secret}
}

func TestLoginsShareOneToken(t *testing.T) {
	issuer, server := issuerAndServer(t)
	issuer.Register(testauth.Client{ID: "weaver", Secret: "s3cret+/", Audience: "kafka", Lifetime: time.Hour})
	client := must(Mechanism(clientCredentials(issuer.TokenURL, config.SecretValue("s3cret+/"))))
	var logins sync.WaitGroup
	for range 20 {
		logins.Go(func() { wantLogin(t, server, client, "oauth:weaver") })
	}
	logins.Wait()
	if got := issuer.TokenRequests.Load(); got != 1 {
		t.Errorf("%d requests for a token; want 1", got)
	}
}

func TestTokenRenewal(t *testing.T) {
	issuer, _ := issuerAndServer(t)
	secret, rewrite := secretFile(t, "s3cret1")
	source := &tokenSource{login: clientCredentials(issuer.TokenURL, secret)}
	age := func(by time.Duration) {
		last := source.last.Load()
		last.renew, last.expires = last.renew.Add(-by), last.expires.Add(-by)
	}
	issuer.Register(testauth.Client{ID: "weaver", Secret: "s3cret1", Audience: "first", Lifetime: time.Hour})
	first := must(source.token(t.Context()))

	issuer.Register(testauth.Client{ID: "weaver", Secret: "s3cret2", Audience: "second", Lifetime: time.Hour})
	age(31 * time.Minute)
	if got, err := source.token(t.Context()); got != first || issuer.TokenRequests.Load() == 1 {
		t.Errorf("half way through its life a token must be renewed, and kept if that fails; got error %v", err)
	}
	age(30 * time.Minute)
	_, err := source.token(t.Context())
	wantError(t, err, "status 401, invalid_client")

	rewrite("s3cret2")
	age(issuerPause)
	if must(source.token(t.Context())) == first {
		t.Error("the new secret did not bring a new token")
	}
}

func TestASilentEndpointDoesNotHoldUpAValidToken(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer endpoint.Close()
	defer close(release)
	source := &tokenSource{login: clientCredentials(endpoint.URL, config.SecretValue("s3cret"))}
	source.last.Store(&tokenFetch{token: "due for renewal", expires: time.Now().Add(time.Minute)})
	ctx, cancel := context.WithTimeout(t.Context(), issuerTimeout)
	defer cancel()
	if got, err := source.token(ctx); got != "due for renewal" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTokenEndpointFaultsShowNoSecret(t *testing.T) {
	t.Parallel()
	for want, endpoint := range map[string]http.HandlerFunc{
		"(status 500)": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "error=s3cret", http.StatusInternalServerError)
		},
		"(status 307)": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"holds no access token": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>s3cret") },
		"cannot reach":          func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(endpoint)
		client := must(Mechanism(clientCredentials(server.URL+"?key=s3cret", config.SecretValue("s3cret"))))
		_, _, err := client.Authenticate(t.Context(), "localhost:9092")
		wantError(t, err, want)
		server.Close()
	}
}

func TestTokenFile(t *testing.T) {
	t.Parallel()
	token, rewrite := secretFile(t, "")
	client := must(Mechanism(&config.Login{Mechanism: config.OAuthBearer, Token: token, Extensions: map[string]string{"pool": "a"}}))
	for _, value := range []string{"one", "two"} {
		rewrite(value)
		_, got, err := client.Authenticate(t.Context(), "localhost:9092")
		if want := "n,,\x01auth=Bearer " + value + "\x01pool=a\x01\x01"; string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// The hosts are only signed, never dialled.
func TestIAM(t *testing.T) {
	for _, row := range []struct{ name, host, region, signedFor string }{
		{"the region is in the broker's name", "b-1.test.kafka.eu-west-2.amazonaws.com", "", "eu-west-2"},
		{"the region is given", "127.0.0.1", "ap-northeast-1", "ap-northeast-1"},
		{"the given region wins", "b-1.test.kafka.eu-west-2.amazonaws.com", "us-east-1", "us-east-1"},
	} {
		t.Run(row.name, func(t *testing.T) {
			iam := testauth.StaticIAM(t, row.signedFor)
			client := must(Mechanism(&config.Login{Mechanism: config.AWSMSKIAM, Region: row.region}))
			session, payload, err := client.Authenticate(t.Context(), row.host+":9098")
			if err := iam.Check(must(payload, err), row.host); err != nil {
				t.Error(err)
			}
			if done, _, err := session.Challenge([]byte(`{"version":"2020_10_22"}`)); !done || err != nil {
				t.Errorf("the broker's consent gave %v, %v", done, err)
			}
			if strings.Contains(string(payload), iam.Credentials.SecretAccessKey) {
				t.Error("the payload holds the secret key")
			}
			iam.Credentials.SecretAccessKey = "another"
			wantError(t, iam.Check(payload, row.host), "x-amz-signature")
		})
	}
}

func TestIAMNeedsARegion(t *testing.T) {
	testauth.StaticIAM(t, "")
	_, _, err := must(Mechanism(&config.Login{Mechanism: config.AWSMSKIAM})).Authenticate(t.Context(), "127.0.0.1:9098")
	wantError(t, err, "set region")
}

func TestIAMFollowsTheCredentialsFile(t *testing.T) {
	iam := testauth.StaticIAM(t, "eu-west-2")
	path := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", path)
	client := must(Mechanism(&config.Login{Mechanism: config.AWSMSKIAM, Region: iam.Region}))
	for _, key := range []string{"s3cret1", "s3cret2"} {
		iam.Credentials.SecretAccessKey, iam.Credentials.SessionToken = key, ""
		profile := fmt.Sprintf("[default]\naws_access_key_id=%s\naws_secret_access_key=%s\n", iam.Credentials.AccessKeyID, key)
		if err := os.WriteFile(path, []byte(profile), 0o600); err != nil {
			t.Fatal(err)
		}
		_, payload, err := client.Authenticate(t.Context(), "localhost:9098")
		if err := iam.Check(must(payload, err), "localhost"); err != nil {
			t.Error(err)
		}
	}
}
