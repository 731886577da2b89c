package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// labListeners asks the node's VM for every socket on which it listens.
func labListeners(c *testCluster) []string {
	c.t.Helper()
	out := c.eval(`[list_to_atom(inet:ntoa(A) ++ ":" ++ integer_to_list(N)) ||
		P <- erlang:ports(), erlang:port_info(P, name) =:= {name, "tcp_inet"},
		{ok, S} <- [prim_inet:getstatus(P)], lists:member(listen, S), {ok, {A, N}} <- [inet:sockname(P)]].`)
	return slices.Sorted(slices.Values(strings.FieldsFunc(out, func(r rune) bool {
		return strings.ContainsRune("[]', \n", r)
	})))
}

func TestLabPluginsListenOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		// One half comes as dependencies at the start, and the other is enabled later.
		c := ownCluster(t, lab.Spec{Version: version, TLS: true, Plugins: []string{"rabbitmq_web_mqtt_examples"}})
		c.tool(c.Nodes[0], "rabbitmq-plugins", "enable", "rabbitmq_web_stomp_examples")

		p := c.Nodes[0].Ports()
		var plugins, want []string
		for _, port := range []int{p.MQTT, p.MQTTS, p.STOMP, p.STOMPS, p.WebMQTT, p.WebMQTTS, p.WebSTOMP, p.WebSTOMPS,
			p.Examples} {
			plugins = append(plugins, loopback(port))
		}
		for _, port := range []int{p.HTTP, p.HTTPS, p.AMQP, p.AMQPS, p.Stream, p.Prometheus, p.Distribution} {
			want = append(want, loopback(port))
		}
		requireEqual(t, "listeners", labListeners(c), append(want, plugins...))

		var nodes []struct {
			Name      string
			Endpoints []struct{ URL string }
		}
		w := newWarren(t)
		w.ok("lab", "status", "--json").decode(&nodes)
		var shown []string
		for _, n := range nodes {
			for _, e := range n.Endpoints {
				if u, err := url.Parse(e.URL); err == nil && n.Name == c.nodeName(0) {
					shown = append(shown, u.Host)
				}
			}
		}
		requireEqual(t, "endpoints", shown, plugins)
		w.ok("lab", "status").requireOutput(fmt.Sprintf("mqtt://127.0.0.1:%d", p.MQTT))
	})
}
