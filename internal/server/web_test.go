package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/server"
)

// writeCertificate saves a new self-signed certificate for localhost, and returns it as the only root.
func writeCertificate(t *testing.T, dir string) *x509.CertPool {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	check(os.WriteFile(filepath.Join(dir, "cert.pem"), public, 0o600))
	check(os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	return roots
}

func webOptions(t *testing.T, dir, settings string) server.Options {
	t.Helper()
	o := server.Options{Listen: "127.0.0.1:0", DataDir: dir, ConfigFile: filepath.Join(dir, "fermata.yaml")}
	if err := os.WriteFile(o.ConfigFile, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestTLSServesARenewedCertificate(t *testing.T) {
	dir := t.TempDir()
	first, address := writeCertificate(t, dir), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	o := webOptions(t, dir, "public_url: https://localhost:"+port+"\ntls: {cert_file: cert.pem, key_file: key.pem}")
	var skipped atomic.Int64
	o.Listen, o.Clock = address, func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }
	s, err := server.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	wantServed := func(roots *x509.CertPool) {
		t.Helper()
		c := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
		defer c.CloseIdleConnections()
		response, err := c.Get(s.URL + "/sign-in")
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK || response.ProtoMajor != 2 {
			t.Errorf("got %s over %s", response.Status, response.Proto)
		}
	}
	wantServed(first)

	if err := os.WriteFile(filepath.Join(dir, "key.pem"), nil, 0o600); err != nil { // a renewal half done
		t.Fatal(err)
	}
	skipped.Add(int64(2 * time.Minute))
	wantServed(first)
	second := writeCertificate(t, dir)
	skipped.Add(int64(2 * time.Minute))
	wantServed(second)
}

func TestBadWebSettingsNameTheirCause(t *testing.T) {
	for settings, want := range map[string]string{
		"public_url: gate.example.com":                                    "a scheme and a host",
		"public_url: https://example.com/fermata":                         "no path",
		"public_url: ${FERMATA_TEST_UNSET}":                               "FERMATA_TEST_UNSET is not set",
		"tls: {cert_file: a, key_file: b}":                                "needs a public_url",
		"public_url: https://localhost\ntls: {cert_file: a}":              "needs cert_file and key_file",
		"public_url: https://localhost\ntls: {cert_file: a, key_file: b}": "the TLS certificate",
		"oidc: {issuer: https://id.example.com}":                          "needs issuer and client_id",
		"oidc: {issuer: http://id.example.com, client_id: x}":             "must start with https://",
	} {
		s, err := server.Start(t.Context(), webOptions(t, t.TempDir(), settings))
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", settings, err, want)
		}
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}
