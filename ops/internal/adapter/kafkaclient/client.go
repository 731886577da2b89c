// Package kafkaclient is warren's only user of franz-go.
package kafkaclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
)

// requestLimit bounds one call that reads or changes settings or offsets.
const requestLimit = 30 * time.Second

// The failures that trying again will not cure.
var (
	ErrNoBrokers = plan.BadInput(
		"no Kafka broker is set; give --brokers HOST:PORT, or set brokers in the context's kafka table")
	ErrReadOnly = errors.New("read-only mode forbids changes to Kafka")
	ErrNoTopic  = errors.New("missing topic")
	ErrDenied   = errors.New("the Kafka broker refuses access")
	// ErrTooLarge is the fault of one record. Others may still pass.
	ErrTooLarge = errors.New("too large for Kafka")
	// ErrGroupActive means that a group has members, and Kafka then lets nobody else change its offsets.
	ErrGroupActive = errors.New("the group has running consumers")
)

type Client struct {
	access   config.Kafka
	readOnly bool
	// options say how to reach Kafka, for the clients that produce and read too.
	options []kgo.Opt
	admin   *kadm.Client
}

// Open reads the password and certificates that the settings refer to, and connects when first used.
// Its errors are the user's to correct.
func Open(access config.Kafka, readOnly bool) (*Client, error) {
	if len(access.Brokers) == 0 {
		return nil, ErrNoBrokers
	}
	options, err := clientOptions(access)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	c := &Client{access: access, readOnly: readOnly, options: options}
	client, err := c.dial(kgo.RetryTimeout(5 * time.Second))
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	c.admin = kadm.NewClient(client)
	return c, nil
}

// Close ends the client's connections, but not those of its Producers.
func (c *Client) Close() { c.admin.Close() }

func (c *Client) dial(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, c.options...)...)
}

func clientOptions(k config.Kafka) ([]kgo.Opt, error) {
	for _, broker := range k.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil || strings.ContainsAny(broker, "@/") {
			return nil, errors.New(
				"a Kafka broker is not written as HOST:PORT; give one such as kafka1:9092, without a scheme or a login")
		}
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(k.Brokers...), kgo.ClientID("warren"), kgo.DisableClientMetrics(),
		// The age is also how long franz-go answers from its cache, and how soon it notices a broker's return.
		kgo.MetadataMinAge(100 * time.Millisecond),
	}
	secure, err := k.TLSConfig()
	if secure != nil {
		options = append(options, kgo.DialTLSConfig(secure))
	}
	if err != nil || k.SASL+k.User == "" {
		return options, err
	}
	mechanism, err := login(k)
	return append(options, kgo.SASL(mechanism)), err
}

func login(k config.Kafka) (sasl.Mechanism, error) {
	if k.SASL == "" || k.User == "" {
		return nil, errors.New("a Kafka login needs both --kafka-sasl and --kafka-user")
	}
	password, err := k.Password()
	switch strings.ToLower(k.SASL) {
	case "plain":
		return plain.Auth{User: k.User, Pass: password}.AsMechanism(), err
	case "scram-sha-256":
		return scram.Auth{User: k.User, Pass: password}.AsSha256Mechanism(), err
	case "scram-sha-512":
		return scram.Auth{User: k.User, Pass: password}.AsSha512Mechanism(), err
	}
	return nil, fmt.Errorf("%q is not a SASL mechanism that warren has; use plain, scram-sha-256 or scram-sha-512", k.SASL)
}

// explain sorts franz-go's errors into ours, and adds the likely remedy.
func (c *Client) explain(err error) error {
	where := strings.Join(c.access.Brokers, ",")
	_, fromKafka := errors.AsType[*kerr.Error](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return fmt.Errorf("%w to %q at %s (%w); check the user, password and SASL mechanism",
			ErrDenied, c.access.User, where, err)
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("%w (%w); grant warren's Kafka user that right", ErrDenied, err)
	case isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.GroupSubscribedToTopic, kerr.NonEmptyGroup,
		kerr.RebalanceInProgress):
		return ErrGroupActive
	case fromKafka:
		return fmt.Errorf("the Kafka broker answered %w", err)
	case badCertificate:
		return fmt.Errorf("the Kafka broker at %s is not trusted (%w); give its CA with --kafka-ca", where, err)
	case hungUp, errors.Is(err, io.EOF), strings.Contains(err.Error(), "tls"):
		return fmt.Errorf("the Kafka broker at %s hung up (%w); "+
			"check whether that listener needs --kafka-tls or --kafka-sasl", where, err)
	}
	return fmt.Errorf("the Kafka broker at %s does not answer (%w); check --brokers", where, err)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
