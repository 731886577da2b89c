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
	a := c.authority()
	return Certificates{CA: a.file("ca.pem"), ClientCert: a.file("client.pem"), ClientKey: a.file("client.key")}
}

func (c *Cluster) authority() authority { return authority(c.Dir) }

// authority is the private CA of the server in that folder.
type authority string

func (a authority) file(name string) string { return filepath.Join(string(a), "tls", name) }

type issuer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func (a authority) issueAll(name string) error {
	if err := os.MkdirAll(a.file(""), 0o700); err != nil {
		return err
	}
	ca, err := a.issue("ca", nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "warren lab " + name},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	_, serverErr := a.issue("server", ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopbackIPv4)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	_, clientErr := a.issue("client", ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: User},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return errors.Join(serverErr, clientErr)
}

// issue writes NAME.pem and NAME.key. With no parent the certificate signs itself.
func (a authority) issue(name string, parent *issuer, template *x509.Certificate) (*issuer, error) {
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
		os.WriteFile(a.file(name+".pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(a.file(name+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
