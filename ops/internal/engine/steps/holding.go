package steps

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// A holding queue has another queue's messages and bindings while that one is declared anew.
// Declare it with HoldingArguments, and then make it a Shelter.

// HoldingPrefix starts the name of a holding queue.
const HoldingPrefix = "warren.holding."

// HoldingArguments make a queue dead-letter as one with these settings does. A message
// that is published to it may expire there, and must then go where it would have gone.
func HoldingArguments(original cluster.Settings, version cluster.Version, kind cluster.QueueType) cluster.Table {
	arguments := cluster.Table{}
	if kind == cluster.Quorum && version.AtLeast(4, 0, 0) {
		arguments["x-delivery-limit"] = -1
	}
	if !original.DeadLetterExchange.Known {
		return arguments
	}
	arguments["x-dead-letter-exchange"] = original.DeadLetterExchange.Value
	if original.DeadLetterRoutingKey.Known {
		arguments["x-dead-letter-routing-key"] = original.DeadLetterRoutingKey.Value
	}
	if original.AtLeastOnce {
		arguments["x-dead-letter-strategy"], arguments["x-overflow"] = "at-least-once", cluster.RejectPublish
	}
	return arguments
}

// HoldingLimits words the TTL and limits that an operator policy gives the holding queue beyond
// the original's, or is "".
func HoldingLimits(s *cluster.Snapshot, holding *cluster.Queue, original cluster.Settings) string {
	operators := slice.Filter(s.Policies, func(p cluster.Policy) bool { return p.Operator && p.Vhost == holding.Vhost })
	if operators == nil {
		return ""
	}
	held := cluster.CompilePolicies(operators, s.Overview.Version).Settings(holding)
	lower := func(a, b cluster.Opt[int64]) cluster.Opt[int64] {
		if b.Known && b.Value <= a.Value {
			return cluster.Opt[int64]{}
		}
		return a
	}
	beyond := cluster.Settings{
		MessageTTL: lower(held.MessageTTL, original.MessageTTL), Expires: lower(held.Expires, original.Expires),
		MaxLength: lower(held.MaxLength, original.MaxLength), MaxBytes: lower(held.MaxBytes, original.MaxBytes),
	}
	return wordSettings(beyond)
}
