package kafka

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); err != nil || diff != "" {
		t.Errorf("%s differs; if that is meant, run with -update: %v\n%s", path, err, diff)
	}
}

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
	t.Cleanup(func() { golden(t, t.Name()[len("TestGolden"):]+".txt", tr.out.String()) })
	return tr
}

// show writes down a plan, and leaves the cluster as it is.
func (tr *transcript) show(why string, planner planner, r Request) {
	fmt.Fprintf(&tr.out, "=== %s\n", why)
	p, err := tr.try(planner, r)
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
func (tr *transcript) run(why string, planner planner, r Request) {
	tr.t.Helper()
	tr.show(why, planner, r)
	tr.do(planner, r)
	tr.status("afterwards", r.Exchanges...)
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
	return &Map{Exchanges: mapped(exchanges, func(name string) MapExchange {
		return MapExchange{Vhost: "/", Name: name, Accept: new(true)}
	})}
}

func TestGoldenLayouts(t *testing.T) {
	for name, in := range map[string]Input{
		"shop":     {Snapshot: shop()},
		"features": {Snapshot: features(), Live: true},
		"ring":     {Snapshot: ring(), Live: true},
	} {
		l := layoutOf(t, in)
		var mapFile bytes.Buffer
		if err := l.WriteMap(&mapFile); err != nil {
			t.Fatal(err)
		}
		// One line for each exchange, topic, group and so on.
		lines := regexp.MustCompile(`\},(\{"(vhost|name|kind)")`).ReplaceAllString(asJSON(l), "},\n$1")
		golden(t, "layout-"+name+".json", lines)
		golden(t, "layout-"+name+".toml", strings.TrimPrefix(mapFile.String(), mapHeader))
	}
}

func TestGoldenWholeMove(t *testing.T) {
	tr := newTranscript(t, topology("orders:topic paid billing", "orders *.eu >regional", "regional:fanout - tax"))
	orders := of("orders")
	clear(tr.o.Kafka.Topics)
	tr.status("at first")
	tr.show("bridge without topics", PlanBridge, orders)
	tr.run("apply", PlanApply, orders)
	tr.show("verify too early", PlanVerify, orders)
	tr.show("roll back too early", PlanRollback, orders)
	tr.run("bridge", PlanBridge, Request{Exchanges: orders.Exchanges, Once: true, TapMessages: 500})
	tr.show("verify", PlanVerify, Request{Exchanges: orders.Exchanges, Headers: map[string]string{"a": "b"}})
	tr.detail(tapOf("orders")).ConsumerCount = cluster.Known[int64](1)
	tr.show("a second bridge", PlanBridge, orders)
	tr.detail("billing").Messages, tr.detail("billing").ConsumerCount = cluster.Known[int64](7), cluster.Known[int64](2)
	tr.run("cut one", PlanCut, Request{Queue: "billing", Wait: time.Minute})
	tr.show("retire too early", PlanRetire, orders)
	tr.show("roll back one cut", PlanRollback, Request{Exchanges: orders.Exchanges, Queue: "billing"})
	tr.show("roll back what is not cut", PlanRollback, Request{Exchanges: orders.Exchanges, Queue: "tax"})
	tr.run("cut all, with the backlog", PlanCut, Request{Exchanges: orders.Exchanges, MoveBacklog: true})
	tr.detail("billing").Messages, tr.s.Exchanges[0].PublishIn.Rate = cluster.Known[int64](0), cluster.Known(2.0)
	tr.status("with publishers")
	tr.s.Exchanges[0].PublishIn.Rate = cluster.Known(0.0)
	tr.status("with consumers")
	tr.detail("billing").ConsumerCount = cluster.Known[int64](0)
	retire := Request{Exchanges: orders.Exchanges, Retention: time.Hour}
	tr.run("start the retention period", PlanRetire, retire)
	tr.show("roll back one cut while idle", PlanRollback,
		Request{Exchanges: orders.Exchanges, Queue: "tax", LeaveUnconsumed: true})
	tr.o.Now = tr.o.Now.Add(time.Hour)
	tr.run("retire", PlanRetire, retire)
	tr.show("retire again", PlanRetire, retire)
	tr.show("cut what is retired", PlanCut, Request{Queue: "billing"})
	tr.show("bridge what is retired", PlanBridge, orders)
	tr.show("roll back all", PlanRollback, orders)
}

func TestGoldenDefaultExchange(t *testing.T) {
	s := topology("x:fanout - fed")
	addQueue(s, "jobs", nil)
	addQueue(s, "other", nil)
	tr := newTranscript(t, s)
	tr.status("at first")
	tr.show("bridge it", PlanBridge, of(DefaultExchange))
	tr.show("verify it", PlanVerify, of(DefaultExchange))
	tr.show("bridge all", PlanBridge, Request{})
	tr.show("cut undecided", PlanCut, Request{Queue: "jobs"})
	tr.run("cut", PlanCut, Request{Queue: "jobs", Map: accepting(DefaultExchange)})
	tr.show("retire", PlanRetire, of(DefaultExchange))
	tr.show("roll back", PlanRollback, of(DefaultExchange))
}

func TestGoldenTroubles(t *testing.T) {
	s := topology("x:direct a q", "x all amq.gen-JzTY20BRgKO-HjmUJj0wLg", "x s log", "y:fanout - q", "spare:topic",
		"hash:x-consistent-hash 1 q", "amq.topic:topic")
	log, _ := s.Queue(inRoot("log"))
	log.Type = cluster.Stream
	s.Policies = []cluster.Policy{{
		Vhost: "/", Name: "all", Pattern: ".", ApplyTo: "queues", Priority: 3, Definition: cluster.Table{"max-length": 9000},
	}}
	tr, x := newTranscript(t, s), of("x")
	tr.show("an unknown exchange", PlanBridge, of("nope"))
	tr.show("a plugin's exchange", PlanBridge, of("hash"))
	tr.show("retire an unused exchange", PlanRetire, of("spare"))
	tr.show("retire a built-in exchange", PlanRetire, of("amq.topic"))
	tr.show("retire no exchange", PlanRetire, Request{})
	tr.show("cut nothing", PlanCut, Request{})
	tr.show("bridge an exchange without bindings", PlanBridge, Request{
		Exchanges: []string{"spare"}, Map: &Map{Exchanges: []MapExchange{{Vhost: "/", Name: "spare", Topic: "spare"}}},
	})
	healthy := tr.o.Kafka.Topics["x.a"]
	tr.o.Kafka.Topics["x.a"] = plan.KafkaTopic{
		Replicas: 1, End: []int64{0, 0}, Config: map[string]string{cleanupPolicy: "compact"},
	}
	delete(tr.o.Kafka.Topics, "x.s")
	tr.show("apply over other settings", PlanApply,
		Request{Map: &Map{Topics: TopicSettings{3, map[string]string{"k": "v"}}}})
	s.Policies = append(s.Policies, cluster.Policy{
		Vhost: "/", Name: "op", Pattern: ".", ApplyTo: "queues", Operator: true, Definition: cluster.Table{"expires": 1},
	})
	tr.show("bridge to a compacted topic, under an operator policy", PlanBridge, x)
	s.Policies, tr.o.Kafka.Topics["x.a"], tr.o.Kafka.Topics["x.s"] = s.Policies[:1], healthy, healthy
	tr.run("bridge under a policy", PlanBridge, x)
	tr.show("verify an unbound key", PlanVerify, Request{Exchanges: x.Exchanges, Key: new("none")})
	tr.show("move a stream's backlog", PlanCut, Request{Exchanges: x.Exchanges, MoveBacklog: true})
	tr.o.Kafka.Groups["q"] = plan.KafkaGroup{Members: 2, Reading: []string{"x.a"}}
	tr.show("cut to a running group", PlanCut, x)
	delete(tr.o.Kafka.Groups, "q")
	tr.run("cut", PlanCut, x)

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
	for _, stage := range []struct {
		name    string
		planner planner
	}{{"bridge", PlanBridge}, {"cut", PlanCut}, {"retire", PlanRetire}, {"roll back", PlanRollback}} {
		tr.show(stage.name+" in spite of them", stage.planner, x)
	}
	s.Queues = slices.DeleteFunc(s.Queues, func(q cluster.Queue) bool { return q.QueueID == m.tapQueue() })
	s.Bindings = slices.DeleteFunc(s.Bindings, func(b cluster.Binding) bool { return b.Destination == m.tapQueue().Name })
	tr.show("bridge after the tap was deleted", PlanBridge, x)
	tr.o.Kafka = &plan.KafkaState{Error: "no answer"}
	tr.status("without Kafka", "x")
	tr.show("roll back without Kafka", PlanRollback, x)
}
