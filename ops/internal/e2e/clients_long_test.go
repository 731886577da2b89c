//go:build long

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func TestSTOMPAndStreamClientsAndEachChurn(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{Version: version, Plugins: []string{"rabbitmq_stomp", "rabbitmq_stream_management"}})
		requireSTOMPAndStreamClients(t, c)

		v, w := c.newVhost(), c.warren()
		url, user := v.namesake(), "User "+v.Name
		awaitChurn := func(w *testWarren, says ...string) {
			eventually(t, "the churn", func() error { return aidSays(w.run("status").String(), says...) })
		}
		v.keepDialling(url, time.Second/3)
		awaitChurn(w, user+" from 127.0.0.1 keeps reconnecting", "warren caught")
		// Only the node's events have the client's name, and on an overloaded host its tools are slow to start.
		slow := "sh " + w.writeFile("slow", `sleep 11; exec "$@"`) + " " + labNodeCommand(t)
		awaitChurn(w.with("--node-command", slow), user+" from 127.0.0.1 keeps reconnecting", "flappy")
		// churn has several clients repeat something, so that the rate holds on a busy machine.
		churn := func(says string, repeat func(*amqp091.Connection, *amqp091.Channel) error) {
			for range 12 {
				conn, ch := v.dialAs(url, "busy")
				defer hangUp(conn)
				go func() {
					for tick := time.Tick(20 * time.Millisecond); repeat(conn, ch) == nil; {
						<-tick
					}
				}()
			}
			awaitChurn(w.withNodeCommand(), user+says)
		}
		churn(" from 127.0.0.1 keeps opening channels", func(conn *amqp091.Connection, _ *amqp091.Channel) error {
			ch, err := conn.Channel()
			if err != nil {
				return err
			}
			return ch.Close()
		})
		churn(" keeps making queues", func(_ *amqp091.Connection, ch *amqp091.Channel) error {
			q, err := ch.QueueDeclare("", false, false, true, false, nil)
			if err == nil {
				_, err = ch.QueueDelete(q.Name, false, false, false)
			}
			return err
		})
	})
}

func TestClientsWithoutStatistics(t *testing.T) {
	t.Parallel()
	for version, setting := range map[string]string{
		v3: "management_agent.disable_metrics_collector = true", v4: "management.disable_stats = true",
	} {
		t.Run(version, func(t *testing.T) {
			c := ownCluster(t, lab.Spec{Version: version, Config: []string{setting}})
			v, w := c.newVhost(), c.warren()
			conn, _ := v.dialAs(v.namesake(), "app")
			w.ok("connections", "-p", v.Name).requireOutput(v.Name, "127.0.0.1")
			w.ok("users").requireOutput(v.Name)
			w.ok("vhosts").requireOutput("running")
			for _, list := range []string{"channels", "consumers"} {
				w.run(list).requireOutput("statistics are off")
			}
			w.run("close-connection", "--user", v.Name, "--yes").requireExit(3)
			w.ok("close-connection", "--user", v.Name, "--yes", "--accept", "holdings-unknown")
			eventually(t, "the client to notice", func() error { return aidSays(fmt.Sprint(conn.IsClosed()), "true") })
		})
	}
}

// requireSTOMPAndStreamClients is for a cluster with both plugins.
func requireSTOMPAndStreamClients(t *testing.T, c *testCluster) {
	v, w := c.newVhost(), c.warren()
	v.declare("events", "stream", nil)
	v.subscribe("events", "reader")
	conn, err := net.Dial("tcp", loopback(c.Nodes[0].Ports().STOMP))
	noError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:%s\nlogin:%s\npasscode:%s\n\n\x00", v.Name, lab.User,
		lab.Password)
	_, err = bufio.NewReader(conn).ReadString(0)
	noError(t, err)
	fmt.Fprint(conn, "SUBSCRIBE\nid:1\ndestination:/queue/text\n\n\x00")
	v.awaitConsumers(w, map[string]string{"events": "stream", "text": "STOMP"})
}
