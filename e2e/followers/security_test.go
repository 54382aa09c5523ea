package followers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// selfSigned returns the paths of a certificate that serves as authority, server and client, and of its key.
func selfSigned(t *testing.T) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certBytes, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes})),
		save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}))
}

// expectToReplicate also checks that the secret is in no log.
func expectToReplicate(t *testing.T, broker *broker, secret string, flags ...string) {
	t.Helper()
	site := newSite(t, notesSchema, notesQueries, append(flags, "--log-level", "debug")...)
	site.note("oak")
	nodes := []*node{site.leader().start(), site.follower().start()}
	nodes[1].expectNotes("oak")
	broker.kill()
	for _, n := range nodes {
		if n.awaitLog("cannot connect to NATS"); strings.Contains(n.log(), secret) {
			t.Errorf("%s logged the secret", n.name)
		}
	}
}

func TestAPasswordAndMutualTLSWorkAndStayOutOfLogs(t *testing.T) {
	const password = "s3cr3t"
	cert, key := selfSigned(t)
	broker := newBroker(t, fmt.Sprintf("authorization { user: syncer, password: %q }\n"+
		"tls { cert_file: %[2]q, key_file: %[3]q, ca_file: %[2]q, verify: true, timeout: 60 }", password, cert, key)).start()
	url := "tls://syncer:" + password + "@" + broker.address
	identity, trust := []string{"--nats-tls-cert", cert, "--nats-tls-key", key}, []string{"--nats-tls-ca", cert}
	mutual := append(identity, trust...)

	site := newSite(t, notesSchema, notesQueries)
	for _, c := range []struct {
		url, reason string
		flags       []string
	}{
		{"tls://syncer:" + password + "x@" + broker.address, "Authorization Violation", mutual},
		{url, "certificate signed by unknown authority", identity},
		{url, "needs both the certificate and its key", identity[:2]},
		{url, "no-such-file", []string{"--nats-tls-ca", "no-such-file"}},
		{url, "must be 1 to 64 letters", []string{"--nats-name", "a.b"}},
		{"tls://syncer:" + password + "%@" + broker.address, "the NATS URL is malformed", nil},
	} {
		flags := append([]string{"--nats", c.url}, c.flags...)
		for _, n := range []*node{site.leader(flags...), site.follower(flags...)} {
			if n.expectRefusal(c.reason); strings.Contains(n.log(), password) {
				t.Errorf("%s printed the password", n.name)
			}
		}
	}
	expectToReplicate(t, broker, password, append([]string{"--nats", url}, mutual...)...)
}

type keyPair struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newKeyPair(t *testing.T, kind nkeys.PrefixByte) (k keyPair) {
	var err error
	k.KeyPair, err = nkeys.CreatePair(kind)
	must(t, err)
	k.public, err = k.PublicKey()
	must(t, err)
	k.seed, err = k.Seed()
	must(t, err)
	return k
}

func (k keyPair) sign(t *testing.T, claims jwt.Claims) string {
	token, err := claims.Encode(k)
	must(t, err)
	return token
}

func TestAnNKeySignsIn(t *testing.T) {
	user := newKeyPair(t, nkeys.PrefixByteUser)
	broker := newBroker(t, fmt.Sprintf("authorization { users: [{ nkey: %q }] }", user.public)).start()
	expectToReplicate(t, broker, string(user.seed), "--nats", broker.url(), "--nats-nkey", save(t, user.seed))
}

func TestACredentialsFileSignsIn(t *testing.T) {
	operator, user := newKeyPair(t, nkeys.PrefixByteOperator), newKeyPair(t, nkeys.PrefixByteUser)
	system, account := newKeyPair(t, nkeys.PrefixByteAccount), newKeyPair(t, nkeys.PrefixByteAccount)
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.DiskStorage = jwt.NoLimit
	broker := newBroker(t, fmt.Sprintf("operator: %q\nsystem_account: %[2]q\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		operator.sign(t, jwt.NewOperatorClaims(operator.public)),
		system.public, operator.sign(t, jwt.NewAccountClaims(system.public)),
		account.public, operator.sign(t, claims))).start()
	credentials, err := jwt.FormatUserConfig(account.sign(t, jwt.NewUserClaims(user.public)), user.seed)
	must(t, err)
	expectToReplicate(t, broker, string(user.seed), "--nats", broker.url(), "--nats-creds", save(t, credentials))
}
