//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
)

func TestLinksAndStreamsWithoutStatistics(t *testing.T) {
	t.Parallel()
	for version, setting := range map[string]string{
		v3: "management_agent.disable_metrics_collector = true", v4: "management.disable_stats = true",
	} {
		t.Run(version, func(t *testing.T) {
			c := ownCluster(t, lab.Spec{
				Version: version, Config: []string{setting},
				Plugins: []string{"rabbitmq_federation_management", "rabbitmq_stream_management"},
			})
			v, w := c.newVhost(), c.warren()
			v.shovel("out", asUser(v.amqpURL(), lab.User, wrongPassword), nil)
			awaitLinks(w.withNodeCommand(), "shovels", v.Name, map[string]string{"out": "Login was refused"})
			v.upstream("far", asUser(c.newVhost().amqpURL(), lab.User, wrongPassword))
			v.federate("events", "far")
			awaitLinks(w, "federation", v.Name, map[string]string{"far": "Login was refused"})

			v.declare("events", "stream", nil)
			v.readStream("events", "billing", "first")
			v.subscribe("events", "search")
			v.fillInChunks("events", 2000)
			w.ok("readers", "events", "--vhost", v.Name).requireOutput("not known", "node command")
			var readers []cluster.StreamReader
			w.withNodeCommand().ok("readers", "events", "--vhost", v.Name, "--json").decode(&readers)
			if len(readers) != 2 || !readers[0].Lagging || !readers[1].Lagging {
				t.Errorf("the readers are %+v", readers)
			}
		})
	}
}

func TestABlockedShovelAndAStaticOneAreRisksThatNoRestartIsOfferedFor(t *testing.T) {
	t.Parallel()
	here, there := ownCluster(t, lab.Spec{Version: v4}), ownCluster(t, lab.Spec{Version: v4})
	v, far, w := here.newVhost(), there.newVhost(), here.warren()
	here.eval(fmt.Sprintf(`application:stop(rabbitmq_shovel), application:set_env(rabbitmq_shovel, shovels, [{fixed, [`+
		`{source, [{protocol, amqp091}, {uris, ["%s"]}, {queue, <<"q">>}]}, `+
		`{destination, [{protocol, amqp091}, {uris, ["amqp://"]}]}, {reconnect_delay, 5}]}]), `+
		`application:start(rabbitmq_shovel).`,
		asUser(far.amqpURL(), lab.User, wrongPassword)))
	v.shovel("out", far.amqpURL(), nil)
	v.awaitShovel("out", "running")
	there.tool(there.Nodes[0], "rabbitmqctl", "set_vm_memory_high_watermark", "0")
	v.fill("out", 100)
	v.awaitShovel("out", "blocked")
	w.withNodeCommand().ok("status").
		requireOutput("/out is blocked", "alarm on the destination", "Static shovel fixed is down")
	w.run("restart-shovel", "out", "--yes").requireExit(3).requireOutput("does not help")
	w.run("restart-shovel", "fixed", "--yes").requireExit(3).requireOutput("config file")
	there.tool(there.Nodes[0], "rabbitmqctl", "set_vm_memory_high_watermark", "0.6")
	awaitLinks(w, "shovels", v.Name, map[string]string{"out": "running down=false"})
}
