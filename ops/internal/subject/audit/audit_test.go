package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
)

const mirrorAll = `{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}`

func export(t testing.TB, version, policies, queues string) *cluster.Snapshot {
	t.Helper()
	text := fmt.Sprintf(`{"rabbit_version": %q, "policies": [%s], "queues": [%s]}`, version, policies, queues)
	f, err := definitions.Parse([]byte(text), "test")
	if err != nil {
		t.Fatal(err)
	}
	return f.Snapshot
}

// running makes an export a live cluster of three nodes, on all of which each quorum queue has a member.
func running(s *cluster.Snapshot) *cluster.Snapshot {
	for _, part := range Parts() {
		s.Readings[part] = cluster.Reading{At: time.Unix(1, 0)}
	}
	for _, name := range []string{"a", "b", "c"} {
		s.Nodes = append(s.Nodes, cluster.Node{Name: name, Type: "disc", Running: true})
	}
	s.FeatureFlags = []cluster.FeatureFlag{{Name: khepri, State: "disabled", Stability: "stable"}}
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Leader, q.Members = "a", []string{"a"}; q.Type == cluster.Quorum {
			q.Members = []string{"a", "b", "c"}
		}
	}
	return s
}

func queueWith(arguments string) string { return `{"name": "q", "arguments": {` + arguments + `}}` }

func quorumWith(arguments string) string {
	return queueWith(strings.TrimSuffix(`"x-queue-type": "quorum", `+arguments, ", "))
}

func policyWith(name string, priority int, definition string) string {
	return fmt.Sprintf(`{"name": %q, "pattern": "", "priority": %d, "definition": {%s}}`, name, priority, definition)
}

func consumer(change func(*cluster.Consumer)) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		c := cluster.Consumer{Queue: s.Queues[0].QueueID, Channel: "c (1)", Connection: "c"}
		change(&c)
		s.Consumers = []cluster.Consumer{c, c}
		s.Channels = []cluster.Channel{
			{Name: "c (1)", Connection: "c"}, {Name: "c (2)", Connection: "c", GlobalPrefetch: cluster.Known[int64](5)},
		}
	}
}

type ruleCase struct {
	rule             string
	from, to         string // 3.13.7 and 4.2 unless set
	policies, queues string
	change           func(*cluster.Snapshot)
	want             string // the severities of the rule's findings
	verdict          Verdict
}

func ruleCases() []ruleCase {
	q, quorum := queueWith(""), quorumWith("")
	return []ruleCase{
		{rule: "P1", policies: policyWith("p", 0, `"ha-sync-batch-size": 1`), want: "block"},
		{rule: "P1", policies: mirrorAll, to: "3.13", want: "warn"},
		{rule: "P2", policies: mirrorAll, queues: q, want: "block", verdict: Ready},
		{rule: "P2", policies: mirrorAll, queues: `{"name": "q", "exclusive": true}`, verdict: KeepClassic},
		{rule: "P2", policies: mirrorAll, queues: quorum, verdict: Replicated},
		{rule: "P2", policies: mirrorAll, queues: q, from: "4.2.5"},
		{rule: "P3", policies: mirrorAll + "," + policyWith("ttl", 1, `"expires": 5`), queues: q, want: "warn"},
		{rule: "P3", policies: mirrorAll + "," + policyWith("ttl", -1, `"expires": 5`), queues: q},
		{
			rule: "P4", policies: policyWith("p", 0, `"ha-mode": "all", "message-ttl": 5`), queues: q, want: "block",
			verdict: NeedsFix,
		},
		{
			rule: "P4", policies: policyWith("p", 0, `"queue-mode": "lazy", "message-ttl": 5`), queues: q, want: "warn",
			verdict: NeedsFix,
		},
		{
			rule: "P4", policies: mirrorAll + "," + policyWith("p", -1, `"delivery-limit": 5`), queues: q, want: "info",
			verdict: Ready,
		},
		{rule: "P4", policies: mirrorAll, queues: q},
		{rule: "P5", policies: mirrorAll + "," + policyWith("p", 0, `"expires": 5`), queues: q, want: "warn"},
		{rule: "P5", policies: `{"name": "p", "pattern": "*", "definition": {"expires": 5}}`, queues: q, want: "warn warn"},
		{rule: "P6", policies: policyWith("p", 0, `"x-message-ttl": 5`), change: asFile, want: "block"},
		{rule: "P7", policies: policyWith("p", 0, `"ha-mode": "all", "delivery-limit": 5`), want: "warn"},
		{rule: "P6", policies: policyWith("p", 0, `"mesage-ttl": 5`), change: asFile, want: "block"},
		{rule: "P6", policies: policyWith("p", 0, `"a-plugins-key": 5`), want: "warn"},
		{rule: "P6", policies: policyWith("p", 0, `"expires": 0, "overflow": "drop"`), want: "block block"},
		{rule: "P6", policies: policyWith("p", 0, `"delayed-retry-min": 5`), want: "block"},
		{rule: "P6", policies: policyWith("p", 0, `"delayed-retry-min": 5`), to: "4.3"},
		{rule: "P6", policies: `{"name": "p", "pattern": "*", "apply-to": "queue"}`, want: "block block block"},
		{rule: "P6", policies: `{"name": "p", "pattern": "^a++", "definition": {"expires": 5}}`},
		{rule: "P7", policies: mirrorAll},
		{rule: "P8", policies: mirrorAll, change: asFile, want: "block"},
		{rule: "P8", policies: mirrorAll, queues: q, change: asFile, want: "warn"},
		{rule: "P8", policies: mirrorAll, want: "warn"},
		{rule: "P8", policies: mirrorAll, change: defaultsToQuorum},
		{rule: "Q1", policies: mirrorAll, queues: `{"name": "q", "auto_delete": true}`, want: "block", verdict: NeedsClient},
		{rule: "Q1", queues: `{"name": "q", "durable": false}`, want: "info", verdict: KeepClassic},
		{rule: "Q2", policies: mirrorAll, queues: `{"name": "amq.gen-x"}`, want: "info", verdict: KeepClassic},
		{
			rule: "Q2", policies: mirrorAll, queues: `{"name": "rpc.reply.7", "auto_delete": true}`, want: "info",
			verdict: KeepClassic,
		},
		{rule: "Q2", queues: `{"name": "survey.responses"}`, verdict: Ready},
		{rule: "Q3", policies: mirrorAll, queues: queueWith(`"x-max-priority": 5`), want: "block", verdict: NeedsClient},
		{rule: "Q3", queues: queueWith(`"x-max-priority": 5`), want: "warn", verdict: NeedsClient},
		{rule: "Q4", policies: mirrorAll, queues: queueWith(`"x-queue-mode": "default"`), want: "block", verdict: NeedsFix},
		{rule: "Q4", policies: mirrorAll, queues: queueWith(`"x-mine": 1, "x-max-priority": 5`)},
		{
			rule: "Q5", policies: policyWith("p", 0, `"overflow": "reject-publish-dlx"`),
			queues: quorumWith(`"x-overflow": "reject-publish"`), want: "block",
		},
		{rule: "Q6", policies: mirrorAll, queues: queueWith(`"x-message-ttl": 5`), from: "3.8.9", to: "3.9", want: "block"},
		{rule: "Q6", policies: mirrorAll, queues: queueWith(`"x-message-ttl": 5`)},
		{
			rule: "Q7", queues: quorumWith(`"x-max-in-memory-length": 0, "x-dead-letter-strategy": "at-least-once"`),
			want: "warn info",
		},
		{rule: "Q7", queues: quorumWith(`"x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"`)},
		{rule: "Q8", queues: q, want: "block block", change: func(s *cluster.Snapshot) {
			delete(s.Readings, cluster.PartOverview)
			s.Bindings = []cluster.Binding{
				{Vhost: "/", Source: "amq.topic", Destination: "q"}, {Vhost: "/", Source: "x", Destination: "q"},
				{Vhost: "/", Source: "x", Destination: "r"},
			}
		}},
		{rule: "Q9", queues: queueWith(`"x-delivery-limit": 5, "x-dead-letter-routing-key": "k"`), want: "block block"},
		{rule: "Q9", queues: `{"name": "q", "auto_delete": true, "arguments": {"x-queue-type": "stream"}}`, want: "block"},
		{rule: "Q9", queues: quorumWith(`"x-delivery-limit": 5, "x-mine": "1", "x-max-priority": 1`)},
		{rule: "C4", want: "block", change: func(s *cluster.Snapshot) {
			for _, size := range []int64{0, 4096, 8192} {
				s.Connections = append(s.Connections, cluster.Connection{Protocol: "AMQP 0-9-1", FrameMax: cluster.Known(size)},
					cluster.Connection{Protocol: "AMQP 1-0", FrameMax: cluster.Known(size)})
			}
		}},
		{rule: "X1", change: exchangeOf("x-consistent-hash"), want: "info"},
		{rule: "X1", change: exchangeOf("x-lvc"), want: "warn"},
		{rule: "X1", change: exchangeOf("x-modulus-hash"), to: "4.3"},
		{rule: "X1", change: runsPlugins("rabbitmq_shovel", "rabbitmq_message_deduplication"), want: "warn"},
		{rule: "X2", change: exchangeOf("x-delayed-message"), want: "warn"},
		{rule: "X2", change: exchangeOf("x-delayed-message"), to: "4.3", want: "block"},
		{rule: "X2", change: runsPlugins(definitions.DelayedPlugin), to: "4.3", want: "block"},
		{rule: "X3", change: boundWith("#.a.#.b.#"), to: "4.3", want: "block"},
		{rule: "X3", change: boundWith("#.a.#.b.#"), to: "4.3.4"},
		{rule: "X3", change: boundWith("#.a#.#.b#"), to: "4.3.5"},
		{
			rule: "C1", policies: mirrorAll, queues: q, change: consumer(func(c *cluster.Consumer) { c.Channel = "c (2)" }),
			want: "block", verdict: NeedsClient,
		},
		{rule: "C1", policies: mirrorAll, queues: q, change: consumer(func(*cluster.Consumer) {}), verdict: Ready},
		{
			rule: "C2", queues: quorum, change: consumer(func(c *cluster.Consumer) { c.Exclusive = true }), want: "block",
			verdict: Replicated,
		},
		{
			rule: "C3", queues: q,
			change: consumer(func(c *cluster.Consumer) { c.Arguments = cluster.Table{"x-cancel-on-ha-failover": true} }),
			want:   "warn",
		},
		{rule: "D1", queues: quorum, want: "warn"},
		{rule: "D1", queues: quorum, to: "3.13"},
		{rule: "D1", queues: quorumWith(`"x-dead-letter-exchange": ""`)},
		{rule: "D1", queues: quorum, policies: policyWith("p", 0, `"delivery-limit": 5`)},
		{rule: "D2", queues: quorumWith(`"x-delivery-limit": -1`), want: "block"},
		{rule: "D2", queues: quorumWith(`"x-delivery-limit": -1`), from: "4.2.5"},
		{rule: "D2", policies: policyWith("p", 0, `"delivery-limit": -1`), from: "4.2.5", to: "3.13", want: "block"},
		{rule: "D3", policies: policyWith("p", 0, `"delivery-limit": -1`), from: "4.2.5", want: "warn"},
		{rule: "D3", policies: policyWith("p", 0, `"delivery-limit": -1`), from: "4.2.5", to: "4.3"},
		{rule: "T1", policies: mirrorAll, queues: q, want: "warn"},
		{rule: "T1", policies: mirrorAll, queues: q, change: defaultsToQuorum},
		{rule: "T2", queues: queueWith(`"x-max-priority": 5`), change: defaultsToQuorum, want: "block"},
		{rule: "T2", queues: queueWith(`"x-max-priority": 5, "x-queue-type": "classic"`), change: defaultsToQuorum},
		{rule: "M1", queues: quorum, change: func(s *cluster.Snapshot) { s.Nodes[1].Running = false }, want: "warn"},
		{
			rule: "M1", queues: quorum,
			change: func(s *cluster.Snapshot) { s.Nodes[1].Running, s.Nodes[2].Drained = false, true }, want: "block",
		},
		{rule: "M1", queues: quorum, change: func(s *cluster.Snapshot) { s.Queues[0].Leader = "" }, want: "block"},
		{rule: "M1", queues: quorum},
		{rule: "M2", queues: quorum, change: members("a"), want: "warn"},
		{rule: "M2", queues: quorum, change: members("a", "b", "c", "d"), want: "warn"},
		{
			rule: "M2", queues: quorum, policies: policyWith("p", 0, `"target-group-size": 3`),
			change: members("a", "b", "c", "d", "e"), want: "warn",
		},
		{rule: "M2", queues: quorum},
		{rule: "M3", queues: quorum, change: members("a", "b", "gone"), want: "warn"},
		{
			rule: "M3",
			queues: strings.Join([]string{
				quorum, strings.Replace(quorum, `"q"`, `"r"`, 1), strings.Replace(quorum, `"q"`, `"s"`, 1),
			}, ","), change: members("a", "b"), want: "info info",
		},
		{rule: "M4", queues: quorumWith(`"x-quorum-target-group-size": 3`), want: "warn"},
		{rule: "M5", queues: q, change: func(s *cluster.Snapshot) { s.Queues[0].Unsynced = []string{"b"} }, want: "warn"},
		{rule: "U1", change: func(s *cluster.Snapshot) { s.FeatureFlags[0].Name = "quorum_queue_non_voters" }, want: "block"},
		{rule: "U1"},
		{rule: "U2", from: "3.12.14", want: "block"},
		{rule: "U2", to: "4.3", want: "block"},
		{rule: "U2", from: "4.2.5", to: "4.1", want: "block"},
		{rule: "U2", from: "4.2.5"},
		{rule: "U3", change: func(s *cluster.Snapshot) { s.FeatureFlags[0].State = "enabled" }, want: "block"},
		{rule: "U3"},
		{rule: "U4", from: "4.2.5", to: "4.3", want: "block"},
		{
			rule: "U5", to: "4.3",
			queues: `{"name": "w.celery.pidbox", "durable": false}, {"name": "x", "durable": false, "exclusive": true}`,
			want:   "block",
		},
		{
			rule: "U5", to: "4.3", queues: q, policies: policyWith("p", 0, `"queue-master-locator": "random"`),
			change: consumer(func(*cluster.Consumer) {}), want: "block block",
		},
		{rule: "U5", to: "4.3", change: func(s *cluster.Snapshot) {
			s.Nodes[0].Type, s.Connections = "ram", []cluster.Connection{{Protocol: "AMQP 1-0"}, {Protocol: "AMQP 0-9-1"}}
		}, want: "block warn"},
		{rule: "U5", queues: `{"name": "q", "durable": false}`},
		{
			rule: "U6", to: "4.3", queues: queueWith(`"x-queue-version": 1, "x-consumer-timeout": 5, "x-queue-mode": "lazy"`),
			want: "block block warn",
		},
		{rule: "U6", to: "4.3", queues: queueWith(`"x-queue-type": "stream", "x-consumer-timeout": 5`), want: "block"},
		{rule: "U6", to: "4.3", queues: quorumWith(`"x-consumer-timeout": 5`)},
		{rule: "U7", want: "info"},
		{rule: "U8", from: "4.2.5", to: "4.2.9", change: onErlang(26), want: "block"},
		{rule: "U8", from: "4.2.5", to: "4.3", change: onErlang(26), want: "block"},
		{rule: "U8", from: "4.2.5", to: "4.3.2", change: onErlang(26)},
		{rule: "U8", from: "4.2.5", to: "4.2.8", change: onErlang(26)},
		{rule: "U8", from: "4.2.5", to: "4.3", change: onErlang(27)},
		{rule: "U8", change: onErlang(26), want: "warn"},
		{rule: "A1", from: "3.13.1", want: "warn"},
		{rule: "A1", from: "3.12.14"},
		{rule: "A", from: "3.13.7", want: "info"},
		{rule: "A", from: "4.3.4", to: "4.3"},
		{rule: "A14", from: "4.2.9", to: "4.3.2", want: "warn"},
		{rule: "A14", from: "4.2.9", to: "4.3"},
		{rule: "A18", from: "4.2.3", want: "warn"},
		{rule: "A19", want: "warn"},
		{rule: "A19", from: "4.1.4", want: "warn"},
		{rule: "A19", from: "4.2.0"},
		{rule: "A19", change: atAmazon},
		{rule: "A22", from: "4.2.5", to: "4.3"},
		{rule: "A25", from: "3.13.4", want: "warn"},
		{rule: "A25", from: "3.13.2"},
		{rule: "S1", from: "4.2.9", want: "warn"},
		{rule: "S1", from: "4.2.10", to: "4.3.4", want: "warn"},
		{rule: "S1", from: "4.2.10", to: "4.3.5"},
		{rule: "S1", from: "3.12.14", want: "warn"},
	}
}

func defaultsToQuorum(s *cluster.Snapshot) { s.Vhosts[0].DefaultQueueType = cluster.Quorum }

func asFile(s *cluster.Snapshot) { delete(s.Readings, cluster.PartOverview) }

func onErlang(major int) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) { s.Overview.Erlang = release(major, 2, 5) }
}

func exchangeOf(kind string) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) { s.Exchanges = []cluster.Exchange{{Vhost: "/", Name: "x", Type: kind}} }
}

func runsPlugins(plugins ...string) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) { s.Nodes[0].Plugins = plugins }
}

func boundWith(key string) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		for _, source := range []string{"amq.topic", "amq.direct"} {
			s.Bindings = append(s.Bindings,
				cluster.Binding{Vhost: "/", Source: source, Destination: "q", DestinationType: "queue", RoutingKey: key})
		}
	}
}

func members(nodes ...string) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		for i := range s.Queues {
			s.Queues[i].Members = nodes
		}
	}
}

func TestRules(t *testing.T) {
	fired := map[string]bool{}
	var said strings.Builder
	for _, c := range ruleCases() {
		s := running(export(t, cmp.Or(c.from, "3.13.7"), c.policies, c.queues))
		if c.change != nil {
			c.change(s)
		}
		target, err := ParseTarget(cmp.Or(c.to, "4.2"))
		if err != nil {
			t.Fatal(err)
		}
		r := Run(s, Options{Target: target})
		var got []string
		for _, f := range r.Of(c.rule) {
			got, fired[c.rule] = append(got, string(f.Severity)), true
			fmt.Fprintf(&said, "%s %s, %s %q: %s\n\t%s\n", f.Rule, f.Severity, f.Kind, f.Subject(), f.Message, f.Fix)
		}
		if strings.Join(got, " ") != c.want || c.verdict != "" && r.Queues[0].Verdict != c.verdict {
			t.Errorf("%+v\nfound %+v\nabout %+v", c, r.Of(c.rule), r.Queues)
		}
	}
	golden.Assert(t, said.String(), "findings.txt")
	for _, rule := range Rules() {
		if !fired[rule.ID] && rule.ID[0] != 'A' && rule.ID != "F1" { // the cases of files have that one
			t.Errorf("no case makes %s fire", rule.ID)
		}
	}
}

func TestEachAdvisoryEndsAtItsFix(t *testing.T) {
	for _, ad := range defects() {
		for _, fix := range ad.fixed {
			before := release(fix.Major, fix.Minor, fix.Patch-1)
			if ad.affects(fix) != "" || fix.Patch > 0 && ad.affects(before) != Warn || ad.affects(release(4, 3, 5)) != "" {
				t.Errorf("%s around %s", ad.ref, fix)
			}
		}
	}
}

func TestOneReleaseClearsEveryAdvisory(t *testing.T) {
	advisories := func(v cluster.Version) (found []string) {
		for _, g := range Run(export(t, v.String(), "", ""), Options{Target: v, Full: true}).Groups {
			if g.Rule[0] == 'A' || g.Rule == "S1" {
				found = append(found, g.Rule)
			}
		}
		return found
	}
	v := recommended()
	if before := release(v.Major, v.Minor, v.Patch-1); advisories(v) != nil || advisories(before) == nil {
		t.Errorf("%s has %v, and %s has %v", v, advisories(v), before, advisories(before))
	}
}

func TestWhatOnlyMayApplyIsOneFindingUnlessAllAreAskedFor(t *testing.T) {
	s := export(t, "3.13.7", "", "")
	folded, full := Run(s, Options{Ignore: []string{"A4"}}), Run(s, Options{Full: true})
	possible := 0
	for _, g := range full.Groups {
		if strings.HasPrefix(g.Summary, "Possibly: ") {
			possible++
		}
	}
	want := fmt.Sprintf("by %d defects", possible-1)
	if one := folded.Of("A"); len(one) != 1 || !strings.Contains(one[0].Message, want) || folded.Of("A14") != nil ||
		len(full.Of("A14")) != 1 || full.Of("A") != nil || !strings.Contains(fmt.Sprint(full.Of("S1")), "CVE-2026-67231") {
		t.Errorf("folded: %+v\nfull: %+v", folded.Groups, full.Groups)
	}
}

func TestAReleaseNewerThanTheRulesIsSaidToBe(t *testing.T) {
	r := Run(running(export(t, "4.4.1", "", "")), Options{})
	if !strings.Contains(fmt.Sprint(r.NotChecked), "4.4.1 is newer") {
		t.Errorf("not checked: %v", r.NotChecked)
	}
}

func TestWhatAFileCannotShowIsListed(t *testing.T) {
	var got []string
	for _, n := range Run(export(t, "", mirrorAll, queueWith("")), Options{Ignore: []string{"P1"}}).NotChecked {
		got = append(got, n.Rule)
	}
	if want := strings.Fields("P1 Q2 C1 C2 C3 C4 M1 M2 M3 M5 U1 U2 U3 U7 U8"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestIgnoringEarlyKhepriOpensNoRouteInPlace(t *testing.T) {
	s := running(export(t, "3.13.7", "", queueWith("")))
	s.FeatureFlags[0].State = "enabled"
	if r := Run(s, Options{Ignore: []string{"u3"}}); r.Route.Kind != BlueGreen || len(r.Of("U3")) > 0 {
		t.Errorf("route %+v, findings %+v", r.Route, r.Of("U3"))
	}
}

func TestTheBrokerSettlesATie(t *testing.T) {
	s := running(export(t, "3.13.7", mirrorAll+","+policyWith("ttl", 0, `"expires": 5`), queueWith("")))
	s.Details = []cluster.QueueDetail{
		{QueueID: s.Queues[0].QueueID, Policy: "ttl", Effective: cluster.Known(cluster.Table{"expires": 5})},
	}
	if q := Run(s, Options{}).Queues[0]; q.Mirrored || q.Policy != "ttl" {
		t.Errorf("%+v", q)
	}
}

func manyQueues(n int) string {
	queues := make([]string, n)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"name": "q%d"}`, i)
	}
	return strings.Join(queues, ",")
}

func TestNoRouteAsksForWhatTheReleaseThenRunningLacks(t *testing.T) {
	needs := map[string]cluster.Version{"warren migrate": release(3, 10, 0), "warren fix T1": release(3, 11, 0)}
	for _, from := range series {
		for _, target := range targets {
			for _, queues := range []int{0, 1, 30} {
				r := Run(export(t, from.String(), mirrorAll, manyQueues(queues)), Options{Target: target})
				runs := from
				for _, step := range r.Route.Steps {
					if strings.HasPrefix(step, "Upgrade") {
						runs = target
					}
					for command, least := range needs {
						if strings.Contains(step, command) && runs.Compare(least) < 0 {
							t.Errorf("from %s to %s: %q", from, target, r.Route.Steps)
						}
					}
				}
				for _, g := range r.Groups {
					if strings.Contains(g.Fix, "migrate cluster") && !from.AtLeast(3, 10, 0) {
						t.Errorf("from %s to %s, %s: %s", from, target, g.Rule, g.Fix)
					}
				}
			}
		}
	}
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		from, to string
		queues   int
		want     string
	}{
		{"3.13.7", "4.2", 3, "in-place [4.2]"},
		{"3.13.7.1", "4.3.5", 1000, "by-vhost [4.2 4.3.5]"},
		{"4.0.9", "4.3", 0, "in-place [4.2 4.3]"},
		{"3.11.2", "4.1", 0, "blue-green [3.11.18 3.12 3.13 4.1]"},
		{"3.9.29", "3.12", 0, "blue-green [3.10 3.11.18 3.12]"},
		{"4.2.5", "3.13", 0, "blue-green []"},
		{"3.8.34", "3.9", 1, "blue-green [3.9]"},
	} {
		target, _ := ParseTarget(c.to)
		r := Run(export(t, c.from, mirrorAll, manyQueues(c.queues)), Options{Target: target})
		if got := fmt.Sprint(r.Route.Kind, " ", r.Route.Hops); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestARunbooksAuditOfAMisspeltVhostBlocks(t *testing.T) {
	s := running(export(t, "4.2.5", "", queueWith("")))
	for vhost, want := range map[string]plan.Verdict{"/": plan.Warn, "misspelt": plan.Block} {
		if got := (&auditCondition{options: Options{Vhost: vhost}}).Judge(s); got[0].Verdict != want {
			t.Errorf("%s: got %+v", vhost, got)
		}
	}
}
