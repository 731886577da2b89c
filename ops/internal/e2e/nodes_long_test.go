//go:build long

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func TestV13OnMnesia(t *testing.T) {
	t.Parallel()
	followTheProcedure(t, ownCluster(t, lab.Spec{Version: v3, Size: 4}))
}

func TestV13OnKhepri(t *testing.T) {
	t.Parallel()
	followTheProcedure(t, ownCluster(t, lab.Spec{Version: v4, Size: 4}))
}

func TestExpiriesAreReadFromAClassicQueuesFiles(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, conn := c.newVhost(), readOnlyConn(t, c)
		queues := map[string]amqp091.Table{"default": nil, "second": {"x-queue-version": 2}, "mirrored": nil}
		if version == v3 {
			v.setPolicy("ha", "^mirrored$", object{"ha-mode": "all"})
		}
		var ids []cluster.QueueID
		for name, args := range queues {
			v.declare(name, "classic", args)
			messages := numberedRange(1, 9000) // the head is just before the end of an index file
			for i := 4200; i < 4500; i++ {
				messages[i].Expiration = "1"
			}
			v.publish("", name, messages...)
			v.withChannel(func(ch *amqp091.Channel) (err error) {
				for i := 0; i < 4090 && err == nil; i++ {
					_, _, err = ch.Get(name, true)
				}
				return err
			})
			ids = append(ids, cluster.QueueID{Vhost: v.Name, Name: name})
		}
		known, err := conn.Extend(t.Context(), &cluster.Snapshot{},
			cluster.Want{Vhost: v.Name, Parts: []cluster.Part{cluster.PartOverview, cluster.PartQueues}})
		noError(t, err)
		eventually(t, "300 expired messages in each", func() error {
			ages, err := conn.Expiries(t.Context(), known, ids)
			if slices.ContainsFunc(ids, func(id cluster.QueueID) bool { return ages[id].Expired.Value != 300 }) {
				return fmt.Errorf("got %+v, %w", ages, err)
			}
			return nil
		})
		for name := range queues {
			v.awaitReady(name, 9000-4090)
		}
	})
}

func TestMoreQueuesCanBeAskedThanACommandLineHolds(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	var ids []cluster.QueueID
	for i := range 2000 {
		ids = append(ids, cluster.QueueID{Vhost: "/", Name: fmt.Sprint(`a name with "quotes". `, i)})
	}
	names, err := run.AskQueues[string](t.Context(), readOnlyConn(t, c), c.nodeName(0), ids,
		"fun(Queues, _) -> [Name || {_, Name} <- Queues] end")
	noError(t, err)
	requireEqual(t, "the answers", slice.Map(ids, func(id cluster.QueueID) string { return names[id] }),
		slice.Map(ids, func(id cluster.QueueID) string { return id.Name }))
}

// followTheProcedure loses two of four nodes while each survivor lacks confirmed messages of another queue.
func followTheProcedure(t *testing.T, c *testCluster) {
	v, w := c.newVhost(), c.warren().withNodeCommand()
	first, second := c.Nodes[0], c.Nodes[1]
	behind := map[string]*lab.Node{"ahead-on-first": second, "ahead-on-second": first}
	member := func(verb, queue string) {
		c.eval(fmt.Sprintf("ok = ra:%s_server(quorum_queues, {'%s_%s', '%s'}).", verb, v.Name, queue, behind[queue].Name))
	}
	for queue := range behind {
		v.declareQuorumOn(queue, c.Nodes[2], c.Nodes[3], first, second)
		v.publish("", queue, numberedRange(1, 5)...)
		member("stop", queue)
		v.publish("", queue, numberedRange(6, 10)...)
	}
	v.declareQuorumOn("healthy", first, second)
	v.fill("healthy", 10)
	c.kill(c.Nodes[2:]...)
	for queue := range behind {
		member("restart", queue)
	}

	var status struct {
		Messages      int
		QueuesUnknown int `json:"queues_unknown"`
	}
	eventually(t, "V14: the total to say what it lacks", func() error {
		w.run("status", "--json").decode(&status)
		if status.Messages != 10 || status.QueuesUnknown != 2 {
			return fmt.Errorf("got %+v", status)
		}
		return nil
	})
	w.run("status").requireOutput("at least 10 messages · 2 queues unknown")
	var nodes []struct{ Leaders, Members int }
	if w.ok("nodes", "--json").decode(&nodes); nodes[2].Leaders != 0 || nodes[2].Members != 2 {
		t.Errorf("the dead leader has %+v", nodes[2])
	}

	blind := c.warren().ok("why", "--cluster").requireOutput("quorum_status", "-n NODE eval").String()
	for printed := range strings.Lines(blind) {
		if words, _ := text.Words(printed); strings.Contains(printed, "_status") {
			c.tool(first, words[0], words[3:]...)
		}
	}
	for queue, node := range behind {
		var d firstaid.Diagnosis
		w.ok("why", queue, "-p", v.Name, "--json").decode(&d)
		last := d.Outage.LastResorts[len(d.Outage.LastResorts)-1]
		if len(last.Commands) != 1 || strings.Contains(last.Commands[0], node.Name) ||
			strings.Contains(last.Commands[0], "NODE") {
			t.Errorf("%s is behind on %s, and gets %+v", queue, node.Name, last)
		}
	}
	procedure := w.ok("why", "--cluster").requireOutput("No confirmed message").String()
	t.Log(blind, procedure)
	for printed := range strings.Lines(procedure) {
		if words, _ := text.Words(printed); len(words) > 3 && words[0] == "rabbitmqctl" {
			at := slices.IndexFunc(c.Nodes, func(n *lab.Node) bool { return n.Name == words[2] })
			t.Log(c.tool(c.Nodes[at], words[0], words[3:]...))
		}
	}

	for queue, node := range behind { // it grows back onto the survivor that was behind
		eventually(t, "a second member", func() error {
			_, err := runTool(node, "rabbitmq-queues", "add_member", "-p", v.Name, queue, node.Name)
			return err
		})
	}
	for _, queue := range []string{"ahead-on-first", "ahead-on-second", "healthy"} {
		v.awaitReady(queue, 10)
		v.aidRequireHolds(queue, numbersUpTo(10)...)
		v.fill(queue, 1)
		if members := v.queue(queue).Members; len(members) != 2 {
			t.Errorf("%s has the members %v", queue, members)
		}
	}
	v.declare("afterwards", "quorum", nil)
	var after firstaid.Advice
	if w.ok("why", "--cluster", "--json").decode(&after); len(after.Outages)+len(after.Procedure) > 0 {
		t.Errorf("afterwards the advice is %+v", after)
	}
}

func TestLogsSurviveARotationAndARestartAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v3, Size: 2})
	logsAreFilteredRedactedAndFollowed(t, c)
	w, node := c.warren().withNodeCommand(), c.Nodes[0]
	p := w.start("logs", node.Name, "-f", "--grep", "step-")
	logOn(c, "error", "step-1")
	p.awaitOutput("step-1")
	file := strings.Trim(strings.TrimSpace(c.eval("hd(rabbit:log_locations()).")), `"`)
	noError(t, os.Rename(file, file+".1"))
	logOn(c, "error", "step-2")
	p.awaitOutput("step-2")
	c.stop(node)
	p.awaitOutput("Trying again")
	w.run("logs", node.Name).requireExit(1).requireOutput("is down")
	c.start(node)
	logOn(c, "error", "step-3")
	p.awaitOutput("step-3")
	p.kill()
	steps := slice.Filter(strings.Fields(p.stdout.String()), func(word string) bool {
		return strings.HasPrefix(word, "step-")
	})
	requireEqual(t, "the followed lines", steps, []string{"step-1", "step-2", "step-3"})
	eventually(t, "the killed warren's command to end", func() error {
		if said := c.eval("length(nodes(hidden))."); strings.TrimSpace(said) != "1" { // the one that asks
			return fmt.Errorf("%s tools are connected", said)
		}
		return nil
	})

	c.eval("[logger:remove_handler(H) || #{id := H, config := #{file := _}} <- logger:get_handler_config()].")
	w.run("logs", node.Name).requireExit(1).requireOutput("writes no log file")
}
