package kafka

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// world is a cluster and a Kafka on which a plan's steps take effect at once, for planning the next.
type world struct {
	t *testing.T
	s *cluster.Snapshot
	o plan.Observation
	// choices stand in for a map file.
	choices *Map
}

var testKafka = config.Kafka{Brokers: []string{"kafka:9092"}}

func newWorld(t *testing.T, s *cluster.Snapshot) *world {
	t.Setenv("WARREN_KAFKA_BROKERS", "")
	s.Records = map[string]json.RawMessage{}
	w := &world{t: t, s: s, o: plan.Observation{
		Now: noon, Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}},
		Kafka: &plan.KafkaState{
			ClusterID: "one", Nodes: 1, Topics: map[string]plan.KafkaTopic{}, Groups: map[string]plan.KafkaGroup{},
		},
	}}
	w.do("apply")
	return w
}

// count gives each new queue the figures of an empty one.
func (w *world) count() {
	for _, q := range w.s.Queues {
		if _, known := w.s.Detail(q.QueueID); !known {
			w.s.Details = append(w.s.Details, cluster.QueueDetail{QueueID: q.QueueID, Messages: none, ConsumerCount: none})
			w.s.Sort()
		}
	}
}

// request parses what follows "warren kafka", as the catalogue does.
func (w *world) request(line string) (catalogue.Request, *scope) {
	w.t.Helper()
	w.count()
	words := strings.Fields(line)
	entry, _ := catalogue.Find("kafka " + words[0])
	args, err := entry.Parse(words[1:])
	must(w.t, err)
	args, err = entry.Check(args)
	must(w.t, err)
	request, err := entry.Fill(args)
	must(w.t, err)
	s := request.(interface{ inTest() *scope }).inTest()
	must(w.t, s.resolve(testKafka))
	s.choices = w.choices
	return request, s
}

func (s *scope) inTest() *scope { return s }

func (w *world) try(line string) (plan.Plan, error) {
	request, _ := w.request(line)
	return request.(catalogue.Planner).Plan(w.o)
}

func (w *world) plan(line string) plan.Plan {
	w.t.Helper()
	p, err := w.try(line)
	must(w.t, err)
	return p
}

func (w *world) status(exchanges ...string) *Status {
	w.t.Helper()
	_, scope := w.request("status " + strings.Join(exchanges, " "))
	s, err := scope.selectMoves(w.o)
	must(w.t, err)
	return s.status()
}

func (w *world) do(line string) plan.Plan {
	w.t.Helper()
	p := w.plan(line)
	if p.Blocked() {
		w.t.Fatalf("%s is blocked: %+v", p.Title, p.Blocks())
	}
	for step := range p.Steps() {
		var args struct {
			cluster.Binding
			Name, Type, Group string
			Topics            []string
			Value             json.RawMessage
		}
		if err := json.Unmarshal(step.Args, &args); err != nil {
			w.t.Fatal(err)
		}
		switch step.Kind {
		case "kafka-create-topic":
			w.o.Kafka.Topics[args.Name] = plan.KafkaTopic{Start: []int64{0}, End: []int64{0}}
		case "kafka-start-group":
			group := plan.KafkaGroup{Committed: map[string]map[int32]int64{}}
			for _, topic := range args.Topics {
				group.Committed[topic] = map[int32]int64{0: 0}
			}
			w.o.Kafka.Groups[args.Group] = group
		case "set-record":
			if w.s.Records[args.Name] = args.Value; args.Value == nil {
				delete(w.s.Records, args.Name)
			}
		case "declare-exchange":
			w.s.Exchanges = append(w.s.Exchanges, cluster.Exchange{Vhost: "/", Name: args.Name, Type: args.Type})
		case "delete-exchange":
			w.s.Exchanges = slices.DeleteFunc(w.s.Exchanges, func(x cluster.Exchange) bool { return x.Name == args.Name })
			w.s.Bindings = slices.DeleteFunc(w.s.Bindings, func(b cluster.Binding) bool { return b.Source == args.Name })
		case "remove-queue":
			w.s.Queues = slices.DeleteFunc(w.s.Queues, func(q cluster.Queue) bool { return q.Name == args.Name })
		case "declare-queue":
			addQueue(w.s, args.Name, args.Arguments)
		case "bind":
			w.s.Bindings = append(w.s.Bindings, args.Binding)
		case "unbind":
			w.s.Bindings = slices.DeleteFunc(w.s.Bindings, args.Same)
		}
	}
	return p
}

func (w *world) detail(queue string) *cluster.QueueDetail {
	w.count()
	d, _ := w.s.Detail(inRoot(queue))
	return d
}

func tapOf(exchange string) string { return (&moveRecord{Vhost: "/", Name: exchange}).tapQueue().Name }

func kinds(p plan.Plan) (kinds []string) {
	for step := range p.Steps() {
		kinds = append(kinds, step.Kind)
	}
	return kinds
}

func blocks(p plan.Plan) []string {
	return slice.Map(p.Blocks(), func(c plan.Check) string { return c.ID })
}

func TestTheTapLeavesRoutingAsItWas(t *testing.T) {
	s := topology("in:topic a.* one", "in a.* two", "spill:fanout - rest")
	s.Exchanges[0].Arguments = cluster.Table{"alternate-exchange": "spill"}
	w := newWorld(t, s)
	expect(t, "undecided", blocks(w.plan("bridge in")), "kafka-undecided")
	w.choices = accepting("in")
	w.do("bridge spill")
	w.do("cut one")
	w.do("cut two")
	tap, router := tapOf("in"), cluster.NewRouter(s)
	expect(t, "matched, after the cuts", router.Route("/", "in", "a.b", nil).Queues, tap)
	expect(t, "unmatched", router.Route("/", "in", "z", nil).Queues, "rest", tap)
}

func TestACutCommitsBeforeItUnbindsAndOnlyFromWhatIsBridged(t *testing.T) {
	w := newWorld(t, topology("a:fanout - q", "b:fanout - q"))
	expect(t, "before any bridge", blocks(w.plan("cut q")), "kafka-not-bridged")
	w.do("bridge a")
	p := w.do("cut q")
	expect(t, "steps", kinds(p), "kafka-flush-tap", "kafka-start-group", "set-record", "unbind")
	expect(t, "still bound", cluster.NewRouter(w.s).Route("/", "b", "", nil).Queues, "q")
	expect(t, "repeated", kinds(w.plan("cut q")))

	w.do("bridge b")
	w.o.Kafka.Groups["q"] = plan.KafkaGroup{Members: 1}
	expect(t, "a running group", blocks(w.plan("cut q")), "kafka-group-active")
	w.o.Kafka.ClusterID = "another"
	expect(t, "another Kafka", blocks(w.plan("bridge b")), "kafka-identity")
}

func TestAnOperatorPolicyMayBoundTheTapAndNoMore(t *testing.T) {
	for definition, blocked := range map[string]bool{
		`{"max-length":5}`: false, `{"overflow":"drop-head"}`: false,
		`{"overflow":"reject-publish"}`: true, `{"expires":1}`: true, `{"message-ttl":1}`: true,
	} {
		w := newWorld(t, topology("x:fanout - q"))
		w.s.Policies = []cluster.Policy{{Vhost: "/", Name: "op", Pattern: ".", ApplyTo: "queues", Operator: true}}
		if err := json.Unmarshal([]byte(definition), &w.s.Policies[0].Definition); err != nil {
			t.Fatal(err)
		}
		if got := blocks(w.plan("bridge x")); slices.Contains(got, "kafka-tap-policy") != blocked {
			t.Errorf("under %s the blocks are %v", definition, got)
		}
	}
}

func TestTopicsAreFixedOnceBridged(t *testing.T) {
	w := newWorld(t, topology("x:topic # all"))
	w.do("bridge x")
	addQueue(w.s, "late", nil)
	w.s.Bindings = append(w.s.Bindings, binding("x", inRoot("late"), "k"))
	g := layoutOf(t, layoutInput{Snapshot: w.s}).groups[inRoot("late")]
	expect(t, "a later key", subscription(g.Topics, g.Filters), `x.other where key is "k"`)
	expect(t, "its cut", blocks(w.plan("cut late")), "kafka-not-tapped")
	renamed := &Map{Exchanges: []MapExchange{{Vhost: "/", Name: "x", Topic: "renamed"}}}
	_, err := newLayout(layoutInput{Snapshot: w.s, Map: renamed})
	if !errors.Is(err, plan.ErrBadInput) {
		t.Errorf("a bridged topic was renamed: %v", err)
	}
}

func TestRetentionCountsFromWhenItWasLastUsed(t *testing.T) {
	w := newWorld(t, topology("x:fanout - q"))
	const retire = "retire x --retention 1h"
	expect(t, "not moved", blocks(w.plan(retire)), "kafka-not-moved")
	w.do("bridge x")
	w.do("cut --exchange x")
	w.detail("q").Messages, w.s.Exchanges[0].PublishIn.Rate = cluster.Opt[int64]{}, cluster.Known(0.2)
	expect(t, "unknown depth, and traffic", blocks(w.plan(retire)),
		"kafka-still-published", "kafka-not-drained")
	w.detail("q").Messages, w.s.Exchanges[0].PublishIn.Rate = cluster.Known[int64](0), cluster.Known(0.0)
	after := func(d time.Duration) plan.Plan {
		w.o.Now = w.o.Now.Add(d)
		return w.do(retire)
	}
	after(0)
	w.s.Exchanges[0].PublishIn.Total = cluster.Known[int64](1)
	for _, wait := range []time.Duration{2 * time.Hour, 59 * time.Minute} {
		if p := after(wait); p.Waiting == "" {
			t.Fatalf("it was retired %s after a message", wait)
		}
	}
	expect(t, "steps", kinds(after(time.Minute)),
		"set-record", "set-record", "delete-exchange", "kafka-flush-tap", "remove-queue",
		"kafka-delete-tap", "delete-exchange", "set-record")
}

func TestRetiringBlocksOnMessagesStillToCome(t *testing.T) {
	w := newWorld(t, topology("x:fanout - q"))
	w.do("bridge x")
	w.do("cut --exchange x")
	addQueue(w.s, "retry", cluster.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
	w.s.Exchanges[0].Type, w.s.Exchanges[0].Arguments = cluster.DelayedExchange, cluster.Table{"x-delayed-type": "fanout"}
	expect(t, "blocks", blocks(w.plan("retire x")), "kafka-dead-letter-target", "delayed-messages")
}

func TestStatusSaysWhenTheTapIsFull(t *testing.T) {
	w := newWorld(t, topology("x:fanout - q"))
	w.do("bridge x --tap-messages 1000")
	tap := w.detail(tapOf("x"))
	tap.Messages, tap.Flow.Publish.Rate = cluster.Known[int64](400), cluster.Known(20.0)
	status := w.status()
	x := status.Exchanges[0]
	if x.Phase != Bridged || x.Tap.FullIn != cluster.Known[int64](30) || status.healthy() ||
		!strings.Contains(x.Next, "kafka bridge x") {
		t.Errorf("%+v with tap %+v", x, x.Tap)
	}
}

func TestTheTapFollowsQueuesAndKeepsWhatGroupsNeed(t *testing.T) {
	w := newWorld(t, topology("x:direct deleted deleted", "x cut cut",
		"x all amq.gen-JzTY20BRgKO-HjmUJj0wLg", "x JzTY20BRgKO-HjmUJj0wLg amq.gen-JzTY20BRgKO-HjmUJj0wLg"))
	w.do("bridge x")
	cut := w.do("cut cut")
	if !slices.ContainsFunc(cut.Checks, func(c plan.Check) bool { return c.ID == "kafka-bcc" }) {
		t.Errorf("the cut says nothing of BCC: %v", cut.Checks)
	}
	w.s.Queues = slices.DeleteFunc(w.s.Queues, func(q cluster.Queue) bool { return !isOwn(q.Name) })
	w.s.Bindings = slices.DeleteFunc(w.s.Bindings, func(b cluster.Binding) bool { return !isOwn(b.Destination) })
	tapped := func() (keys []string) {
		table, _ := cluster.NewRouter(w.s).Table("/", "x")
		return slice.Distinct(slice.Map(table.Bindings, func(b *cluster.Binding) string { return b.RoutingKey }))
	}
	name := followRecords.Name((&moveRecord{Vhost: "/", Name: "x"}).id())
	followed := w.s.Records[name]
	delete(w.s.Records, name)
	w.do("bridge x")
	expect(t, "a tap that no record explains", tapped(), "JzTY20BRgKO-HjmUJj0wLg", "all", "cut", "deleted")

	w.s.Records[name] = followed
	status := w.status()
	if !strings.Contains(strings.Join(status.Exchanges[0].Problems, " "), "2 bindings that no queue has") {
		t.Errorf("the problems are %v", status.Exchanges[0].Problems)
	}
	w.do("bridge x")
	expect(t, "a tap that follows", tapped(), "all", "cut")
}
