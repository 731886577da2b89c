package dr

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Route is how the standby's shovels reach the primary. What is empty is worked out.
type Route struct {
	// Addresses are the primary's nodes as the standby sees them: HOST, HOST:PORT or an AMQP URL without credentials.
	Addresses []string `json:"addresses,omitempty"`
	// User is the operator's own for the link. Its password is in PasswordFile, or else in the variable PasswordVariable.
	User         string `json:"user,omitempty"`
	PasswordFile string `json:"password_file,omitempty"`
	// CAFile, CertFile and KeyFile are paths on the standby's nodes.
	CAFile   string `json:"ca_file,omitempty"`
	CertFile string `json:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty"`
	// Plain forgoes TLS.
	Plain bool `json:"plain,omitzero"`
}

// PasswordVariable is the environment variable with the password of a Route's User.
const PasswordVariable = "WARREN_LINK_PASSWORD"

// over lays what the operator gave now over what the record remembers.
func (r Route) over(old Route) Route {
	if len(r.Addresses) == 0 {
		r.Addresses = old.Addresses
	}
	if r.User == "" {
		r.User, r.PasswordFile = old.User, cmp.Or(r.PasswordFile, old.PasswordFile)
	}
	r.Plain = r.Plain || old.Plain && r.CAFile == ""
	r.CAFile, r.CertFile, r.KeyFile = cmp.Or(r.CAFile, old.CAFile), cmp.Or(r.CertFile, old.CertFile), cmp.Or(r.KeyFile, old.KeyFile)
	return r
}

// endpoints are a cluster's AMQP addresses, one a node, as scheme://host:port.
func endpoints(side plan.Side, secure bool) (addresses []string) {
	for _, node := range side.NodeNames() {
		host := cluster.Host(node)
		if i := slices.IndexFunc(side.Endpoints, func(e cluster.Endpoint) bool { return e.Node == node }); i >= 0 {
			host = endpointHost(side.Endpoints[i])
		}
		if port := listenerPort(side, node, secure); port != "" {
			addresses = append(addresses, scheme(secure)+"://"+net.JoinHostPort(host, port))
		}
	}
	return slices.Compact(addresses)
}

// listenerPort takes another node's port for one that is down, and so reports none.
func listenerPort(side plan.Side, node string, secure bool) (port string) {
	protocol := "amqp"
	if secure {
		protocol = "amqp/ssl"
	}
	for _, l := range side.Overview.Listeners {
		if l.Protocol == protocol && (port == "" || l.Node == node) {
			port = strconv.Itoa(l.Port)
		}
	}
	return port
}

// addresses resolves the route to scheme://host:port.
func (r Route) addresses(primary plan.Side) ([]string, error) {
	secure := !r.Plain && listenerPort(primary, "", true) != ""
	if len(r.Addresses) == 0 {
		if found := endpoints(primary, secure); len(found) > 0 {
			return found, nil
		}
		return nil, plan.BadInput("%s reports no AMQP listener; give its address with --link-address", primary.Context)
	}
	addresses := make([]string, len(r.Addresses))
	for i, given := range r.Addresses {
		if !strings.Contains(given, "://") {
			given = scheme(secure) + "://" + given
		}
		u, err := url.Parse(given)
		if err != nil || u.Hostname() == "" || u.User != nil || len(u.Path) > 1 || u.RawQuery != "" || u.Scheme != "amqp" && u.Scheme != "amqps" {
			return nil, plan.BadInput(addressForm)
		}
		isSecure := u.Scheme == "amqps"
		addresses[i] = u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), listenerPort(primary, "", isSecure), defaultPort(isSecure)))
	}
	return addresses, nil
}

func (p *pair) checkRoute(r Route, addresses []string) {
	where := text.List(addresses, 3)
	switch {
	case slices.ContainsFunc(addresses, func(a string) bool { return !strings.HasPrefix(a, "amqps:") }):
		remedy := "give " + p.primary.Context + " a TLS listener"
		if r.Plain {
			remedy += ", and leave out --link-plain"
		} else if len(r.Addresses) > 0 {
			remedy += ", and name it with --link-address"
		}
		p.warn("link-not-encrypted", remedy, "The link's password and messages travel unencrypted, to %s", where)
	case r.CAFile == "":
		p.warn("link-ca", "for a private CA, give its path on the standby's nodes with --link-ca-file", "The link verifies %s against the system's CAs on the standby", where)
	default:
		p.plan.Pass("link-encrypted", "The link verifies %s against %s, which must be on every node of %s", where, r.CAFile, p.standby.Context)
	}
}

// uri is the source of a shovel. It holds the password.
func (r Route) uri(address, vhost, user, password string) string {
	kind, host, _ := strings.Cut(address, "://")
	// A short heartbeat lets the link, and so a failover, notice a frozen primary sooner.
	query := "?heartbeat=5&connection_timeout=10000"
	if kind == "amqps" {
		query += "&verify=verify_peer"
		for _, file := range [][2]string{{"cacertfile", r.CAFile}, {"certfile", r.CertFile}, {"keyfile", r.KeyFile}} {
			if file[1] != "" {
				query += "&" + file[0] + "=" + strings.ReplaceAll(escape(file[1]), "%2F", "/")
			}
		}
	}
	return kind + "://" + escape(user) + ":" + escape(password) + "@" + host + "/" + escape(vhost) + query
}

// escape leaves nothing that the broker's parser of URIs could take for a separator.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func (r Route) password() (string, error) {
	if r.PasswordFile == "" {
		return os.Getenv(PasswordVariable), nil
	}
	password, err := config.ReadSecret(r.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the link's password: %w; correct --link-password-file", err)
	}
	return password, nil
}

func (r Route) noPassword() error {
	return fmt.Errorf("no password is set for the link's user %s; set %s, or give --link-password-file", r.User, PasswordVariable)
}

// Check says what is wrong with a route that the operator gave. An address with a password in it must never reach a plan.
func (r Route) Check() error {
	if slices.ContainsFunc(r.Addresses, func(address string) bool { return strings.ContainsAny(address, "@?") }) {
		return errors.New(addressForm)
	}
	password, err := r.password()
	if err == nil && r.User != "" && password == "" {
		return r.noPassword()
	}
	return err
}

const addressForm = "--link-address takes HOST, HOST:PORT or amqps://HOST:PORT, with no user, password or vhost; name the user with --link-user"

// RouteKnown reports whether the record of an oriented pair says how its links trust the primary.
func RouteKnown(o plan.Observation, vhost string) bool {
	r, _ := latest(o, vhost)
	return r != nil && (r.Primary.Route.CAFile != "" || r.Primary.Route.Plain || r.Phase == Protected)
}
