package e2e

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/warren/warren/ops/lab"
)

// testCluster is one test's handle on a cluster. Its methods fail the test, so
// call them from the test's own goroutine.
type testCluster struct {
	*lab.Cluster
	t testing.TB
	// shared clusters have other tests on them, so what a test adds is removed
	// piece by piece.
	shared bool
}

// sharedCluster is one node that many tests use at once. Stay in your own vhost,
// and do not stop it.
func sharedCluster(t testing.TB, version string) *testCluster {
	t.Helper()
	return shareCluster(t, "shared", version)
}

// secondCluster is like sharedCluster, for a standby or a destination.
func secondCluster(t testing.TB, version string) *testCluster {
	t.Helper()
	return shareCluster(t, "second", version)
}

// mixedCluster is like sharedCluster, with MQTT, AMQP 1.0 and consistent-hash
// exchanges. Other protocols stay off the plain shared clusters, because warren
// reads a cluster's counters by protocol.
func mixedCluster(t testing.TB, version string) *testCluster {
	t.Helper()
	return shareCluster(t, "mixed", version, mixedPlugins(version)...)
}

// secondMixedCluster is like mixedCluster, for a standby or a destination.
func secondMixedCluster(t testing.TB, version string) *testCluster {
	t.Helper()
	return shareCluster(t, "second-mixed", version, mixedPlugins(version)...)
}

func mixedPlugins(version string) []string {
	plugins := []string{"rabbitmq_mqtt", "rabbitmq_consistent_hash_exchange"}
	if strings.HasPrefix(version, "3.") {
		plugins = append(plugins, "rabbitmq_amqp1_0")
	}
	return plugins
}

func shareCluster(t testing.TB, role, version string, plugins ...string) *testCluster {
	t.Helper()
	spec := standingSpec(role, version, 1)
	spec.Plugins = plugins
	return shareSpec(t, spec)
}

func shareSpec(t testing.TB, spec lab.Spec) *testCluster {
	t.Helper()
	defer lockCluster(t, spec.Name)()
	c, err := testLab.Cluster(spec.Name)
	if err != nil || c.Nodes[0].State() != lab.Running {
		if c = replaceCluster(t, spec); strings.HasPrefix(c.Version, "3.") {
			stopShovelSweeps(t, c.Nodes[0])
		}
	}
	return newTestCluster(t, c, true)
}

// stopShovelSweeps spares a node on which tests delete hundreds of shovels. Every minute 3.13 looks for deleted ones,
// and if it meets a deletion that is under way, its supervisor of shovels can end for good.
func stopShovelSweeps(t testing.TB, n *lab.Node) {
	t.Helper()
	_, err := runTool(n, "rabbitmqctl", "eval",
		"sys:replace_state(rabbit_shovel_status, fun(State) -> rabbit_misc:stop_timer(State, 2) end).")
	noError(t, err)
}

// fourNodes is a healthy, empty four-node cluster that the test has to itself.
// The test may stop, kill, freeze and drain nodes, and leave them so. Call
// t.Parallel first. A test that needs both versions takes v3 first.
func fourNodes(t testing.TB, version string) *testCluster {
	t.Helper()
	spec := standingSpec("four", version, 4)
	t.Cleanup(lockCluster(t, spec.Name))
	// Healing falls to the next holder, so that it also follows a test that was killed.
	c, err := testLab.Cluster(spec.Name)
	if err == nil {
		if err = healCluster(c, spec); err != nil {
			t.Logf("replacing %s: %v", spec.Name, err)
		}
	}
	if err != nil {
		c = replaceCluster(t, spec)
	}
	t.Cleanup(func() { releaseCluster(c) })
	return newTestCluster(t, c, false)
}

// ownCluster starts a cluster for this test alone, which costs several seconds a
// node. The name is made unique, and statistics are refreshed every second,
// and miss nothing, unless spec gives an interval.
func ownCluster(t testing.TB, spec lab.Spec) *testCluster {
	t.Helper()
	if spec.Name == "" {
		spec.Name = "own"
	}
	spec.Name = uniqueName(spec.Name)
	if spec.StatsInterval == 0 {
		spec.StatsInterval, spec.CountEverything = time.Second, true
	}
	c := upCluster(t, spec)
	t.Cleanup(func() { noError(t, c.Down()) })
	return newTestCluster(t, c, false)
}

func standingSpec(role, version string, size int) lab.Spec {
	return lab.Spec{
		Name:    role + "-" + strings.NewReplacer(".", "-", "+", "-").Replace(version),
		Version: version, Size: size, StatsInterval: time.Second, CountEverything: true, Detached: keepClusters,
	}
}

// lockCluster excludes other tests and other processes alike.
func lockCluster(t testing.TB, name string) (unlock func()) {
	t.Helper()
	lock := flock.New(filepath.Join(testLab.Dir, name+".lock"))
	noError(t, lock.Lock())
	return func() { _ = lock.Unlock() }
}

func replaceCluster(t testing.TB, spec lab.Spec) *lab.Cluster {
	t.Helper()
	old, err := testLab.Cluster(spec.Name)
	if err == nil {
		err = old.Down()
	}
	if !errors.Is(err, lab.ErrNotFound) {
		noError(t, err)
	}
	return upCluster(t, spec)
}

func upCluster(t testing.TB, spec lab.Spec) *lab.Cluster {
	t.Helper()
	if spec.Version = cmp.Or(spec.Version, v4); spec.Version == installed {
		spec.Home = brokerHome
	}
	if from43(spec.Version) { // some tests use these, as Celery does
		spec.Config = append(slices.Clip(spec.Config),
			"deprecated_features.permit.transient_nonexcl_queues = true", "deprecated_features.permit.global_qos = true")
	}
	c, err := testLab.Up(context.Background(), spec)
	noError(t, err)
	if !strings.HasPrefix(c.Version, spec.Version) {
		noError(t, c.Down())
		t.Fatalf("this test needs RabbitMQ %s and only %s is installed: install micromamba", spec.Version, c.Version)
	}
	if len(c.Nodes) > 1 { // beside nodes that have statistics, warren takes one without for still starting
		eventually(t, "every node's statistics",
			func() error { return checkNodes(c, c.Nodes, func(n brokerNode) bool { return n.Uptime > 0 }) })
	}
	return c
}

func newTestCluster(t testing.TB, c *lab.Cluster, shared bool) *testCluster {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, n := range c.Nodes {
			t.Logf("log of %s (%s):\n%s", n.Name, n.State(), complaints(n))
		}
	})
	return &testCluster{Cluster: c, t: t, shared: shared}
}

// complaints are a node's last warnings and errors. The rest of its log is mostly other tests' coming and going.
func complaints(n *lab.Node) string {
	found := regexp.MustCompile(`(?m)^.* \[(warning|error|critical)\] <[\d.]+> \S.{0,200}`).FindAllString(n.Log(2000), -1)
	return strings.Join(found[max(0, len(found)-15):], "\n")
}

// url is the value of warren's --url: every node's endpoint.
func (c *testCluster) url() string { return strings.Join(c.URLs(), ",") }

// nodeName is the full name of the node at index i, counting from 0.
func (c *testCluster) nodeName(i int) string { return c.Nodes[i].Name }

// stop shuts nodes down in good order, and waits until a survivor has noticed.
func (c *testCluster) stop(nodes ...*lab.Node) {
	c.t.Helper()
	c.disturb(nodes, (*lab.Node).Stop)
	c.awaitRunning(false, nodes)
}

// kill crashes nodes, and waits until a survivor has noticed.
func (c *testCluster) kill(nodes ...*lab.Node) {
	c.t.Helper()
	c.disturb(nodes, (*lab.Node).Kill)
	c.awaitRunning(false, nodes)
}

// start starts nodes, and waits until the cluster lists them as running.
func (c *testCluster) start(nodes ...*lab.Node) {
	c.t.Helper()
	c.disturb(nodes, (*lab.Node).Start)
	c.awaitRunning(true, nodes)
}

func (c *testCluster) freeze(nodes ...*lab.Node) {
	c.t.Helper()
	c.discard()
	c.disturb(nodes, (*lab.Node).Freeze)
}

func (c *testCluster) thaw(nodes ...*lab.Node) {
	c.t.Helper()
	c.disturb(nodes, (*lab.Node).Thaw)
}

func (c *testCluster) disturb(nodes []*lab.Node, do func(*lab.Node, context.Context) error) {
	c.t.Helper()
	c.refuseIfShared()
	noError(c.t, lab.Each(context.Background(), nodes, do))
	if lostMajority(c.Cluster) {
		c.discard()
	}
}

// discard keeps the cluster from being used by another test. Call it after a
// change that healCluster does not undo, such as forgetting a node.
func (c *testCluster) discard() {
	c.t.Helper()
	c.refuseIfShared()
	noError(c.t, os.WriteFile(discardMarker(c.Cluster), nil, 0o600))
}

func (c *testCluster) refuseIfShared() {
	c.t.Helper()
	if c.shared {
		c.t.Fatalf("other tests are using %s: take fourNodes or ownCluster", c.Name)
	}
}

func (c *testCluster) awaitRunning(want bool, nodes []*lab.Node) {
	c.t.Helper()
	if len(nodesIn(c.Cluster, lab.Running)) == 0 || len(nodesIn(c.Cluster, lab.Frozen)) > 0 {
		return // nobody can be asked
	}
	eventually(c.t, "the cluster to notice", func() error {
		return checkNodes(c.Cluster, nodes, func(n brokerNode) bool { return n.Running == want })
	})
}

// tool runs one of the broker's tools against a node and returns its output.
func (c *testCluster) tool(n *lab.Node, tool string, args ...string) string {
	c.t.Helper()
	out, err := runTool(n, tool, args...)
	noError(c.t, err)
	return out
}

// eval runs an Erlang expression on the first node.
func (c *testCluster) eval(expression string) string {
	c.t.Helper()
	return c.tool(c.Nodes[0], "rabbitmqctl", "eval", expression)
}
