package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"time"
)

// Authority signs the certificates with which a gateway opens TLS. Only guests that have a secret trust it.
type Authority struct {
	Certificate *x509.Certificate
	key, leaf   *ecdsa.PrivateKey
}

// NewAuthority gives the same key for the same seed, so that a guest that was saved still trusts a later service.
func NewAuthority(seed string) (*Authority, error) {
	scalar := sha256.Sum256([]byte("cordon's authority " + seed))
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
	if err != nil {
		return nil, err
	}
	own := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "cordon's gateway"}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	if err != nil {
		return nil, err
	}
	a := &Authority{key: key}
	a.Certificate, err = x509.ParseCertificate(der)
	if err == nil {
		a.leaf, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return a, err
}

func (a *Authority) certify(host string) (*tls.Certificate, error) {
	leaf := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"cordon"}}, DNSNames: []string{host}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(0, 1, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{address}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.Certificate, a.leaf.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leaf}, err
}
