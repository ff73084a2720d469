package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/config"
)

const (
	checkMessages = 10
	// checkQueueExpiry removes the queue of a check that was cut short.
	checkQueueExpiry = 10 * time.Minute
	waitForInterval  = 250 * time.Millisecond
	maxWaitForAnswer = 4 << 10
)

// checker publishes and consumes, as an application would.
type checker struct {
	url, user, passwordFile, waitFor          string
	caFile, serverCertFile, certFile, keyFile string
	timeout                                   time.Duration
}

func checkCommand() *cobra.Command {
	var c checker
	command := &cobra.Command{
		Use:   "check",
		Short: "Publish and consume through a running server",
		Long:  "Check declares a quorum queue, has messages stored and confirmed, consumes them, and deletes the queue.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), c.timeout)
			defer cancel()
			return c.run(ctx, command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.StringVar(&c.url, "url", "amqp://127.0.0.1:5672/", "the server and vhost")
	flags.StringVar(&c.user, "user", "", "user to log in as (default the URL's, or guest)")
	flags.StringVar(&c.passwordFile, "password-file", "", "`file` that holds that user's password")
	flags.StringVar(&c.caFile, "ca-file", "", "PEM `file` of the authorities to trust (default the system's)")
	flags.StringVar(&c.serverCertFile, "server-cert-file", "", "PEM `file` of the one certificate that the server must show, under any name")
	flags.StringVar(&c.certFile, "cert-file", "", "PEM `file` of a client certificate")
	flags.StringVar(&c.keyFile, "key-file", "", "PEM `file` of its key")
	flags.StringVar(&c.waitFor, "wait-for", "", "first wait until this `URL` answers 200")
	flags.DurationVar(&c.timeout, "timeout", 30*time.Second, "how long the whole check may take")
	command.MarkFlagsRequiredTogether("user", "password-file")
	command.MarkFlagsRequiredTogether("cert-file", "key-file")
	command.MarkFlagsMutuallyExclusive("ca-file", "server-cert-file")
	return command
}

func (c *checker) run(ctx context.Context, out io.Writer) error {
	if c.waitFor != "" {
		if err := waitForOK(ctx, c.waitFor); err != nil {
			return fmt.Errorf("waiting for %s: %w", c.waitFor, err)
		}
	}
	start := time.Now()
	connection, err := c.dial()
	if err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	defer connection.Close()
	// The client's calls take no context, but all end with the connection.
	defer context.AfterFunc(ctx, func() { _ = connection.CloseDeadline(time.Now()) })()
	if err := roundTrip(connection); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("%w (gave up after %v)", err, time.Since(start).Round(time.Second))
		}
		return err
	}
	_, err = fmt.Fprintf(out, "ok: %d messages stored, confirmed and consumed in %v\n", checkMessages, time.Since(start).Round(time.Millisecond))
	return err
}

// waitForOK gives up with the last answer that it got, which says more than "deadline exceeded".
func waitForOK(ctx context.Context, address string) (last error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	for {
		if err := expectOK(request); err == nil {
			return nil
		} else if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(waitForInterval):
		}
	}
}

func expectOK(request *http.Request) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxWaitForAnswer))
	return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(answer))
}

func (c *checker) dial() (*amqp.Connection, error) {
	if _, err := amqp.ParseURI(c.url); err != nil {
		return nil, errors.New("the URL must look like amqp://host:5672/vhost") // The parser's error would quote a password.
	}
	security, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	options := amqp.Config{TLSClientConfig: security, Dial: amqp.DefaultDial(c.timeout), Properties: amqp.NewConnectionProperties()}
	options.Properties.SetClientConnectionName("lepus check")
	if c.user != "" {
		password, err := config.ReadSecret(c.passwordFile)
		if err != nil {
			return nil, err
		}
		options.SASL = []amqp.Authentication{&amqp.PlainAuth{Username: c.user, Password: password}}
	}
	return amqp.DialConfig(c.url, options)
}

func (c *checker) tlsConfig() (security *tls.Config, err error) {
	security = &tls.Config{}
	if security.RootCAs, err = readAuthorities(c.caFile); err != nil {
		return nil, err
	}
	if c.certFile != "" {
		pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
		if err != nil {
			return nil, err
		}
		security.Certificates = []tls.Certificate{pair}
	}
	if c.serverCertFile == "" {
		return security, nil
	}
	content, err := os.ReadFile(c.serverCertFile)
	if err != nil {
		return nil, err
	}
	// A certificate for a public name need not cover the Service's, so it is compared instead.
	pinned, _ := pem.Decode(content)
	security.InsecureSkipVerify = true
	security.VerifyConnection = func(state tls.ConnectionState) error {
		if pinned == nil || !bytes.Equal(state.PeerCertificates[0].Raw, pinned.Bytes) {
			return fmt.Errorf("the server's certificate is not the one in %s", c.serverCertFile)
		}
		return nil
	}
	return security, nil
}

// roundTrip uses a quorum queue, since that delivers nothing before it is stored.
func roundTrip(connection *amqp.Connection) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	queue := "lepus-check-" + rand.Text()
	arguments := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueTTLArg: checkQueueExpiry.Milliseconds()}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil {
		return fmt.Errorf("cannot declare a queue: %w", err)
	}
	if err := publishNumbered(channel, queue); err != nil {
		return fmt.Errorf("cannot publish: %w", err)
	}
	if err := consumeNumbered(channel, queue); err != nil {
		return fmt.Errorf("cannot consume: %w", err)
	}
	if _, err := channel.QueueDelete(queue, false, false, false); err != nil {
		return fmt.Errorf("cannot delete the queue %s: %w", queue, err)
	}
	return nil
}

func publishNumbered(channel *amqp.Channel, queue string) error {
	if err := channel.Confirm(false); err != nil {
		return err
	}
	for number := range byte(checkMessages) {
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte{number}}
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, false, false, message)
		if err != nil {
			return err
		}
		if !confirmation.Wait() {
			return fmt.Errorf("message %d was not confirmed", number)
		}
	}
	return nil
}

func consumeNumbered(channel *amqp.Channel, queue string) error {
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for number := range byte(checkMessages) {
		delivery, open := <-deliveries
		if !open || !bytes.Equal(delivery.Body, []byte{number}) {
			return fmt.Errorf("message %d did not arrive in its place", number)
		}
		if err := delivery.Ack(false); err != nil {
			return err
		}
	}
	return nil
}
