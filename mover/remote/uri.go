// Package remote makes another AMQP 0-9-1 broker an end of a mover.
//
// It has a client of its own, since a message's properties must pass as the
// bytes that they are. Client libraries decode them, and lose types, order and presence.
package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const defaultHeartbeat = 10 * time.Second

// URI is where a broker is, and how to log in. Printed, it shows neither password nor options.
type URI struct {
	Secure bool
	// Host is empty in a URI that means the broker that reads it.
	Host, Port     string
	Vhost          string
	User, Password string
	// PasswordFile, if set, holds the password.
	PasswordFile string
	// External logs in by the certificate.
	External  bool
	Heartbeat time.Duration

	CAFile, CertFile, KeyFile, ServerName string
	SkipVerify                            bool
}

// ParseURI reads an AMQP URI, with RabbitMQ's query options. Its errors never repeat the text, which may hold a password.
func ParseURI(text string) (URI, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "amqp" && parsed.Scheme != "amqps" || parsed.Opaque != "" || parsed.Fragment != "" ||
		strings.Count(parsed.EscapedPath(), "/") > 1 || strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@") {
		return URI{}, errors.New("a URI must look like amqp://user:password@host:port/vhost, with reserved characters percent-encoded")
	}
	query := parsed.Query()
	uri := URI{
		Secure: parsed.Scheme == "amqps", Host: parsed.Hostname(), Port: parsed.Port(),
		Vhost: cmp.Or(strings.TrimPrefix(parsed.Path, "/"), "/"), User: parsed.User.Username(),
		External: strings.EqualFold(query.Get("auth_mechanism"), "external"), Heartbeat: defaultHeartbeat,
		PasswordFile: query.Get("password_file"), CAFile: query.Get("cacertfile"), CertFile: query.Get("certfile"), KeyFile: query.Get("keyfile"),
		ServerName: query.Get("server_name_indication"), SkipVerify: query.Get("verify") == "verify_none",
	}
	uri.Password, _ = parsed.User.Password()
	if uri.Host == "" && uri.Port != "" {
		uri.Host = "localhost"
	}
	if _, err := strconv.ParseUint(cmp.Or(uri.Port, "0"), 10, 16); err != nil {
		return URI{}, errors.New("the port of a URI must be below 65536")
	}
	if query.Has("heartbeat") {
		seconds, err := strconv.ParseUint(query.Get("heartbeat"), 10, 16)
		if err != nil {
			return URI{}, errors.New("the heartbeat of a URI must be a number of seconds")
		}
		uri.Heartbeat = cmp.Or(time.Duration(seconds)*time.Second, defaultHeartbeat)
	}
	return uri, nil
}

// IsLocal reports whether the URI names no host.
func (u URI) IsLocal() bool { return u.Host == "" }

// ReadsCertificates reports whether connecting reads certificate files of this machine.
func (u URI) ReadsCertificates() bool { return u.CAFile != "" || u.CertFile != "" || u.KeyFile != "" }

func (u URI) String() string {
	text := "amqp://"
	if u.Secure {
		text = "amqps://"
	}
	text += strings.TrimSuffix(net.JoinHostPort(u.Host, u.Port), ":")
	if u.Vhost != "/" {
		text += "/" + url.PathEscape(u.Vhost)
	}
	return text
}

func (u URI) address() string {
	if u.Secure {
		return net.JoinHostPort(u.Host, cmp.Or(u.Port, "5671"))
	}
	return net.JoinHostPort(u.Host, cmp.Or(u.Port, "5672"))
}

// security reads the files anew, so that each connection uses the certificates of the day.
func (u URI) security() (*tls.Config, error) {
	config := &tls.Config{ServerName: cmp.Or(u.ServerName, u.Host), InsecureSkipVerify: u.SkipVerify, MinVersion: tls.VersionTLS12}
	if u.CAFile != "" {
		pem, err := os.ReadFile(u.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", u.CAFile)
		}
	}
	if u.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(u.CertFile, cmp.Or(u.KeyFile, u.CertFile))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// plainResponse is the answer to SASL's PLAIN. As in RabbitMQ, a URI without a user means guest.
func (u URI) plainResponse() (string, error) {
	password := cmp.Or(u.Password, "guest")
	if u.PasswordFile != "" {
		content, err := os.ReadFile(u.PasswordFile)
		if err != nil {
			return "", err
		}
		password = strings.TrimRight(string(content), "\r\n")
	}
	return "\x00" + cmp.Or(u.User, "guest") + "\x00" + password, nil
}
