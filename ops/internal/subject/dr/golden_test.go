package dr

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func requireGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("%s differs (%v); run the test with -update, and read the diff", path, err)
	}
}

var (
	inShop = pairRequest{vhost: shop}

	planSwitchover = (&switchoverRequest{pairRequest: inShop}).Plan
	planFailover   = (&failoverRequest{switchoverRequest: switchoverRequest{pairRequest: inShop}}).Plan
	planFailback   = (&failbackRequest{pairRequest: inShop}).Plan
)

func planProtect(o plan.Observation, want protectOptions) (plan.Plan, error) {
	return (&protectRequest{failbackRequest: failbackRequest{inShop, want}}).Plan(o)
}

func planUnprotect(o plan.Observation, which queueSelection) (plan.Plan, error) {
	return (&unprotectRequest{inShop, which}).Plan(o)
}

var planners = map[string]func(plan.Observation) (plan.Plan, error){
	"protect": func(o plan.Observation) (plan.Plan, error) {
		return planProtect(o, protectOptions{queueSelection: queueSelection{Pattern: "."}})
	},
	"protect-move": func(o plan.Observation) (plan.Plan, error) {
		route := Upstream{Addresses: []string{"amqps://eu.internal"}, User: "shovel", CAFile: "/ca.pem"}
		return planProtect(o, protectOptions{queueSelection: named("audit"), Mode: Move, Upstream: route})
	},
	"unprotect": func(o plan.Observation) (plan.Plan, error) { return planUnprotect(o, queueSelection{}) },
	"unprotect-one": func(o plan.Observation) (plan.Plan, error) {
		return planUnprotect(o, named("orders"))
	},
	"switchover": planSwitchover,
	"failover":   planFailover,
	"failback":   planFailback,
	"fence":      (&fenceRequest{inShop}).Plan,
	"unfence":    (&unfenceRequest{inShop, plan.Standby}).Plan,
	"probe":      (&probeRequest{inShop}).Plan,
	"status": func(o plan.Observation) (plan.Plan, error) {
		return plan.Plan{Checks: statusOf(o, shop, nil).Checks}, nil
	},
}

func checkText(c plan.Check) string {
	said := fmt.Sprintf("%s %s: %s\n", c.Verdict, c.ID, c.Summary)
	for _, o := range c.Objects {
		said += strings.TrimRight(fmt.Sprintf("    - %s %s", o, o.Detail), " ") + "\n"
	}
	c.ID, c.Verdict, c.Summary, c.Objects = "", "", "", nil
	if rest := strings.TrimPrefix(encoded(c), `{"id":"","verdict":"","summary":"",`); rest[0] != '{' {
		said += "    {" + rest + "\n"
	}
	return said
}

var everyStepsArgs = regexp.MustCompile(`"vhost":"shop",|"token":"\w+",?`)

func planText(p plan.Plan, err error) string {
	if err != nil {
		return "error: " + err.Error() + "\n"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s\nconfirm %q, urgent %t, way back %q\n", p.Title, p.Confirm, p.Urgent, p.WayBack)
	for _, c := range p.Checks {
		b.WriteString(checkText(c))
	}
	for _, c := range p.Changes {
		fmt.Fprintf(&b, "change %s: %s -> %s\n", c.Subject, c.Before, c.After)
	}
	for _, c := range p.Carries {
		fmt.Fprintf(&b, "carry %s from the %s, lasting %t\n", c.From, c.Role, c.Lasting)
	}
	for _, note := range p.Notes {
		fmt.Fprintf(&b, "note: %s\n", note)
	}
	var write func(string, []plan.Step)
	write = func(indent string, steps []plan.Step) {
		for _, s := range steps {
			marks := map[bool]string{true: " (final)"}[s.Irreversible] + map[bool]string{true: " (optional)"}[s.BestEffort]
			args := everyStepsArgs.ReplaceAll(s.Args, nil)
			fmt.Fprintf(&b, "%s%s: %s%s | %s %s\n", indent, s.Role, s.Summary, marks, s.Kind, args)
			write(indent+"  undo ", s.Undo)
		}
	}
	for _, stage := range p.Stages {
		fmt.Fprintf(&b, "stage: %s (limit %d)\n", stage.Title, stage.Limit)
		for _, lane := range stage.Lanes {
			fmt.Fprintf(&b, "  %s\n", lane.Subject)
			write("    ", lane.Steps)
		}
	}
	return b.String()
}

func TestGoldenPlans(t *testing.T) {
	for state, names := range map[string][]string{
		"new":           {"protect", "protect-move", "unprotect", "switchover", "failback", "fence"},
		"protected":     {"protect", "unprotect", "unprotect-one", "switchover", "failover", "unfence", "probe"},
		"half-switched": {"protect", "switchover"},
		"switched":      {"switchover", "failback"},
		"failed-over":   {"failover", "fence", "failback", "unprotect"},
	} {
		var all string
		for _, name := range names {
			all += "== " + name + "\n" + planText(planners[name](observed(pairIn(state)))) + "\n"
		}
		requireGolden(t, state+".txt", all)
	}
}

func TestGoldenStatus(t *testing.T) {
	statuses := map[string]Status{}
	for _, state := range cycle[2:] {
		eu, us := pairIn(state)
		addQueue(us, "warren.dr.stale.1.orders")
		flowing := cluster.History{Published: steady(0, 10), Acked: steady(0, 10)}
		statuses[state] = statusOf(observed(eu, us), shop, map[string]cluster.History{tapName("orders"): flowing})
	}
	document, _ := json.MarshalIndent(statuses, "", " ")
	requireGolden(t, "status.json", string(document)+"\n")
}

func everyQueue(s *cluster.Snapshot, change func(*cluster.Queue)) {
	for i := range s.Queues {
		change(&s.Queues[i])
	}
}

func fill(s *cluster.Snapshot, n int64) {
	everyQueue(s, func(q *cluster.Queue) { q.Messages, q.Ready = cluster.Known(n), cluster.Known(n) })
}

func addPolicy(s *cluster.Snapshot, operator bool, priority int, definition cluster.Table) {
	s.Policies = append(s.Policies, cluster.Policy{
		Vhost: shop, Name: "all", Pattern: ".*", Operator: operator, Priority: priority, Definition: definition,
	})
}

func loseMajority(q *cluster.Queue) { q.Members = append(q.Members, "rabbit@gone1", "rabbit@gone2") }

// troubles are what can be wrong with a pair, or just unusual.
var troubles = map[string]change{
	"eu is lost":         func(eu, _ *cluster.Snapshot) { *eu = *lost(eu) },
	"us is lost":         func(_, us *cluster.Snapshot) { *us = *lost(us) },
	"eu has no majority": func(eu, _ *cluster.Snapshot) { everyQueue(eu, loseMajority) },
	"us has no majority": func(_, us *cluster.Snapshot) { everyQueue(us, loseMajority) },
	"eu is full":         func(eu, _ *cluster.Snapshot) { fill(eu, 2_000_000) },
	"us is full":         func(_, us *cluster.Snapshot) { fill(us, 600) },
	"eu has no queues":   func(eu, _ *cluster.Snapshot) { eu.Queues = nil },
	"us has no queues":   func(_, us *cluster.Snapshot) { us.Queues = nil },
	"eu has no bindings": func(eu, _ *cluster.Snapshot) { eu.Bindings = nil },
	"us has no bindings": func(_, us *cluster.Snapshot) { us.Bindings = nil },
	"us has no policies": func(_, us *cluster.Snapshot) { us.Policies, us.Exchanges = nil, nil },
	"us has no vhost":    func(_, us *cluster.Snapshot) { us.Vhosts = nil },
	"us has no users":    func(_, us *cluster.Snapshot) { us.Users, us.Permissions = nil, nil },
	"us has no fence":    func(_, us *cluster.Snapshot) { us.UserLimits = nil },
	"us has no records":  func(_, us *cluster.Snapshot) { clear(us.Records); us.Shovels = nil },
	"us is another":      func(_, us *cluster.Snapshot) { us.ClusterID = "new" },
	"us imported eu":     func(eu, us *cluster.Snapshot) { us.ClusterID, us.Records = eu.ClusterID, eu.Records },
	"eu's queues unread": func(eu, _ *cluster.Snapshot) { delete(eu.Readings, cluster.PartQueues) },
	"us's users unread":  func(_, us *cluster.Snapshot) { delete(us.Readings, cluster.PartUsers) },
	"a newer record": func(_, us *cluster.Snapshot) {
		us.Records[pairRecords.Name(shop)] = json.RawMessage(`{"version":9}`)
	},
	"us has an alarm and no plugin": func(_, us *cluster.Snapshot) {
		us.Nodes[0].DiskAlarm, us.Nodes[0].Plugins = true, []string{"rabbitmq_management"}
	},
	"clients on both": func(eu, us *cluster.Snapshot) {
		connect(eu, "app")
		connect(eu, "admin")
		connect(eu, "ldap")
		connect(us, "app")
		eu.Consumers = []cluster.Consumer{{Queue: queueOf(eu, "audit").QueueID}}
	},
	"users serve another vhost": func(eu, us *cluster.Snapshot) {
		for _, s := range []*cluster.Snapshot{eu, us} {
			s.Permissions = append(s.Permissions, cluster.Permission{User: "app", Vhost: "other", Read: ".*"})
			s.Records[pairRecords.Name("other")] = json.RawMessage(`{"version":9}`)
		}
	},
	"a fence by hand": func(_, us *cluster.Snapshot) {
		us.UserLimits = map[string]cluster.Limits{"app": {maxConnections: 0}, "admin": {maxConnections: 0}}
		delete(us.Records, fenceRecords.Name("app"))
	},
	"links are down": func(_, us *cluster.Snapshot) {
		for i := range us.Shovels {
			us.Shovels[i].State, us.Shovels[i].Reason = "terminated", "refused"
		}
	},
	"links are gone": func(_, us *cluster.Snapshot) { us.Shovels = nil },
	"links send by name": func(_, us *cluster.Snapshot) {
		for i, s := range us.Shovels {
			us.Shovels[i].DestinationExchange, us.Shovels[i].DestinationQueue = "", strings.TrimPrefix(s.Name, linkPrefix)
		}
	},
	"an operator's shovel": func(_, us *cluster.Snapshot) {
		us.Shovels = append(us.Shovels, pulling("by hand", "eu", "audit", "audit"))
	},
	"a shovel from nowhere": func(_, us *cluster.Snapshot) {
		us.Shovels = append(us.Shovels, pulling("odd", "asia", "", ""))
		us.Shovels[len(us.Shovels)-1].State = "starting"
	},
	"shovels lead back": func(eu, us *cluster.Snapshot) {
		push := pulling("push", "eu", "orders", "orders")
		push.SourceURIs, push.DestinationURIs = push.DestinationURIs, push.SourceURIs
		eu.Shovels, us.Shovels = append(eu.Shovels, pulling("pull", "us", "orders", "orders")), append(us.Shovels, push)
	},
	"new queues and bindings": func(eu, _ *cluster.Snapshot) {
		addQueue(eu, "fresh")
		addQueue(eu, "log")
		queueOf(eu, "log").Type = cluster.Stream
		bind(eu, "in", cluster.ToQueue, "orders")
	},
	"other arguments": func(eu, _ *cluster.Snapshot) {
		queueOf(eu, "orders").Arguments = cluster.Table{"x-expires": 5000, "x-message-ttl": 10}
		eu.Exchanges[1].Arguments = cluster.Table{"alternate-exchange": "events"}
	},
	"dead letters are held": func(eu, _ *cluster.Snapshot) {
		n := cluster.Known[int64]
		held := cluster.Holdings{Ready: n(1), Unacked: n(0), Held: n(2)}
		*eu = *eu.WithHoldings(map[cluster.QueueID]cluster.Holdings{queueOf(eu, "orders").QueueID: held})
	},
	"an exchange hashes": func(eu, _ *cluster.Snapshot) { eu.Exchanges[0].Type = "x-consistent-hash" },
	"an exchange delays": func(eu, _ *cluster.Snapshot) { eu.Exchanges[0].Type = cluster.DelayedExchange },
	"a catch-all on us":  func(_, us *cluster.Snapshot) { addPolicy(us, false, 5, cluster.Table{"message-ttl": 9}) },
	"a policy rejects": func(eu, _ *cluster.Snapshot) {
		addPolicy(eu, false, 9_000_000, cluster.Table{"max-length": 5, "overflow": "reject-publish"})
	},
	"operator policies expire": func(eu, us *cluster.Snapshot) {
		addPolicy(eu, true, 0, cluster.Table{"message-ttl": 1000})
		addPolicy(us, true, 0, cluster.Table{"message-ttl": 1000})
	},
}

// The file has the checks that each trouble adds in any state, and the commands that show each.
func TestGoldenChecks(t *testing.T) {
	checksWith := func(trouble change) map[string][]string {
		found := map[string][]string{}
		for _, state := range []string{"new", "protected", "failed-over"} {
			eu, us := pairIn(state)
			trouble(eu, us)
			for _, name := range slice.Keys(planners) {
				p, _ := planners[name](observed(eu, us))
				for _, c := range p.Checks {
					found[checkText(c)] = append(found[checkText(c)], state+"/"+name)
				}
			}
		}
		return found
	}
	var all string
	usual := checksWith(func(_, _ *cluster.Snapshot) {})
	for _, name := range slice.Keys(troubles) {
		all += "== " + name + "\n"
		found := checksWith(troubles[name])
		for _, check := range slice.Keys(found) {
			if usual[check] == nil {
				all += check + "    in " + strings.Join(found[check], " ") + "\n"
			}
		}
	}
	requireGolden(t, "checks.txt", all)
}
