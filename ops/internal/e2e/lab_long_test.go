//go:build long

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func TestLabFormsAClusterOnEveryOtherRelease(t *testing.T) {
	for _, version := range []string{"3.10.8", "3.12.13", "4.1.3"} {
		t.Run(version, func(t *testing.T) {
			c := ownCluster(t, lab.Spec{Version: version, Size: 3})
			v := c.newVhost()
			v.declare("orders", "quorum", nil)
			if q := v.queue("orders"); len(q.Members) != 3 {
				t.Errorf("members are %v", q.Members)
			}
			labRequireVersion(t, c, version)
			c.tool(c.Nodes[2], "rabbitmq-upgrade", "drain")
			// Old releases do not report a drain, but all close their listeners.
			if conn, err := amqp091.Dial(c.Nodes[2].AMQPURL("/")); err == nil {
				hangUp(conn)
				t.Error("the tool did not reach its node")
			}
		})
	}
}

func TestLabTLSNeedsTheCAAndTheClientCertificate(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{Version: version, RequireClientCert: true})
		files := c.Certificates()
		pem, err := os.ReadFile(files.CA)
		noError(t, err)
		ca := x509.NewCertPool()
		ca.AppendCertsFromPEM(pem)
		cert, err := tls.LoadX509KeyPair(files.ClientCert, files.ClientKey)
		noError(t, err)

		for name, config := range map[string]*tls.Config{
			"both":           {RootCAs: ca, Certificates: []tls.Certificate{cert}},
			"no CA":          {Certificates: []tls.Certificate{cert}},
			"no certificate": {RootCAs: ca},
		} {
			client := http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone()}}
			resp, httpErr := client.Get(c.Nodes[0].TLSURL() + "/api/whoami")
			if httpErr == nil {
				resp.Body.Close()
			}
			conn, amqpErr := amqp091.DialTLS(fmt.Sprintf("amqps://guest:guest@localhost:%d/", c.Nodes[0].Ports().AMQPS), config)
			if amqpErr == nil {
				hangUp(conn)
			}
			if want := name == "both"; (httpErr == nil) != want || (amqpErr == nil) != want {
				t.Errorf("with %s, https gives %v and amqps gives %v", name, httpErr, amqpErr)
			}
		}
	})
}

func TestLabHealsFourNodesForTheNextTest(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		t.Run("spoil", func(t *testing.T) {
			c := fourNodes(t, version)
			c.newVhost().newUser("")
			c.vhostNamed("/").declare("left", "quorum", nil)
			c.put("global-parameters/warren.left", object{"value": object{"format": 1}})
			c.tool(c.Nodes[0], "rabbitmq-upgrade", "drain")
			c.kill(c.Nodes[3])
		})
		c := fourNodes(t, version)
		for _, n := range c.Nodes {
			var vhosts, users, queues []object
			noError(t, callNode(n, http.MethodGet, "vhosts", nil, &vhosts))
			noError(t, callNode(n, http.MethodGet, "users", nil, &users))
			noError(t, callNode(n, http.MethodGet, "queues?disable_stats=true", nil, &queues))
			if len(vhosts) != 1 || len(users) != 1 || len(queues) != 0 || c.exists("global-parameters/warren.left") {
				t.Errorf("%s still has %v, %v, %v or the parameter", n.Name, vhosts, users, queues)
			}
		}
	})
}
