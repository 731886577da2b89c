package stopgap

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { time.Local = time.UTC }

func known(n int64) cluster.Opt[int64] { return cluster.Known(n) }

// site is a cluster on which plans are made and, as far as policies and records go, carried out. Its transcript is the
// test.
type site struct {
	*cluster.Snapshot
	t   *testing.T
	out *strings.Builder
	// gauge is what the node says of itself.
	gauge gauge
	last  plan.Plan
}

func newSite(t *testing.T, out *strings.Builder) *site {
	s := &site{t: t, out: out, Snapshot: &cluster.Snapshot{
		Context: "prod", TakenAt: time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC),
		Readings: map[cluster.Part]cluster.Reading{}, Records: map[string]json.RawMessage{},
		Nodes:     []cluster.Node{{Name: "rabbit@a", Running: true, MemoryLimit: known(4 << 30), DiskLimit: known(1 << 30)}},
		Exchanges: []cluster.Exchange{{Vhost: "/", Name: "dlx", Type: "direct"}},
		Bindings: []cluster.Binding{
			{Vhost: "/", Source: "dlx", RoutingKey: "dead", Destination: "empty", DestinationType: cluster.ToQueue},
		},
	}}
	s.Overview.Version = cluster.Version{Major: 4, Minor: 2, Patch: 5}
	for _, part := range append(endParts(&cluster.Snapshot{}), cluster.PartExchanges, cluster.PartBindings) {
		s.Readings[part] = cluster.Reading{At: s.TakenAt}
	}
	for name, kind := range map[string]cluster.QueueType{
		"classic": cluster.Classic, "quorum": cluster.Quorum, "stream": cluster.Stream, "empty": cluster.Quorum,
		"a.b (c)": cluster.Classic,
	} {
		id, ready := cluster.QueueID{Vhost: "/", Name: name}, known(1000)
		if name == "empty" {
			ready = known(0)
		}
		s.Queues = append(s.Queues, cluster.Queue{
			QueueID: id, Type: kind, Messages: ready, Ready: ready, Unacked: known(0), Consumers: known(0),
		})
		s.Details = append(s.Details, cluster.QueueDetail{QueueID: id, Ready: ready, ReadyBytes: known(ready.Value * 1024)})
	}
	s.Sort()
	return s
}

func (s *site) queue(name string) *cluster.Queue {
	q, _ := s.Queue(cluster.QueueID{Vhost: "/", Name: name})
	return q
}

func (s *site) policy(name string, priority int, definition cluster.Table) *site {
	return s.put(&cluster.Policy{
		Vhost: "/", Name: name, Pattern: ".", Priority: priority, Definition: definition, Operator: name == "operator",
	})
}

func (s *site) put(p *cluster.Policy) *site {
	s.Policies = policiesAfter(s.Policies, []edit{{PolicyChange: cluster.PolicyChange{After: p}}})
	return s
}

func (s *site) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *site) plan(line string) *site {
	s.say("$ %s", line)
	words, _ := text.Words(line)
	entry, _ := catalogue.Find(words[0])
	args, err := entry.Parse(words[1:])
	if err != nil {
		s.t.Fatal(err)
	}
	request, err := entry.Read(args)
	if err != nil {
		s.t.Fatal(err)
	}
	switch r := request.(type) {
	case *limitRequest:
		r.gauge = s.gauge
	case *endRequest:
		r.gauges = map[string]gauge{cluster.LimitChange{Node: s.gauge.node, Of: s.gauge.of}.StopgapID(): s.gauge}
	}
	sides := map[plan.Role]plan.Side{plan.Main: {Snapshot: s.Snapshot}}
	if s.last, err = request.(catalogue.Planner).
		Plan(plan.Observation{Now: s.TakenAt, Operator: "ann@ops", Sides: sides}); err != nil {
		s.say("  error: %v", err)
	}
	for _, c := range s.last.Checks {
		s.say("  %s%s %s: %s", c.Verdict, when(c.Final, " (final)"), c.ID, c.Summary)
		for _, o := range c.Objects {
			s.say("    %s: %s", o, o.Detail)
		}
	}
	for _, c := range s.last.Changes {
		s.say("  %s: %s → %s", c.Subject, c.Before, c.After)
	}
	for _, note := range s.last.Notes {
		if !strings.HasPrefix(note, "Without --for") {
			s.say("  note: %s", note)
		}
	}
	for step := range s.last.Steps() {
		s.say("  step: %s", step.Summary)
	}
	return s
}

// do plans, and then makes the plan's changes.
func (s *site) do(line string) *site {
	for step := range s.plan(line).last.Steps() {
		var records []recordChange
		switch args, _ := run.Decode(*step); args := args.(type) {
		case changePolicies:
			s.Policies = policiesAfter(s.Policies, args.Edits)
			for _, e := range args.Edits {
				if records = append(records, e.Record); e.After != nil {
					s.say("  => %s, priority %d: %s", e.After.Pattern, e.After.Priority, e.After.Definition.Words())
				}
			}
		case changeLimit:
			s.gauge.limit, s.Nodes[0].MemoryLimit, records = args.After, args.After.Bytes, []recordChange{args.Record}
			s.say("  => rabbitmqctl %s", text.Command(ctlArguments(args.LimitChange)...))
		}
		for _, c := range records {
			if delete(s.Records, cluster.StopgapRecords.Name(c.ID)); c.After != nil {
				s.Records[cluster.StopgapRecords.Name(c.ID)] = cluster.StopgapRecords.Encode(*c.After)
			}
		}
	}
	return s
}

func (s *site) risks(after time.Duration) *site {
	s.TakenAt = s.TakenAt.Add(after)
	s.say("$ status, %s later", after)
	for _, r := range s.Risks() {
		if strings.HasPrefix(r.Kind, "stopgap") || r.Kind == "unreadable-record" {
			s.say("  %s %s: %s\n    %s", r.Severity, r.Kind, r.Summary, r.Remedy)
		}
	}
	return s
}

type story struct {
	name string
	tell func(*site)
}

func requireStories(t *testing.T, file string, stories []story) {
	t.Helper()
	var out strings.Builder
	for _, story := range stories {
		fmt.Fprintf(&out, "\n# %s\n", story.name)
		story.tell(newSite(t, &out))
	}
	golden.Assert(t, out.String(), file)
}

func TestWhatASettingWouldCost(t *testing.T) {
	requireStories(t, "losses.txt", []story{
		{"limits", func(s *site) {
			s.plan("set-policy classic --also quorum --also empty max-length=400").plan("set-policy classic max-length=1k").
				plan("set-policy quorum max-length-bytes=100KiB").
				plan("set-policy classic --also quorum max-length=400 overflow=reject-publish")
		}},
		{"a queue over its limit starts to drop its head", func(s *site) {
			s.policy("cap", 0, cluster.Table{maxLength: 400, overflow: cluster.RejectPublish}).
				plan("set-policy quorum overflow=")
		}},
		{"what cannot be counted", func(s *site) {
			s.queue("classic").Ready, s.Details = cluster.Opt[int64]{}, nil
			s.plan("set-policy classic max-length=400").plan("set-policy quorum max-length-bytes=1GiB")
		}},
		{"time and returns", func(s *site) {
			s.plan("set-policy classic --also empty message-ttl=5m").plan("set-policy empty expires=1h").
				plan("set-policy quorum delivery-limit=5").plan("set-policy quorum delivery-limit=-1")
			s.queue("quorum").Unacked = known(7)
			s.plan("set-policy quorum consumer-timeout=1m").plan("set-policy quorum consumer-timeout=2h")
			s.policy("ttl", 0, cluster.Table{messageTTL: 1000}).plan("set-policy classic message-ttl=1h")
		}},
		{"streams", func(s *site) {
			s.queue("stream").Arguments = cluster.Table{"x-max-age": "7D"}
			s.plan("set-policy stream max-age=1d").plan("set-policy stream max-age=1M").plan("set-policy stream max-length=5")
		}},
		{"held dead letters", func(s *site) {
			s.queue("quorum").Messages = known(1030)
			s.policy("safe", 0, cluster.Table{deadExchange: "dlx", deadStrategy: "at-least-once",
				overflow: cluster.RejectPublish}).
				plan("set-policy quorum overflow=drop-head").plan("set-policy quorum dead-letter-exchange=")
		}},
		{"where dead letters go", func(s *site) {
			s.plan("set-policy quorum dead-letter-exchange=dlx").plan("set-policy quorum dead-letter-exchange=typo").
				plan("set-policy quorum dead-letter-exchange=dlx dead-letter-routing-key=other").
				plan("set-policy quorum dead-letter-exchange=amq.default")
			s.queue("empty").Arguments = cluster.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "quorum"}
			s.plan("set-policy quorum dead-letter-exchange=dlx")
		}},
	})
}

func TestWhichPolicyIsWritten(t *testing.T) {
	base := cluster.Table{maxLength: 5000, "federation-upstream-set": "all"}
	requireStories(t, "policies.txt", []story{
		{"other settings stay, and the policy goes when it adds nothing", func(s *site) {
			s.policy("base", 7, base).do("set-policy 'a.b (c)' max-length=9k").do("set-policy 'a.b (c)' max-length=9k").
				do("set-policy 'a.b (c)' overflow=reject-publish").do("set-policy 'a.b (c)' max-length=5k overflow=")
		}},
		{"the last key is removed", func(s *site) {
			s.policy("base", 0, cluster.Table{maxLength: 5000}).do("set-policy classic max-length=").
				do("set-policy classic max-length=6k").
				plan("set-policy --policy base max-length=")
		}},
		{"3.13 has no -1, and mirrors", func(s *site) {
			s.Overview.Version = cluster.Version{Major: 3, Minor: 13, Patch: 7}
			s.policy("ha", 5, cluster.Table{"ha-mode": "all"}).policy("limit", 0, cluster.Table{deliveryLimit: 3}).
				do("set-policy quorum delivery-limit=-1").do("set-policy classic max-length=5k")
		}},
		{"outranked", func(s *site) {
			s.queue("classic").Arguments = cluster.Table{"x-max-length": 2000, "x-overflow": cluster.DropHead,
				"x-consumer-timeout": 60000}
			s.plan("set-policy classic max-length=3k overflow=reject-publish consumer-timeout=1h").
				plan("set-policy classic max-length=").
				plan("set-policy classic max-length=1500")
			s.policy("operator", 0, cluster.Table{maxLength: 4000}).plan("set-policy quorum max-length=9k").
				do("set-policy --operator-policy operator max-length=9k").
				plan("set-policy --operator-policy operator consumer-timeout=1h")
		}},
		{"settings that would do nothing", func(s *site) {
			s.plan("set-policy empty overflow=reject-publish-dlx dead-letter-strategy=at-least-once dead-letter-routing-key=k")
		}},
		{"a tie", func(s *site) {
			s.policy("a", 1, cluster.Table{messageTTL: 1000}).policy("b", 1, base).plan("set-policy classic max-length=9k")
			detail, _ := s.Detail(s.queue("classic").QueueID)
			detail.Policy, detail.Effective = "b", cluster.Known(base)
			s.do("set-policy classic max-length=9k")
		}},
		{"the greatest priority",
			func(s *site) { s.policy("top", math.MaxInt, base).plan("set-policy classic max-length=9k") }},
		{"warren's own", func(s *site) {
			s.policy(cluster.HoldPolicyPrefix+"1", 1_000_001, base).plan("set-policy classic max-length=9k").
				plan("set-policy --policy warren.dr.hold.1 max-length=9k")
		}},
		{"a policy itself", func(s *site) {
			s.policy("base", 0, base).plan("set-policy --policy base max-length=900").
				plan("set-policy --policy base delivery-limit=50").
				plan("set-policy --policy bass max-length=1")
		}},
	})
}

func TestTheLifeOfAStopgap(t *testing.T) {
	base := cluster.Table{maxLength: 500}
	memory := gauge{
		node: "rabbit@a", of: cluster.MemoryLimit, asked: true, total: known(10 << 30), level: known(5 << 30), alarm: true,
		limit: cluster.Watermark{Share: 0.4, Bytes: known(4 << 30)},
	}
	requireStories(t, "stopgaps.txt", []story{
		{"set, added to, extended, overdue and ended", func(s *site) {
			s.policy("base", 0, base).do("set-policy classic --also quorum max-length=5k --for 1h").risks(time.Minute).
				do("set-policy classic overflow=reject-publish").do("set-policy quorum max-length=5k --for 3h").
				risks(2 * time.Hour).
				do("end-stopgap classic").plan("end-stopgap quorum --keep").plan("end-stopgap classic").risks(0)
		}},
		{"others' edits of a policy are kept", func(s *site) {
			s.policy("base", 0, cluster.Table{maxLength: 5000}).do("set-policy --policy base max-length=9k --for 1h")
			s.policy("base", 0, cluster.Table{maxLength: 7000}).plan("end-stopgap base")
			s.policy("base", 0, cluster.Table{maxLength: 9000, overflow: cluster.RejectPublish}).do("end-stopgap base")
		}},
		{"its queue or policy has gone", func(s *site) {
			s.do("set-policy stream max-age=1Y --for 1h")
			s.Queues = s.Queues[:len(s.Queues)-1]
			s.risks(2 * time.Hour).plan("end-stopgap stream")
			s.Policies = nil
			s.plan("end-stopgap stream")
		}},
		{"a damaged record", func(s *site) {
			s.do("set-policy empty max-length=5 --for 1h")
			for name := range s.Records {
				s.Records[name] = json.RawMessage(`{"version":1,"due":"2030-01-01T00:00:00Z","policy":{}}`)
			}
			s.risks(0).plan("set-policy empty max-length=6")
		}},
		{"a watermark", func(s *site) {
			s.gauge = memory
			s.plan("set-limit a --memory 45%").plan("set-limit a --memory 11GiB").plan("set-limit a --memory 0.9").
				plan("set-limit a --memory 1.5").plan("set-limit a --memory 0.4").do("set-limit a --memory 6GiB --for 1h")
			s.gauge.alarm = false
			s.do("set-limit a --memory 7GiB").risks(2 * time.Hour).do("end-stopgap a")
		}},
		{"the node has restarted", func(s *site) {
			s.gauge = memory
			s.do("set-limit a --memory 70% --for 1h")
			s.gauge, s.Nodes[0].MemoryLimit = memory, memory.limit.Bytes
			s.risks(2 * time.Hour).plan("end-stopgap a")
		}},
		{"without a node command", func(s *site) {
			s.gauge = gauge{node: "rabbit@a", of: cluster.DiskLimit, level: known(3 << 30),
				limit: cluster.Watermark{Bytes: known(1 << 30)}}
			s.plan("set-limit a --disk 4GiB").plan("set-limit a --disk 150%").plan("set-limit a --disk 10MB")
		}},
		{"in a recording", func(s *site) {
			s.gauge = gauge{node: "rabbit@a", of: cluster.MemoryLimit, level: known(3 << 30), recorded: true,
				limit: cluster.Watermark{Bytes: known(4 << 30)}}
			s.plan("set-limit a --memory 6GiB").plan("set-limit a --memory 70%")
		}},
	})
}
