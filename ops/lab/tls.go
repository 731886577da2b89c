package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates are the PEM files that a client of a TLS cluster needs.
type Certificates struct{ CA, ClientCert, ClientKey string }

// Certificates returns paths that exist only in a cluster with TLS.
func (c *Cluster) Certificates() Certificates {
	return Certificates{CA: c.tlsFile("ca.pem"), ClientCert: c.tlsFile("client.pem"), ClientKey: c.tlsFile("client.key")}
}

func (c *Cluster) tlsFile(name string) string { return filepath.Join(c.Dir, "tls", name) }

type issuer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func (c *Cluster) writeCertificates() error {
	if err := os.MkdirAll(c.tlsFile(""), 0o700); err != nil {
		return err
	}
	ca, err := c.issue("ca", nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "warren lab " + c.Name},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	_, serverErr := c.issue("server", ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopbackIPv4)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	_, clientErr := c.issue("client", ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: User},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return errors.Join(serverErr, clientErr)
}

// issue writes NAME.pem and NAME.key. With no parent the certificate signs itself.
func (c *Cluster) issue(name string, parent *issuer, template *x509.Certificate) (*issuer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if parent == nil {
		parent = &issuer{template, key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent.cert, &key.PublicKey, parent.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(certDER)
	return &issuer{cert, key}, errors.Join(err,
		os.WriteFile(c.tlsFile(name+".pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(c.tlsFile(name+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
