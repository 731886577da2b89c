package broker

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/warren/warren/ops/text"
)

// Errors that callers tell apart with errors.Is.
var (
	ErrReadOnly = errors.New("read-only mode is on; drop --read-only, or read_only from the context, to make changes")
	// ErrUnreachable means that no endpoint answered as a management API.
	ErrUnreachable = errors.New("unreachable")
	// ErrLogin means that the broker does not know the credentials.
	ErrLogin = errors.New("login refused")
	// ErrDenied means that the user is known and lacks the right.
	ErrDenied = errors.New("denied")
	// ErrNotFound means that the object is gone: the listings agree with the 404.
	ErrNotFound = errors.New("not found")
	// ErrProxy means that a proxy alters the request's path, or does not pass it on.
	ErrProxy = errors.New("a proxy is in the way")
	// ErrNoStatistics means that the broker has the answer only with its statistics.
	ErrNoStatistics = errors.New("the broker's management statistics are off " +
		"(management.disable_stats or management_agent.disable_metrics_collector)")
	// ErrOutcomeUnknown means that a write was sent and may or may not take effect.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrCrashed is the kind of ErrOutcomeUnknown in which the broker answered an empty 500.
	ErrCrashed = fmt.Errorf("the request crashed: %w", ErrOutcomeUnknown)
	// ErrOtherCluster means that an endpoint leads to another cluster than the plan's.
	ErrOtherCluster = errors.New("another cluster")

	// errNotTheBroker is the kind of ErrUnreachable in which something else answered.
	errNotTheBroker = fmt.Errorf("something else answered: %w", ErrUnreachable)
	// errTurnedAway is the kind of errNotTheBroker that is no outage behind a proxy, but its own answer.
	errTurnedAway = fmt.Errorf("turned away: %w", errNotTheBroker)
	// errRestricted is the kind of ErrDenied in which the broker's settings forbid it to every user.
	errRestricted = fmt.Errorf("restricted: %w", ErrDenied)
	errBadRequest = errors.New("bad request")
	errNoReason   = errors.New("no reason")
	errNotAList   = errors.New("the reply is not a list")
)

// refusal is the body of an error reply. The reason is sometimes an array.
type refusal struct {
	Error  string          `json:"error"`
	Reason json.RawMessage `json:"reason"`
}

func (c *api) statusError(at *endpoint, request *http.Request, status int, body []byte) error {
	if failed, ok := asFailedCheck(request.URL.Path, body); ok {
		return failed
	}
	var r refusal
	fromBroker := json.Unmarshal(body, &r) == nil || len(body) == 0
	reason := string(r.Reason)
	_ = json.Unmarshal(r.Reason, &reason) // an array stays as it came
	reason = strings.Join(strings.Fields(reason), " ")
	write := request.Method != http.MethodGet
	// A 503 with a plain reason is how the broker turns a write down.
	refused := status == http.StatusServiceUnavailable && reason != "" &&
		!strings.Contains(reason, "timeout") && !strings.HasPrefix(reason, "[")

	switch {
	case status == http.StatusUnauthorized && lacksRight(reason), status == http.StatusForbidden && fromBroker:
		return text.Fail(ErrDenied, "user %s may not do this (%s); connect as an administrator with access to the vhost",
			c.User(), reason)
	case status == http.StatusUnauthorized && c.access.Bearer:
		return text.Fail(ErrLogin, "%s turned down the token; get a fresh one", at.url.Host)
	case status == http.StatusUnauthorized:
		return text.Fail(ErrLogin, "%s turned down the login of %s; check the password, "+
			"and that the user has the monitoring or administrator tag", at.url.Host, c.User())
	case write && status == http.StatusInternalServerError && len(body) == 0:
		return text.Fail(ErrCrashed, "%s answered 500 to a write, which may still take effect", at.url.Host)
	case write && status >= 500 && !refused:
		return text.Fail(ErrOutcomeUnknown, "%s answered %d to a write, which may still take effect", at.url.Host, status)
	case !fromBroker, status < 400:
		return notManagement(at, status)
	case status == http.StatusNotFound:
		return text.Fail(ErrNotFound, "the broker does not have it (404)")
	case status == http.StatusMethodNotAllowed && strings.HasPrefix(reason, "Broker settings disallow"):
		return text.Fail(errRestricted, "the broker has this switched off (405): %s; only whoever runs it can change "+
			"management.restrictions in its config", strings.TrimSuffix(reason, "."))
	case status == http.StatusMethodNotAllowed:
		return text.Fail(ErrDenied, "the broker has this operation switched off or lacks it (405); "+
			"see management.restrictions in its config")
	case status == http.StatusBadRequest && strings.HasPrefix(reason, "Stats in management UI are disabled"):
		return ErrNoStatistics
	case reason == "":
		return text.Fail(errNoReason, "the broker answered %d without a reason", status)
	case status == http.StatusBadRequest:
		return text.Fail(errBadRequest, "the broker answered: %s", reason)
	}
	return errors.New("the broker answered: " + text.Redact(reason))
}

// lacksRight tells a known user who may not do something from a failed login. The broker answers 401 to both.
func lacksRight(reason string) bool {
	has := func(words string) bool { return strings.Contains(reason, words) }
	return strings.HasPrefix(reason, "Not ") && !has("management") && !has("Auth") ||
		has("not authorised to access") || has("refused for user") || reason == "Access refused."
}

func notManagement(at *endpoint, status int) error {
	if status >= 500 {
		return text.Fail(errNotTheBroker, "a proxy at %s answered %d in place of the broker; "+
			"check the proxy, or give a node's own URL", at.url.Host, status)
	}
	return text.Fail(errTurnedAway, "%s is not a RabbitMQ management API (it answered %d with something else); "+
		"check the port, usually 15672, and the path prefix", at.url, status)
}

func (c *api) unreachable(at *endpoint, err error) error {
	if reason, worded := errors.AsType[text.Failure](err); worded && c.route != nil { // a route says why it cannot dial
		return text.Fail(ErrUnreachable, "%v", reason)
	}
	err = unwrapped(err)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		err = op.Err
	}
	remedy := "check the URL, and that the node is up with its management plugin on"
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case unknownCA:
		remedy = "give its CA with --ca-file"
	case badCertificate:
		remedy = "renew the broker's certificate, or use a name that it holds"
	case errors.Is(err, http.ErrSchemeMismatch):
		remedy = "use http:// for this port"
	case strings.Contains(err.Error(), "tls: "):
		remedy = "check the client certificate (--cert-file and --key-file)"
	case strings.Contains(err.Error(), "malformed HTTP"):
		remedy = "give the management port, usually 15672, and use https:// if it has TLS"
		err = errors.New("it does not speak HTTP")
	}
	return text.Fail(ErrUnreachable, "cannot reach %s (%v); %s", at.url, err, remedy)
}

// Found turns the error of reading one object into whether it exists.
func Found(err error) (bool, error) { return err == nil, absentIsEmpty(err) }

// Gone turns the error of reading one object into whether it is known to be absent.
func Gone(err error) (bool, error) { return errors.Is(err, ErrNotFound), absentIsEmpty(err) }

// absentIsEmpty reads a vhost that does not exist yet as one that holds nothing.
func absentIsEmpty(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Lost reports whether err means that the cluster as a whole cannot be read.
func Lost(err error) bool { return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrLogin) }
