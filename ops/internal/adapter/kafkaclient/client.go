// Package kafkaclient is warren's only user of franz-go.
package kafkaclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// requestLimit bounds one call that reads or changes settings or offsets.
const requestLimit = 30 * time.Second

// The SASL mechanisms.
const (
	Plain    = "plain"
	Scram256 = "scram-sha-256"
	Scram512 = "scram-sha-512"
)

// The failures that trying again will not cure.
var (
	ErrReadOnly = errors.New("read-only mode forbids changes to Kafka")
	ErrNoTopic  = errors.New("missing topic")
	ErrDenied   = errors.New("the Kafka broker refuses access")
	// ErrTooLarge is the fault of one record. Others may still pass.
	ErrTooLarge = errors.New("too large for Kafka")
	// ErrGroupActive means that a group has members, and Kafka then lets nobody else change its offsets.
	ErrGroupActive = errors.New("the group has running consumers")
)

// Config says how to reach Kafka.
type Config struct {
	Brokers []string
	TLS     *tls.Config
	// Mechanism is empty, or one of the SASL mechanisms.
	Mechanism, User, Password string
	ReadOnly                  bool
}

// Client manages topics and groups.
type Client struct {
	config Config
	kgo    *kgo.Client
	admin  *kadm.Client
}

// Open makes a client. It connects when first used.
func Open(config Config) (*Client, error) {
	client, err := config.dial(kgo.RetryTimeout(5 * time.Second))
	if err != nil {
		return nil, err
	}
	return &Client{config: config, kgo: client, admin: kadm.NewClient(client)}, nil
}

// Close ends the client's connections.
func (c *Client) Close() { c.kgo.Close() }

func (c Config) dial(options ...kgo.Opt) (*kgo.Client, error) {
	// The age is also how long franz-go answers from its cache, and how soon it notices a broker's return.
	options = append(options, kgo.SeedBrokers(c.Brokers...), kgo.ClientID("warren"), kgo.MetadataMinAge(100*time.Millisecond), kgo.DisableClientMetrics())
	if c.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.TLS))
	}
	switch c.Mechanism {
	case "":
	case Plain:
		options = append(options, kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case Scram256:
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()))
	case Scram512:
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()))
	default:
		return nil, fmt.Errorf("%q is not a SASL mechanism that warren has; use %s, %s or %s", c.Mechanism, Plain, Scram256, Scram512)
	}
	return kgo.NewClient(options...)
}

// explain sorts franz-go's errors into ours, and adds the likely remedy.
func (c Config) explain(err error) error {
	where := strings.Join(c.Brokers, ",")
	_, fromKafka := errors.AsType[*kerr.Error](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return fmt.Errorf("%w to %q at %s (%w); check the user, password and SASL mechanism", ErrDenied, c.User, where, err)
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("%w (%w); grant warren's Kafka user that right", ErrDenied, err)
	case isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.GroupSubscribedToTopic, kerr.NonEmptyGroup, kerr.RebalanceInProgress):
		return ErrGroupActive
	case fromKafka:
		return fmt.Errorf("the Kafka broker answered %w", err)
	case badCertificate:
		return fmt.Errorf("the Kafka broker at %s is not trusted (%w); give its CA with --kafka-ca", where, err)
	case hungUp, errors.Is(err, io.EOF), strings.Contains(err.Error(), "tls"):
		return fmt.Errorf("the Kafka broker at %s hung up (%w); check whether that listener needs --kafka-tls or --kafka-sasl", where, err)
	}
	return fmt.Errorf("the Kafka broker at %s does not answer (%w); check --brokers", where, err)
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}
