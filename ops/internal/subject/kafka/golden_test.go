package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func asJSON(v any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return out.String()
}

// transcript writes down what the planners and the status say as a move goes on.
type transcript struct {
	*world
	out strings.Builder
}

func newTranscript(t *testing.T, s *cluster.Snapshot) *transcript {
	tr := &transcript{world: newWorld(t, s)}
	t.Cleanup(func() { golden.Assert(t, tr.out.String(), t.Name()[len("TestGolden"):]+".txt") })
	return tr
}

// show writes down a plan, and leaves the cluster as it is.
func (tr *transcript) show(why, line string) {
	fmt.Fprintf(&tr.out, "=== %s\n", why)
	p, err := tr.try(line)
	if err != nil {
		fmt.Fprintf(&tr.out, "error: %v\n\n", err)
		return
	}
	fmt.Fprintln(&tr.out, p.Title)
	for _, check := range p.Checks {
		tr.out.WriteString("check " + asJSON(check))
	}
	for _, c := range p.Changes {
		fmt.Fprintf(&tr.out, "change %s: %s => %s\n", c.Subject, c.Before, c.After)
	}
	for _, note := range p.Notes {
		fmt.Fprintln(&tr.out, "note", note)
	}
	fmt.Fprintf(&tr.out, "way back %q, confirm %q, waiting %q, carries %d\n",
		p.WayBack, p.Confirm, p.Waiting, len(p.Carries))
	for _, stage := range p.Stages {
		for _, lane := range stage.Lanes {
			fmt.Fprintf(&tr.out, "stage %s: %s\n", stage.Title, lane.Subject)
			for _, s := range lane.Steps {
				fmt.Fprintf(&tr.out, "  %s (undo %d, final %t, optional %t)\n    %s %s\n",
					s.Summary, len(s.Undo), s.Irreversible, s.BestEffort, s.Kind, s.Args)
			}
		}
	}
	tr.out.WriteString("\n")
}

// run writes down a plan, carries it out, and writes down the status.
func (tr *transcript) run(why, line string) {
	tr.t.Helper()
	tr.show(why, line)
	tr.do(line)
	_, scope := tr.request(line)
	tr.status("afterwards", scope.exchanges...)
}

func (tr *transcript) status(why string, exchanges ...string) {
	status := tr.world.status(exchanges...)
	fmt.Fprintf(&tr.out, "=== status %s: %v %q\n", why, status.Brokers, status.KafkaError)
	for _, x := range status.Exchanges {
		tr.out.WriteString(asJSON(x))
	}
	tr.out.WriteString("\n")
}

func accepting(exchanges ...string) *Map {
	return &Map{Exchanges: slice.Map(exchanges, func(name string) MapExchange {
		return MapExchange{Vhost: "/", Name: name, Accept: new(true)}
	})}
}

func TestGoldenLayouts(t *testing.T) {
	for name, in := range map[string]layoutInput{
		"shop":     {Snapshot: shop()},
		"features": {Snapshot: features(), Live: true},
		"ring":     {Snapshot: ring(), Live: true},
	} {
		l := layoutOf(t, in)
		mapFile, err := l.mapFile()
		must(t, err)
		// One line for each exchange, topic, group and so on.
		lines := regexp.MustCompile(`\},(\{"(vhost|name|kind)")`).ReplaceAllString(asJSON(l), "},\n$1")
		golden.Assert(t, lines, "layout-"+name+".json")
		golden.Assert(t, strings.TrimPrefix(string(mapFile), mapHeader), "layout-"+name+".toml")
	}
}

func TestGoldenWholeMove(t *testing.T) {
	tr := newTranscript(t, topology("orders:topic paid billing", "orders *.eu >regional", "regional:fanout - tax"))
	clear(tr.o.Kafka.Topics)
	tr.status("at first")
	tr.show("bridge without topics", "bridge orders")
	tr.run("apply", "apply orders")
	tr.show("verify too early", "verify orders")
	tr.show("roll back too early", "rollback orders")
	tr.run("bridge", "bridge orders --once --tap-messages 500")
	tr.show("verify", "verify orders --header a=b")
	tr.detail(tapOf("orders")).ConsumerCount = cluster.Known[int64](1)
	tr.show("a second bridge", "bridge orders")
	tr.detail("billing").Messages, tr.detail("billing").ConsumerCount = cluster.Known[int64](7), cluster.Known[int64](2)
	tr.run("cut one", "cut billing")
	tr.show("retire too early", "retire orders --retention 0s")
	tr.show("roll back one cut", "rollback orders --queue billing")
	tr.show("roll back what is not cut", "rollback orders --queue tax")
	tr.run("cut all, with the backlog", "cut --exchange orders --move-backlog")
	tr.detail("billing").Messages, tr.s.Exchanges[0].PublishIn.Rate = cluster.Known[int64](0), cluster.Known(2.0)
	tr.status("with publishers")
	tr.s.Exchanges[0].PublishIn.Rate = cluster.Known(0.0)
	tr.status("with consumers")
	tr.detail("billing").ConsumerCount = cluster.Known[int64](0)
	const retire = "retire orders --retention 1h"
	tr.run("start the retention period", retire)
	tr.show("roll back one cut while idle", "rollback orders --queue tax --leave-unconsumed")
	tr.o.Now = tr.o.Now.Add(time.Hour)
	tr.run("retire", retire)
	tr.show("retire again", retire)
	tr.show("cut what is retired", "cut billing")
	tr.show("bridge what is retired", "bridge orders")
	tr.show("roll back all", "rollback orders")
}

func TestGoldenDefaultExchange(t *testing.T) {
	s := topology("x:fanout - fed")
	addQueue(s, "jobs", nil)
	addQueue(s, "other", nil)
	tr := newTranscript(t, s)
	tr.status("at first")
	tr.show("bridge it", "bridge amq.default")
	tr.show("verify it", "verify amq.default")
	tr.show("bridge all", "bridge")
	tr.show("cut undecided", "cut jobs")
	tr.choices = accepting(cluster.DefaultExchange)
	tr.run("cut", "cut jobs")
	tr.choices = nil
	tr.show("retire", "retire amq.default --retention 0s")
	tr.show("roll back", "rollback amq.default")
}

func TestGoldenTroubles(t *testing.T) {
	s := topology("x:direct a q", "x all amq.gen-JzTY20BRgKO-HjmUJj0wLg", "x s log", "y:fanout - q", "spare:topic",
		"hash:x-consistent-hash 1 q", "amq.topic:topic")
	log, _ := s.Queue(inRoot("log"))
	log.Type = cluster.Stream
	s.Policies = []cluster.Policy{{
		Vhost: "/", Name: "all", Pattern: ".", ApplyTo: "queues", Priority: 3, Definition: cluster.Table{"max-length": 9000},
	}}
	tr := newTranscript(t, s)
	tr.show("an unknown exchange", "bridge nope")
	tr.show("a plugin's exchange", "bridge hash")
	tr.show("retire an unused exchange", "retire spare --retention 0s")
	tr.show("retire a built-in exchange", "retire amq.topic --retention 0s")
	tr.show("cut nothing", "cut")
	tr.choices = &Map{Exchanges: []MapExchange{{Vhost: "/", Name: "spare", Topic: "spare"}}}
	tr.show("bridge an exchange without bindings", "bridge spare")
	healthy := tr.o.Kafka.Topics["x.a"]
	tr.o.Kafka.Topics["x.a"] = plan.KafkaTopic{
		Replicas: 1, End: []int64{0, 0}, Config: map[string]string{cleanupPolicy: "compact"},
	}
	delete(tr.o.Kafka.Topics, "x.s")
	tr.choices = &Map{Topics: TopicSettings{3, map[string]string{"k": "v"}}}
	tr.show("apply over other settings", "apply")
	tr.choices = nil
	s.Policies = append(s.Policies, cluster.Policy{
		Vhost: "/", Name: "op", Pattern: ".", ApplyTo: "queues", Operator: true, Definition: cluster.Table{"expires": 1},
	})
	tr.show("bridge to a compacted topic, under an operator policy", "bridge x")
	s.Policies, tr.o.Kafka.Topics["x.a"], tr.o.Kafka.Topics["x.s"] = s.Policies[:1], healthy, healthy
	tr.run("bridge under a policy", "bridge x")
	tr.show("verify an unbound key", "verify x --key none")
	tr.show("move a stream's backlog", "cut --exchange x --move-backlog")
	tr.o.Kafka.Groups["q"] = plan.KafkaGroup{Members: 2, Reading: []string{"x.a"}}
	tr.show("cut to a running group", "cut --exchange x")
	delete(tr.o.Kafka.Groups, "q")
	tr.run("cut", "cut --exchange x")

	m := &moveRecord{Vhost: "/", Name: "x"}
	addQueue(s, m.parkingQueue().Name, nil)
	tr.detail(m.parkingQueue().Name).Messages = cluster.Known[int64](2)
	tr.detail(m.gapQueue().Name).Messages = cluster.Known[int64](1)
	tap := tr.detail(m.tapQueue().Name)
	tap.Messages, tap.Ready, tap.Bytes = cluster.Known[int64](100), cluster.Known[int64](100), cluster.Known[int64](1<<29)
	tap.Flow.Publish.Rate, tap.Flow.Ack.Rate = cluster.Known(10.0), cluster.Known(8.0)
	s.Bindings = append(s.Bindings, binding("x", inRoot("q"), "late"))
	tr.status("with a gap, parked messages and a new binding")
	tap.ConsumerCount = cluster.Known[int64](1)
	tr.status("with a slow bridge", "x")
	tap.Ready = cluster.Known[int64](0)
	tr.status("with a bridge that keeps up", "x")
	tr.o.Kafka.Groups["q"] = plan.KafkaGroup{Members: 2, Reading: []string{"x.a"}}
	s.Overview.RatesMode = "none"
	tr.show("bridge in spite of them", "bridge x")
	tr.show("cut in spite of them", "cut --exchange x")
	tr.show("retire in spite of them", "retire x --retention 0s")
	tr.show("roll back in spite of them", "rollback x")
	s.Queues = slices.DeleteFunc(s.Queues, func(q cluster.Queue) bool { return q.QueueID == m.tapQueue() })
	s.Bindings = slices.DeleteFunc(s.Bindings, func(b cluster.Binding) bool { return b.Destination == m.tapQueue().Name })
	tr.show("bridge after the tap was deleted", "bridge x")
	tr.o.Kafka = &plan.KafkaState{Error: "no answer"}
	tr.status("without Kafka", "x")
	tr.show("roll back without Kafka", "rollback x")
}
