package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/text"
)

// Standing is how a policy fares for one queue.
type Standing string

const (
	Wins         Standing = "wins"
	Ties         Standing = "tied"
	Outranked    Standing = "outranked"
	Disqualified Standing = "disqualified" // it holds a key that the queue's type does not support
	Undecidable  Standing = "undecided"    // its pattern could not be evaluated
	OtherKind    Standing = "other kind"   // its pattern matches, and its apply-to does not
	NoMatch      Standing = "no match"
)

// Candidate is one policy's standing, with the reason in words.
type Candidate struct {
	Policy   *Policy  `json:"policy"`
	Standing Standing `json:"standing"`
	Why      string   `json:"why"`
}

// ExplainQueue judges every policy of the queue's vhost, were the queue of type t:
// policies and then operator policies, each from the highest priority down.
func (s *PolicySet) ExplainQueue(id QueueID, t QueueType) (all []Candidate) {
	policies := s.vhosts[id.Vhost]
	name := bytesAsRunes(id.Name)
	for _, ranked := range [][]compiledPolicy{policies.regular, policies.operator} {
		var applied Applied
		winner := applied.choose(ranked, name, targetOf(t))
		for i := range ranked {
			c := &ranked[i]
			standing, why := s.exclusion(c, name, cmp.Or(t, Classic))
			if standing == "" {
				standing, why = standingOf(c.Policy, winner, applied.Tied)
			}
			all = append(all, Candidate{c.Policy, standing, why})
		}
	}
	return all
}

// exclusion says why c is not in the running, or nothing when it is.
func (s *PolicySet) exclusion(c *compiledPolicy, name string, t QueueType) (Standing, string) {
	matched, err := c.match(name)
	switch {
	case err == nil && !matched:
		return NoMatch, "its pattern does not match"
	case !c.Covers(t):
		return OtherKind, "it applies only to " + c.ApplyTo
	case !c.fits[targetOf(t)]:
		keys := text.List(c.Definition.Among(t.UnsupportedKeys(s.version)), 9)
		return Disqualified, fmt.Sprintf("%s queues do not support %s, so the whole policy is passed over", t, keys)
	case err != nil:
		return Undecidable, err.Error()
	}
	return "", ""
}

func standingOf(p, winner *Policy, tied []*Policy) (Standing, string) {
	const tie = "it ties with %s at priority %d, and the broker may pick either"
	switch {
	case winner == nil: // its pattern ran out of time a moment ago
		return Undecidable, "its pattern takes too long to match"
	case p == winner && len(tied) > 0:
		return Ties, fmt.Sprintf(tie, tied[0].Name, p.Priority)
	case p == winner:
		return Wins, fmt.Sprintf("priority %d is the highest that applies", p.Priority)
	case slices.Contains(tied, p):
		return Ties, fmt.Sprintf(tie, winner.Name, p.Priority)
	}
	return Outranked, fmt.Sprintf("%s has priority %d, above its %d", winner.Name, winner.Priority, p.Priority)
}
