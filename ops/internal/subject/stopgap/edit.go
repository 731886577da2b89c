package stopgap

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// edit is the change of one policy, and of its record.
type edit struct {
	cluster.PolicyChange
	Record recordChange `json:"record,omitzero"`
}

func (e edit) idle() bool { return e.Before.Same(e.After) && e.Record.idle() }

func reversed(c cluster.PolicyChange) cluster.PolicyChange {
	return cluster.PolicyChange{Before: c.After, After: c.Before, Queue: c.Queue}
}

// rebase makes a change to the policy as it is now, keeping what others have done to its other keys.
// It fails where they have changed the same keys, or what the policy applies to.
func rebase(c cluster.PolicyChange, now *cluster.Policy) (next *cluster.Policy, ok bool) {
	switch {
	case now.Same(c.Before), now.Same(c.After):
		return c.After, true
	case now == nil || c.Before == nil || c.After == nil || !now.SameReach(c.Before):
		return nil, false
	}
	settings := cluster.Table{}
	theirs, unlike := now.Definition.Differing(c.Before.Definition), now.Definition.Differing(c.After.Definition)
	for _, name := range c.Touched() {
		if slices.Contains(theirs, name) && slices.Contains(unlike, name) {
			return nil, false
		}
		settings[name] = c.After.Definition[name]
	}
	next = new(*c.After)
	next.Definition = overlaid(now.Definition, settings)
	return next, len(next.Definition) > 0
}

// Without gives the snapshot's policies as they will be once its stopgaps have been ended.
func Without(s *cluster.Snapshot, vhost string) []cluster.Policy {
	all, _ := cluster.StopgapRecords.All(s) // one that cannot be read cannot be ended
	edits, _ := undoing(s, all)
	return policiesAfter(s.Policies, edits[vhost])
}

// policiesAfter is policies with the edits made.
func policiesAfter(policies []cluster.Policy, edits []edit) (after []cluster.Policy) {
	edited := map[cluster.PolicyID]bool{}
	for _, e := range edits {
		if edited[e.PolicyID()] = true; e.After != nil {
			after = append(after, *e.After)
		}
	}
	for _, p := range policies {
		if !edited[p.ID()] {
			after = append(after, p)
		}
	}
	return after
}
