package access

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
)

// CertificateName says which part of a client certificate names its user.
type CertificateName string

// The parts of a certificate that can name a user. Of alternative names, the first of the kind counts.
const (
	DistinguishedName CertificateName = "distinguished_name"
	CommonName        CertificateName = "common_name"
	DNSName           CertificateName = "san_dns"
	EmailName         CertificateName = "san_email"
	URIName           CertificateName = "san_uri"
)

// CertificateNames lists every CertificateName.
var CertificateNames = []CertificateName{DistinguishedName, CommonName, DNSName, EmailName, URIName}

func (from CertificateName) user(state *tls.ConnectionState) (string, error) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return "", errors.New("the client showed no verified certificate")
	}
	name := from.read(state.VerifiedChains[0][0])
	if name == "" {
		return "", fmt.Errorf("the client's certificate has no %s", from)
	}
	return name, nil
}

func (from CertificateName) read(certificate *x509.Certificate) string {
	switch {
	case from == CommonName:
		return certificate.Subject.CommonName
	case from == DNSName && len(certificate.DNSNames) > 0:
		return certificate.DNSNames[0]
	case from == EmailName && len(certificate.EmailAddresses) > 0:
		return certificate.EmailAddresses[0]
	case from == URIName && len(certificate.URIs) > 0:
		return certificate.URIs[0].String()
	case from == DistinguishedName:
		// Subject.String would put the parts into Go's order, not the certificate's.
		var subject pkix.RDNSequence
		if _, err := asn1.Unmarshal(certificate.RawSubject, &subject); err == nil {
			return subject.String()
		}
	}
	return ""
}
