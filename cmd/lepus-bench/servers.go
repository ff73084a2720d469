package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/relay"
	"github.com/lepusmq/lepus/bench/report"
)

// serverFlags describe one server. A baseline's flags have a prefix.
type serverFlags struct {
	prefix, name, url, consumeURL string
	processes                     map[string]int
}

func addServerFlags(command *cobra.Command, prefix, name string) *serverFlags {
	s, flags := &serverFlags{prefix: prefix}, command.Flags()
	flags.StringVar(&s.url, prefix+"url", "", "amqp:// or amqps:// URL of the "+name)
	flags.StringVar(&s.consumeURL, prefix+"consume-url", "", "another node of the "+name+", for consumers")
	flags.StringVar(&s.name, prefix+"name", name, "what reports call the "+name)
	flags.StringToIntVar(&s.processes, prefix+"pid", nil, "name=pid of a process of the "+name+" whose CPU time to report; repeatable")
	cobra.CheckErr(command.MarkFlagRequired(prefix + "url"))
	return s
}

// paths are the ways from the generator to its servers.
type paths struct {
	caFile string
	delay  time.Duration
	relays []*relay.Relay
}

func (p *paths) contender(s *serverFlags) (c report.Contender, err error) {
	c.Name, c.Processes = s.name, s.processes
	if c.Publish, err = p.endpoint(s.url); err != nil {
		return c, fmt.Errorf("--%surl: %w", s.prefix, err)
	}
	if c.Consume, err = p.endpoint(cmp.Or(s.consumeURL, s.url)); err != nil {
		return c, fmt.Errorf("--%sconsume-url: %w", s.prefix, err)
	}
	return c, nil
}

func (p *paths) endpoint(url string) (client.Endpoint, error) {
	trust, err := loadTrust(p.caFile)
	if err != nil {
		return client.Endpoint{}, err
	}
	e, err := client.ParseEndpoint(url, trust)
	if err != nil || p.delay <= 0 {
		return e, err
	}
	path, err := relay.Start(relay.Config{Target: net.JoinHostPort(e.URI.Host, strconv.Itoa(e.URI.Port)), Delay: p.delay})
	if err != nil {
		return e, err
	}
	p.relays = append(p.relays, path)
	e.URI.Host, e.URI.Port = path.Addr().IP.String(), path.Addr().Port
	return e, nil
}

func (p *paths) close() {
	for _, path := range p.relays {
		path.Close()
	}
}

const caFileUsage = "PEM certificates to trust for amqps, in place of the system's"

func loadTrust(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return config, nil
}
