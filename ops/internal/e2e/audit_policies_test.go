package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// auditApplied is what the broker says applies to a queue or exchange.
type auditApplied struct {
	Name          string                     `json:"name"`
	Type          cluster.QueueType          `json:"type"`
	Arguments     cluster.Table              `json:"arguments"`
	Policy        string                     `json:"policy"`
	Operator      string                     `json:"operator_policy"`
	Effective     cluster.Opt[cluster.Table] `json:"effective_policy_definition"`
	DeliveryLimit cluster.Opt[int64]         `json:"delivery_limit"`
}

func (v *testVhost) auditApplied(collection string) (map[string]auditApplied, error) {
	var rows []auditApplied
	err := v.c.call(http.MethodGet, apiPath(collection, v.Name), nil, &rows)
	byName := map[string]auditApplied{}
	for _, row := range rows {
		byName[row.Name] = row
	}
	return byName, err
}

func (v *testVhost) auditPutPolicy(p cluster.Policy) {
	v.c.t.Helper()
	collection := "policies"
	if p.Operator {
		collection = "operator-policies"
	}
	if p.ApplyTo == "" {
		p.ApplyTo = "queues"
	}
	v.c.put(apiPath(collection, v.Name, p.Name),
		object{"pattern": p.Pattern, "apply-to": p.ApplyTo, "priority": p.Priority, "definition": p.Definition})
}

var auditPatterns = []string{
	``, `.*`, `^orders`, `\.retry$`, `^(?!orders).*`, `(?<!\.retry)$`, `(?<=\.)eu`, `^(orders|mail)\.`, `(?i)^MAIL`,
	`\d+$`, `^[^.]+$`,
	`(.)\1`, `^.{6}$`, `^caf..$`, `é`, `^\w+$`, `^\w+\W$`, `[[:upper:]]`, `^(?:mail\.out|audit-7)$`, `\Qs.e\E`,
	`^a(?=udit)`, `\beu\b`, `^[[:alpha:]]+\.`, `(?i)CAFÉ`,
}

// auditRandomPolicies have distinct priorities, since a tie has no defined winner.
func auditRandomPolicies(r *rand.Rand, vhost string, mirroring bool) (policies []cluster.Policy) {
	big := func() int { return 1_000_000 + r.IntN(9) }
	lowestLimit := -2
	if mirroring { // 3.x refuses a negative one
		lowestLimit = 0
	}
	either := []func() cluster.Table{
		func() cluster.Table { return cluster.Table{"message-ttl": big()} },
		func() cluster.Table { return cluster.Table{"max-length": big()} },
		func() cluster.Table { return cluster.Table{"max-length-bytes": big()} },
		func() cluster.Table { return cluster.Table{"expires": 1000 * big()} },
		func() cluster.Table { return cluster.Table{"delivery-limit": lowestLimit + r.IntN(6)} },
		func() cluster.Table {
			return cluster.Table{"overflow": []string{"drop-head", "reject-publish"}[r.IntN(2)]}
		},
		func() cluster.Table { return cluster.Table{"queue-version": 2} },
		func() cluster.Table { return cluster.Table{"max-in-memory-length": big()} },
		func() cluster.Table { return cluster.Table{"target-group-size": 1 + r.IntN(5)} },
	}
	if mirroring {
		either = append(either,
			func() cluster.Table { return cluster.Table{"ha-mode": "all", "ha-sync-mode": "automatic"} },
			func() cluster.Table {
				return cluster.Table{"ha-mode": "exactly", "ha-params": 1 + r.IntN(3), "ha-sync-mode": "manual"}
			})
	}
	regular := []cluster.Table{
		{"dead-letter-exchange": "dlx"}, {"dead-letter-strategy": "at-most-once"}, {"queue-mode": "lazy"}, {"max-age": "7D"},
		{"queue-leader-locator": "balanced"}, {"queue-master-locator": "random"}, {"alternate-exchange": "spare"},
		{"stream-filter-size-bytes": 32}, {"consumer-timeout": 3_600_000}, {"initial-cluster-size": 1},
		{"stream-max-segment-size-bytes": 5_000_000},
	}
	const count, operators = 14, 5
	for i, rank := range r.Perm(count) {
		p := cluster.Policy{
			Vhost: vhost, Name: fmt.Sprint("p", i), Operator: i < operators, Priority: rank - 4,
			Pattern: auditPatterns[r.IntN(len(auditPatterns))],
			ApplyTo: []string{"queues", "queues", "classic_queues", "quorum_queues", "streams", "all", "all",
				"exchanges"}[r.IntN(8)],
			Definition: either[r.IntN(len(either))](),
		}
		if p.Operator && (p.ApplyTo == "all" || p.ApplyTo == "exchanges") {
			p.ApplyTo = "queues"
		}
		more := either[r.IntN(len(either))]()
		if !p.Operator && r.IntN(2) == 0 {
			more = regular[r.IntN(len(regular))]
		}
		if !p.Definition.Has("ha-mode") || !more.Has("ha-mode") {
			maps.Copy(p.Definition, more)
		}
		policies = append(policies, p)
	}
	return policies
}

// auditComparePolicies declares seeded random policies, and compares every winner and effective definition.
func auditComparePolicies(t *testing.T, version string, seeds uint64) {
	v := sharedCluster(t, version).newVhost()
	for i, name := range []string{
		"orders", "orders.eu", "orders.eu.retry", "orders.us.retry", "orders.2", "mail", "mail.out", "Mail.in", "audit-7",
		"audit", "café", "cafe",
		"events.eu", "books", "x", "s.e", "naïve", "reports.2024", "shipping.retry", "eu",
	} {
		v.declare(name, []string{"classic", "quorum", "classic", "quorum", "stream"}[i%5], nil)
		v.c.put(apiPath("exchanges", v.Name, name), object{"type": "direct"})
	}
	release, err := cluster.ParseVersion(version)
	noError(t, err)
	won := map[cluster.QueueType]int{}
	for seed := range seeds {
		policies := auditRandomPolicies(rand.New(rand.NewPCG(seed, 3)), v.Name, version == v3)
		for _, p := range policies {
			v.auditPutPolicy(p)
		}
		set := cluster.CompilePolicies(policies, release)
		eventually(t, fmt.Sprint("the broker to agree on seed ", seed), func() error { return auditAgreement(v, set, won) })
	}
	if won[cluster.Classic] == 0 || won[cluster.Quorum] == 0 || won[cluster.Stream] == 0 {
		t.Errorf("the seeds give some queue type no policy at all: %v", won)
	}
}

func auditAgreement(v *testVhost, set *cluster.PolicySet, won map[cluster.QueueType]int) error {
	queues, err := v.auditApplied("queues")
	if err != nil {
		return err
	}
	for name, q := range queues {
		id := cluster.QueueID{Vhost: v.Name, Name: name}
		got := set.ForQueue(id, q.Type)
		if !got.Certain() || got.PolicyName() != q.Policy || got.OperatorName() != q.Operator ||
			!got.Definition.Equal(q.Effective.Value) {
			return fmt.Errorf("%s queue %s: the broker has %q, %q, %v; warren has %q, %q, %v\n%s", q.Type, name,
				q.Policy, q.Operator, q.Effective.Value, got.PolicyName(), got.OperatorName(), got.Definition,
				auditExplain(set.ExplainQueue(id, q.Type)))
		}
		limit := set.Settings(&cluster.Queue{QueueID: id, Type: q.Type}).DeliveryLimit
		if q.Type == cluster.Quorum && set.Version().Major == 4 && limit.Or(-1) != max(q.DeliveryLimit.Or(-1), -1) {
			return fmt.Errorf("queue %s: the broker's delivery limit is %v; warren has %v", name, q.DeliveryLimit, limit)
		}
		if q.Policy != "" {
			won[q.Type]++
		}
	}
	exchanges, err := v.auditApplied("exchanges")
	for name, x := range exchanges {
		if got := set.ForExchange(v.Name, name); name != "" && got.PolicyName() != x.Policy {
			return fmt.Errorf("exchange %s: the broker has %q, warren %+v", name, x.Policy, set.ForExchange(v.Name, name))
		}
	}
	return err
}

func auditExplain(candidates []cluster.Candidate) string {
	var out strings.Builder
	for _, c := range candidates {
		fmt.Fprintf(&out, "%s %q %v: %s\n", c.Policy.Name, c.Policy.Pattern, c.Policy.Definition, c.Why)
	}
	return out.String()
}

func TestPolicyEngineAgreesWithTheBroker(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) { auditComparePolicies(t, version, 10) })
}
