package dr

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
)

// Upstream is how the standby's shovels reach the primary. What is empty is worked out.
type Upstream struct {
	// Addresses are the primary's nodes as the standby sees them: HOST, HOST:PORT or an AMQP URL without credentials.
	Addresses []string `json:"addresses,omitempty"`
	// User is the operator's own for the link. Its password is in PasswordFile, or else in passwordVariable.
	User         string `json:"user,omitempty"`
	PasswordFile string `json:"password_file,omitempty"`
	// CAFile, CertFile and KeyFile are paths on the standby's nodes.
	CAFile   string `json:"ca_file,omitempty"`
	CertFile string `json:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty"`
	// Plain forgoes TLS.
	Plain bool `json:"plain,omitzero"`
}

// passwordVariable is the environment variable with the password of an Upstream's User.
const passwordVariable = "WARREN_LINK_PASSWORD"

var errAddressForm = plan.BadInput("--link-address takes HOST, HOST:PORT or amqps://HOST:PORT, " +
	"with no user, password or vhost; name the user with --link-user")

// check says what is wrong with what the operator gave. An address with a password in it must never reach a plan.
func (u Upstream) check() error {
	if strings.ContainsAny(strings.Join(u.Addresses, ""), "@?") {
		return errAddressForm
	}
	password, err := u.password()
	if err == nil && u.User != "" && password == "" {
		return u.noPassword()
	}
	return err
}

// over lays what the operator gave now over what the record remembers.
func (u Upstream) over(old Upstream) Upstream {
	if len(u.Addresses) == 0 {
		u.Addresses = old.Addresses
	}
	if u.User == "" {
		u.User, u.PasswordFile = old.User, cmp.Or(u.PasswordFile, old.PasswordFile)
	}
	u.Plain = u.Plain || old.Plain && u.CAFile == ""
	u.CAFile = cmp.Or(u.CAFile, old.CAFile)
	u.CertFile, u.KeyFile = cmp.Or(u.CertFile, old.CertFile), cmp.Or(u.KeyFile, old.KeyFile)
	return u
}

// resolved has each address as scheme://host:port.
func (u Upstream) resolved(primary *site) (Upstream, error) {
	secure := !u.Plain && primary.listenerPort("", true) != ""
	if len(u.Addresses) == 0 {
		if u.Addresses = primary.addresses(secure); len(u.Addresses) == 0 {
			return u, plan.BadInput("%s reports no AMQP listener; give its address with --link-address", primary)
		}
		return u, nil
	}
	u.Addresses = slices.Clone(u.Addresses)
	for i, given := range u.Addresses {
		if !strings.Contains(given, "://") {
			given = cluster.AMQPScheme(secure) + given
		}
		a, err := url.Parse(given)
		if err != nil || a.Hostname() == "" || a.User != nil || len(a.Path) > 1 || a.RawQuery != "" ||
			a.Scheme != "amqp" && a.Scheme != "amqps" {
			return u, errAddressForm
		}
		tls := a.Scheme == "amqps"
		port := cmp.Or(a.Port(), primary.listenerPort("", tls), cluster.DefaultAMQPPort(tls))
		u.Addresses[i] = cluster.Address{Host: a.Hostname(), Port: port, Secure: tls}.String()
	}
	return u, nil
}

// uri is the source of a shovel. It holds the password.
func (u Upstream) uri(address, vhost, user, password string) string {
	kind, host, _ := strings.Cut(address, "://")
	// A short heartbeat lets the link, and so a failover, notice a frozen primary sooner.
	query := "?heartbeat=5&connection_timeout=10000"
	if kind == "amqps" {
		query += "&verify=verify_peer"
		for _, file := range [][2]string{{"cacertfile", u.CAFile}, {"certfile", u.CertFile}, {"keyfile", u.KeyFile}} {
			if file[1] != "" {
				query += "&" + file[0] + "=" + strings.ReplaceAll(escape(file[1]), "%2F", "/")
			}
		}
	}
	return kind + "://" + escape(user) + ":" + escape(password) + "@" + host + "/" + escape(vhost) + query
}

// escape leaves nothing that the broker's parser of URIs could take for a separator.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func (u Upstream) password() (string, error) {
	if u.PasswordFile == "" {
		return os.Getenv(passwordVariable), nil
	}
	password, err := config.ReadSecret(u.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the link's password: %w; correct --link-password-file", err)
	}
	return password, nil
}

func (u Upstream) noPassword() error {
	return fmt.Errorf("no password is set for the link's user %s; set %s, or give --link-password-file",
		u.User, passwordVariable)
}
