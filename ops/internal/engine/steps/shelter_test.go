package steps

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestAShelterOutranksPoliciesAndNamesWhatAnOperatorPolicyWouldDrop(t *testing.T) {
	id := cluster.QueueID{Vhost: "shop", Name: "keep"}
	all := cluster.Policy{Vhost: "shop", Name: "all", Pattern: ".*", Priority: 7, Definition: cluster.Table{
		"message-ttl": 5, "expires": 5, "max-length": 1, "delivery-limit": 1, "dead-letter-exchange": "dlx",
	}}
	outranked := cluster.Policy{
		Vhost: "shop", Name: "warren.shelter.keep", Pattern: "^keep$",
		Definition: cluster.Table{"overflow": "reject-publish"},
	}
	operator := func(definition cluster.Table) cluster.Policy {
		return cluster.Policy{Vhost: "shop", Name: "cap", Pattern: ".*", Operator: true, Definition: definition}
	}
	for name, c := range map[string]struct {
		policies []cluster.Policy
		after    int
		threat   string
	}{
		"no policy":           {},
		"a policy":            {[]cluster.Policy{all}, 2, ""},
		"its own, outranked":  {[]cluster.Policy{all, outranked}, 2, ""},
		"an operator's limit": {[]cluster.Policy{operator(cluster.Table{"max-length": 9})}, 2, ""},
		"one that drops at it": {[]cluster.Policy{operator(cluster.Table{"max-length": 9, "overflow": "drop-head"})}, 2,
			"max-length 9"},
		"an operator's TTL": {[]cluster.Policy{all, operator(cluster.Table{"message-ttl": 9})}, 3, "message-ttl 9"},
	} {
		after, threat := WithShelter(&cluster.Snapshot{Policies: c.policies}, id)
		q, _ := after.Queue(id)
		if s := after.CompilePolicies().Settings(q); threat != c.threat || len(after.Policies) != c.after ||
			s.Expires.Known || s.DeadLetterExchange.Known {
			t.Errorf("with %s: threat %q, policies %v and settings %+v", name, threat, after.Policies, s)
		}
	}
}
