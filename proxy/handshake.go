package proxy

import (
	"runtime"
	"time"

	"github.com/lepusmq/lepus/codec"
)

// oldProtocolHeader announces AMQP 0-9, which RabbitMQ serves as 0-9-1.
const oldProtocolHeader = "AMQP\x01\x01\x00\x09"

var phaseNames = [...]string{starting: "starting", tuning: "tuning", opening: "opening", running: "running"}

func serverProperties(config Config) codec.Table {
	var capabilities codec.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, codec.Bool(true))
	}
	return codec.Table{
		{Name: "capabilities", Value: codec.TableValue(capabilities)},
		{Name: "cluster_name"},
		{Name: "copyright", Value: codec.String("Copyright the Lepus authors")},
		{Name: "information", Value: codec.String("Lepus " + config.LepusVersion + ", an AMQP 0-9-1 gateway to Apache Pulsar")},
		{Name: "platform", Value: codec.String("Lepus " + config.LepusVersion + " on " + runtime.Version())},
		{Name: "product", Value: codec.String(config.Product)},
		{Name: "version", Value: codec.String(config.Version)},
	}
}

// greet answers the protocol header, and tells whether it has arrived.
func (c *connection) greet() bool {
	if len(c.in.unread()) < len(codec.ProtocolHeader) {
		return false
	}
	header := string(c.in.unread()[:len(codec.ProtocolHeader)])
	c.in.used += len(header)
	if header != codec.ProtocolHeader && header != oldProtocolHeader {
		c.server.config.Logger.Warn("a client did not start with the AMQP 0-9-1 header; check its port and TLS setting", "connection", c.name)
		c.locked(func() { c.out.reply([]byte(codec.ProtocolHeader)) })
		c.enter(deaf, 0)
		return true
	}
	c.phase = starting
	c.send(&codec.ConnectionStart{
		VersionMinor: 9, Mechanisms: c.mechanisms(), Locales: "en_US",
		ServerProperties: c.server.properties.With("cluster_name", codec.String(c.server.broker.View().ClusterName())),
	})
	return true
}

func (c *connection) handleMethod(m codec.Method) error {
	switch m := m.(type) {
	case *codec.ConnectionStartOK:
		if c.phase == starting {
			return c.start(m)
		}
	case *codec.ConnectionTuneOK:
		if c.phase == tuning {
			return c.tune(m)
		}
	case *codec.ConnectionOpen:
		if c.phase == opening {
			return c.open(m.Vhost)
		}
	case *codec.ConnectionUpdateSecret:
		if c.phase == running {
			return c.updateSecret(m.NewSecret)
		}
	case *codec.ConnectionClose:
		if c.phase == running {
			c.closeWith(&codec.ConnectionCloseOK{})
			return nil
		}
	}
	return codec.Errorf(codec.ChannelError, "unexpected method in connection state %s", phaseNames[c.phase])
}

func hasCapability(capabilities codec.Table, name string) bool {
	value, _ := capabilities.Get(name)
	has, _ := value.AsBool()
	return has
}

func (c *connection) start(m *codec.ConnectionStartOK) error {
	value, _ := m.ClientProperties.Get("capabilities")
	capabilities, _ := value.AsTable()
	c.wantsBlocked = hasCapability(capabilities, "connection.blocked")
	c.wantsCancel = hasCapability(capabilities, "consumer_cancel_notify")

	login, err := c.parseLogin(m.Mechanism, m.Response)
	if err != nil {
		return err
	}
	if c.principal, err = login(); err != nil {
		refusal := codec.Errorf(codec.AccessRefused,
			"Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism)
		if hasCapability(capabilities, "authentication_failure_close") {
			c.send(&codec.ConnectionClose{Code: refusal.Code, Text: refusal.Text})
		}
		c.enter(closed, lingerTimeout)
		return nil
	}
	c.hasToken.Store(c.principal.FromToken())
	secure := describeTLS(c.tlsState())
	c.locked(func() {
		c.info.User, c.info.AuthMechanism, c.info.ClientProperties, c.info.TLS = c.principal.Name, m.Mechanism, m.ClientProperties, secure
	})
	c.phase = tuning
	config := &c.server.config
	c.send(&codec.ConnectionTune{ChannelMax: config.ChannelMax, FrameMax: frameMax, Heartbeat: uint16(config.Heartbeat / time.Second)})
	return nil
}

func (c *connection) tune(m *codec.ConnectionTuneOK) error {
	if m.FrameMax < frameMin || m.FrameMax > frameMax {
		return codec.Errorf(codec.NotAllowed, "negotiated frame_max = %d is not between %d and %d", m.FrameMax, frameMin, frameMax)
	}
	if most := c.server.config.ChannelMax; m.ChannelMax == 0 || m.ChannelMax > most {
		return codec.Errorf(codec.NotAllowed, "negotiated channel_max = %d is not between 1 and %d", m.ChannelMax, most)
	}
	c.frameMax, c.phase = int(m.FrameMax), opening
	c.locked(func() {
		c.info.FrameMax, c.info.ChannelMax, c.info.Heartbeat = m.FrameMax, m.ChannelMax, time.Duration(m.Heartbeat)*time.Second
	})
	return nil
}

func (c *connection) open(vhost string) error {
	if c.surplus {
		return codec.Errorf(codec.NotAllowed, "connection refused: node connection limit (%d) is reached", c.server.config.MaxConnections)
	}
	// The vhost is known before the view is read, so that its deletion cannot fall between the two.
	c.locked(func() { c.info.Vhost = vhost })
	if err := c.principal.CheckVhost(c.server.broker.View(), vhost); err != nil {
		return err
	}
	if err := c.join(); err != nil {
		return err
	}
	c.session, c.phase = c.server.broker.OpenSession(c.principal, vhost, c.name), running
	c.locked(func() { c.info.State, c.live.deadline = stateRunning, 0 })
	c.send(&codec.ConnectionOpenOK{})
	return nil
}

func (c *connection) updateSecret(secret string) error {
	c.prepareToWait()
	principal, err := c.server.authenticator.UpdateSecret(c.ctx, c.principal, secret)
	if err != nil {
		return err
	}
	c.principal = principal
	c.session.SetPrincipal(principal)
	c.send(&codec.ConnectionUpdateSecretOK{})
	return nil
}
