//go:build long

package e2e

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
)

func TestV1WithoutTheMetricsCollector(t *testing.T) {
	t.Parallel()
	withoutStatistics(t, v3, "management_agent.disable_metrics_collector = true")
}

func TestV1WithoutRates(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Name: "norates", Version: v3, Config: []string{"management.rates_mode = none"}})
	awaitKinds(t, c.warren(), 0, cluster.StatisticsOff)
	c.warren().ok("doctor").requireOutput("rates_mode is none")
	c.eval("vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000}).")
	awaitKinds(t, c.warren(), 3, "memory-alarm", cluster.StatisticsOff)
}

func TestAStoppedMemberAndAKhepriMinority(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Name: "khepri", Version: v4, Size: 3})
	v, w := c.newVhost(), c.warren()
	v.declareQuorumOn("orders", c.Nodes...)
	awaitKinds(t, w, 0)

	member := `{element(1, amqqueue:get_pid(element(2, rabbit_amqqueue:lookup(rabbit_misc:r(<<"` + v.Name +
		`">>, queue, <<"orders">>))))), '` + c.nodeName(2) + `'}`
	c.eval("ra:stop_server(quorum_queues, " + member + ").")
	awaitKinds(t, w, 0, "quorum-critical")
	c.eval("ra:restart_server(quorum_queues, " + member + ").")
	awaitKinds(t, w, 0)

	c.delete(apiPath("queues", v.Name, "orders"))
	c.kill(c.Nodes[1:]...)
	awaitKinds(t, w, 3, "node-down", "metadata-minority")
	c.start(c.Nodes[1:]...)
	awaitKinds(t, w, 0)
}
