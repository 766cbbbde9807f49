package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/topic-weaver/weaver/config"
)

var passwordMechanisms = []string{config.Plain, config.ScramSHA256, config.ScramSHA512}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// logIn runs one of franz-go's clients against the server.
func logIn(t *testing.T, server *Server, client sasl.Mechanism) (*Identity, error) {
	session, token, err := client.Authenticate(t.Context(), "localhost:9092")
	if err != nil {
		return nil, err
	}
	exchange := must(server.Begin(client.Name()))
	for {
		reply, id, err := exchange.Step(t.Context(), token)
		if err != nil {
			if reply != nil || id != nil {
				t.Errorf("a refusal came with %q and %v", reply, id)
			}
			return nil, err
		}
		var done bool
		if done, token, err = session.Challenge(reply); err != nil || done != (id != nil) {
			t.Errorf("the client disagrees: done %v, identity %v, error %v", done, id, err)
			return nil, errors.New("out of step")
		}
		if done {
			return id, nil
		}
	}
}

func wantLogin(t *testing.T, server *Server, client sasl.Mechanism, name string) {
	t.Helper()
	if id, err := logIn(t, server, client); err != nil || id.Name != name {
		t.Errorf("%s: got %v, %v; want %q", client.Name(), id, err, name)
	}
}

func wantRefusal(t *testing.T, server *Server, client sasl.Mechanism, reason string) {
	t.Helper()
	_, err := logIn(t, server, client)
	wantError(t, err, reason)
}

// wantError also holds every error to hiding the secrets, which all contain "s3cret", and JWTs.
func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if text := fmt.Sprint(err); err == nil || !strings.Contains(text, reason) || strings.Contains(text, "s3cret") || strings.Contains(text, "eyJ") {
		t.Errorf("got %v; want an error with %q and no secret", err, reason)
	}
}

func passwordClient(mechanism, authzID, name, password string) sasl.Mechanism {
	switch auth := (scram.Auth{Zid: authzID, User: name, Pass: password}); mechanism {
	case config.ScramSHA256:
		return auth.AsSha256Mechanism()
	case config.ScramSHA512:
		return auth.AsSha512Mechanism()
	}
	return plain.Auth{Zid: authzID, User: name, Pass: password}.AsMechanism()
}

func storedUser(password string, iterations int, mechanisms ...string) (u config.User) {
	for _, mechanism := range mechanisms {
		u.SCRAM = append(u.SCRAM, config.SecretValue(must(StoredSCRAM(mechanism, password, iterations))))
	}
	return u
}

func aliceServer() *Server {
	return must(NewServer(map[string]config.User{"alice": {Password: config.SecretValue("s3cret")}}, nil))
}

// secretFile returns a secret, and the means to change it.
func secretFile(t *testing.T, content string) (config.Secret, func(string)) {
	path := filepath.Join(t.TempDir(), "secret")
	write := func(content string) {
		if err := os.WriteFile(path, []byte(content+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(content)
	return config.SecretFile(path), write
}

func step(t *testing.T, exchange Exchange, token string) (string, *Identity, error) {
	reply, id, err := exchange.Step(t.Context(), []byte(token))
	return string(reply), id, err
}

func TestPasswordLogins(t *testing.T) {
	t.Parallel()
	const unprepped = "s3cret\u00ad\u2168" // SASLprep would make it s3cretIX
	server := must(NewServer(map[string]config.User{
		"alice":        {Password: config.SecretValue("s3cret")},
		"stored":       storedUser("s3cret", 8192, config.ScramSHA256, config.ScramSHA512),
		"a=b,p=\u2168": {Password: config.SecretValue(unprepped)},
	}, nil))
	for _, row := range []struct{ name, authzID, user, password, refusal string }{
		{name: "a password", user: "alice", password: "s3cret"},
		{name: "stored credentials", user: "stored", password: "s3cret"},
		{name: "names and passwords are taken as they are", user: "a=b,p=\u2168", password: unprepped},
		{name: "acting as oneself", authzID: "alice", user: "alice", password: "s3cret"},
		{name: "acting as another", authzID: "stored", user: "alice", password: "s3cret", refusal: "authorization ID"},
		{name: "a wrong password", user: "alice", password: "s3cret2", refusal: `user "alice": wrong password`},
		{name: "a wrong stored password", user: "stored", password: "s3cret2", refusal: "wrong password"},
		{name: "name and password swapped", user: "s3cret", password: "alice", refusal: "not under users"},
	} {
		t.Run(row.name, func(t *testing.T) {
			for _, mechanism := range passwordMechanisms {
				client, start := passwordClient(mechanism, row.authzID, row.user, row.password), time.Now()
				if row.refusal == "" {
					wantLogin(t, server, client, row.user)
					continue
				}
				wantRefusal(t, server, client, row.refusal)
				if took := time.Since(start); took < refusalDelay {
					t.Errorf("%s refused after only %v", mechanism, took)
				}
			}
		})
	}
}

func TestStoredCredentialsServeTheirMechanismAndPlain(t *testing.T) {
	t.Parallel()
	server := must(NewServer(map[string]config.User{"bob": storedUser("s3cret", 4096, config.ScramSHA512)}, nil))
	wantLogin(t, server, passwordClient(config.Plain, "", "bob", "s3cret"), "bob")
	wantRefusal(t, server, passwordClient(config.ScramSHA256, "", "bob", "s3cret"), "no stored credentials for SCRAM-SHA-256")
}

func TestSecretFilesAreReadAtEachLoginOnBothSides(t *testing.T) {
	t.Parallel()
	for _, mechanism := range passwordMechanisms {
		expected, expect := secretFile(t, "s3cret1")
		offered, offer := secretFile(t, "s3cret1")
		server := must(NewServer(map[string]config.User{"alice": {Password: expected}}, nil))
		client := must(Mechanism(&config.Login{Mechanism: mechanism, Username: "alice", Password: offered}))
		wantLogin(t, server, client, "alice")
		expect("s3cret2")
		wantRefusal(t, server, client, "wrong password")
		offer("s3cret2")
		wantLogin(t, server, client, "alice")

		expect("")
		_, _, err := step(t, must(server.Begin(config.Plain)), "\x00alice\x00")
		wantError(t, err, "password is empty")
	}
}

func TestKeysAreDerivedOnce(t *testing.T) {
	t.Parallel()
	server := aliceServer()
	derivedKey := func() *byte {
		wantLogin(t, server, passwordClient(config.ScramSHA256, "", "alice", "s3cret"), "alice")
		return &server.users.byName["alice"].derived[config.ScramSHA256].StoredKey[0]
	}
	if first, second := derivedKey(), derivedKey(); first != second {
		t.Error("the second login derived the keys again")
	}
}

func TestSaltsDoNotTellWhoExists(t *testing.T) {
	t.Parallel()
	bob := storedUser("s3cret", 8192, config.ScramSHA256)
	withAlice := must(NewServer(map[string]config.User{"bob": bob, "alice": {Password: config.SecretValue("s3cret")}}, nil))
	without := must(NewServer(map[string]config.User{"bob": bob}, nil))
	factors := func(server *Server, name string) string {
		reply, _, err := step(t, must(server.Begin(config.ScramSHA256)), "n,,n="+name+",r=abc")
		_, factors, _ := strings.Cut(must(reply, err), ",")
		return factors
	}
	seen := map[string]bool{}
	for _, name := range []string{"alice", "bob", "nobody", "anonymous"} {
		got := factors(withAlice, name)
		if seen[got] || got != factors(without, name) || len(got) != len(factors(without, "bob")) || !strings.HasSuffix(got, ",i=8192") {
			t.Errorf("%s stands out with %q", name, got)
		}
		seen[got] = true
	}
}

func TestSCRAMVariants(t *testing.T) {
	t.Parallel()
	server := aliceServer()
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	for _, row := range []struct{ name, extensions, final, refusal string }{
		{name: "extensions are signed and ignored", extensions: ",tokenauth=false", final: "c=biws,r=NONCE,x=y"},
		{name: "librdkafka 2.0 repeats its nonce", final: "c=biws,r=abcNONCE"},
		{name: "the server's nonce is missing", final: "c=biws,r=abc", refusal: "another login"},
		{name: "the header has changed", final: "c=eSws,r=NONCE", refusal: "another login"},
		{name: "no nonce", final: "c=biws", refusal: "malformed"},
	} {
		t.Run(row.name, func(t *testing.T) {
			exchange, bare := must(server.Begin(config.ScramSHA256)), "n=alice,r=abc"+row.extensions
			challenge, _, err := step(t, exchange, "n,,"+bare)
			fields := strings.Split(must(challenge, err), ",")
			salted := must(pbkdf2.Key(sha256.New, "s3cret", must(base64.StdEncoding.DecodeString(fields[1][2:])), 4096, sha256.Size))
			unsigned := strings.Replace(row.final, "NONCE", fields[0][2:], 1)
			transcript := bare + "," + challenge + "," + unsigned
			proof := mac(salted, "Client Key")
			storedKey := sha256.Sum256(proof)
			subtle.XORBytes(proof, proof, mac(storedKey[:], transcript))
			final := unsigned + ",p=" + base64.StdEncoding.EncodeToString(proof)

			reply, id, err := step(t, exchange, final)
			if row.refusal != "" {
				wantError(t, err, row.refusal)
			} else if want := "v=" + base64.StdEncoding.EncodeToString(mac(mac(salted, "Server Key"), transcript)); id == nil || reply != want {
				t.Errorf("got %q, %v, %v; want %q", reply, id, err, want)
			}
			_, _, err = step(t, exchange, final)
			wantError(t, err, "had ended")
		})
	}
}

func TestAnotherMechanismsMessageIsNotQuoted(t *testing.T) {
	t.Parallel()
	server := must(NewServer(nil, &config.OAuth{Issuer: "http://127.0.0.1", Audience: "kafka"}))
	_, bearer, err := oauth.Auth{Token: "s3cret,a,b"}.AsMechanism().Authenticate(t.Context(), "")
	for mechanism, tokens := range map[string][]string{
		config.Plain:       {"", string(must(bearer, err)), "\x00a\x00s3cret\x00"},
		config.ScramSHA512: {"", string(bearer), "\x00a\x00s3cret,a,b,c", "p=tls-unique,,n=a,r=s3cret"},
		config.OAuthBearer: {"", "\x01", "\x00a\x00s3cret", "n,,\x01auth=Basic s3cret\x01\x01"},
	} {
		for _, token := range tokens {
			_, _, err := step(t, must(server.Begin(mechanism)), token)
			wantError(t, err, "malformed "+mechanism)
		}
	}
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	password := config.User{Password: config.SecretValue("s3cret")}
	stored := func(text string) config.User { return config.User{SCRAM: []config.Secret{config.SecretValue(text)}} }
	good := must(StoredSCRAM(config.ScramSHA256, "s3cret", 4096))
	for _, row := range []struct {
		name string
		user config.User
		want string
	}{
		{"anonymous", password, "reserved"},
		{"cert:CN=etl-1", password, "reserved"},
		{"oauth:reports", password, "reserved"},
		{"nothing", config.User{}, "password is not set"},
		{"empty", config.User{Password: config.SecretValue("")}, "password is empty"},
		{"not stored", stored("s3cret"), "must look like"},
		{"cut short", stored(good[:len(good)-4]), "must look like"},
		{"other hash", stored(strings.Replace(good, "SHA-256", "SHA-512", 1)), "must look like"},
		{"weak", stored(strings.Replace(good, "$4096", "$1", 1)), "4096 to 16384"},
		{"twice", storedUser("s3cret", 4096, config.ScramSHA256, config.ScramSHA256), "keep one"},
	} {
		_, err := NewServer(map[string]config.User{row.name: row.user}, nil)
		wantError(t, err, row.want)
		wantError(t, err, row.name)
	}
	_, err := StoredSCRAM(config.Plain, "s3cret", 4096)
	wantError(t, err, "unknown mechanism")
	_, err = StoredSCRAM(config.ScramSHA256, "s3cret", 4095)
	wantError(t, err, "4096 to 16384")
	_, err = aliceServer().Begin(config.OAuthBearer)
	wantError(t, err, "needs oauth")
	_, err = aliceServer().Begin("GSSAPI")
	wantError(t, err, "sasl.mechanism")
	_, err = Mechanism(&config.Login{Mechanism: "GSSAPI"})
	wantError(t, err, "unknown SASL mechanism")
}

func TestKnows(t *testing.T) {
	t.Parallel()
	users, tokens := aliceServer(), must(NewServer(nil, &config.OAuth{Issuer: "http://127.0.0.1", Audience: "kafka"}))
	for _, name := range []string{"alice", "bob", "oauth:alice", "cert:CN=alice", config.Anonymous} {
		if users.Knows(name) != (name == "alice") || tokens.Knows(name) != (name == "oauth:alice") {
			t.Errorf("%s: with users %v, with oauth %v", name, users.Knows(name), tokens.Knows(name))
		}
	}
}
