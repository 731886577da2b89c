package cluster

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/warren/warren/ops/text"
)

// Trouble is a set of things that are wrong with a queue. A greater value is worse.
type Trouble uint16

// What can be wrong with a queue, mildest first.
const (
	Undersized  Trouble = 1 << iota // fewer members than the cluster could give it
	Growing                         // its backlog
	Degraded                        // a member is down or behind, and one more could be lost
	Unsynced                        // a mirror lacks part of it
	NoSpare                         // it stops if one more member is lost
	NoLeader                        // enough members are live, and none leads
	Unavailable                     // a classic queue without a running copy
	NoMajority
)

func (t Trouble) Worst() Trouble {
	if t == 0 {
		return 0
	}
	return 1 << (bits.Len16(uint16(t)) - 1)
}

// String is the worst trouble as one word.
func (t Trouble) String() string {
	return [...]string{
		"", "undersized", "growing", "degraded", "unsynced", "no-spare", "no-leader", "unavailable", "no-majority",
	}[bits.Len16(uint16(t))]
}

// Severity is that of the worst trouble.
func (t Trouble) Severity() Severity {
	switch {
	case t >= NoLeader:
		return Critical
	case t >= Growing:
		return Warning
	}
	return Notice
}

func (s *Snapshot) Assess(q *Queue) (Trouble, Health) {
	var trouble Trouble
	h := s.Health(q)
	stopped := q.Stopped()
	switch {
	case !q.NeedsMajority() && (stopped || h.Members > 0 && h.Live == 0):
		trouble = Unavailable
	case h.Members == 0 && !stopped: // the broker named no members
	case h.Members > 0 && !h.Available(), q.State == "minority":
		trouble = NoMajority
	case !h.HasLeader, stopped:
		trouble = NoLeader
	case len(q.Unsynced) > 0:
		trouble = Unsynced
	case h.Members > 1 && h.Spare() == 0:
		trouble = NoSpare
	case h.Live < h.Members:
		trouble = Degraded
	}
	if q.NeedsMajority() && h.Members > 0 && h.Members < q.fullSize(len(s.Nodes)) {
		trouble |= Undersized
	}
	if trouble < NoLeader && s.growth(q) > 0 {
		trouble |= Growing
	}
	return trouble, h
}

// HoldPolicyPrefix starts the names of the policies that bound a DR standby's copies.
const HoldPolicyPrefix = DRPrefix + "hold."

// TapPrefix starts the name of the queue of `warren tap`.
const TapPrefix = RecordPrefix + "tap."

func IsTap(queue string) bool { return strings.HasPrefix(queue, TapPrefix) }

// MeantToFill reports whether q's messages are no backlog: a stream keeps what was read, a tap drops what it
// cannot show, and nobody reads a standby's copy.
func (s *Snapshot) MeantToFill(q *Queue) bool {
	if q.Type == Stream || IsTap(q.Name) {
		return true
	}
	return slices.ContainsFunc(s.Policies, func(p Policy) bool {
		if p.Vhost != q.Vhost || !strings.HasPrefix(p.Name, HoldPolicyPrefix) {
			return false
		}
		pattern, err := CompilePattern(p.Pattern)
		if err != nil {
			return false
		}
		held, _ := pattern.Match(q.Name)
		return held
	})
}

// fullSize is how many members q should have: three, or its own target, as far as there are nodes.
func (q *Queue) fullSize(nodes int) int {
	return min(max(safeSize, int(q.Arguments.Int("x-quorum-target-group-size").Value)), nodes)
}

func (t Trouble) explain(s *Snapshot, q *Queue, h Health) string {
	switch t {
	case Undersized:
		return fmt.Sprintf("%s, where %d would fit", text.Count(h.Members, "member"), q.fullSize(len(s.Nodes)))
	case Growing:
		return Amount(q.Messages, "message") + ", up " + text.Number(int64(s.growth(q)+0.5)) + " a second"
	case Unsynced:
		return "behind on " + text.List(q.Unsynced, 3)
	case Unavailable:
		if q.Leader != "" {
			return "its home is " + q.Leader
		}
		return "the broker says " + q.State
	default:
		return fmt.Sprintf("%d of %d live, %d needed", h.Live, h.Members, h.Needed)
	}
}

// troubles lists the kinds of trouble, worst first. In the wording, the first verb is for one queue.
var troubles = []struct {
	trouble                   Trouble
	one, many, remedy, action string
}{
	{NoMajority, "has no majority", "have no majority",
		"Start or revive the missing nodes. Members cannot be changed until a majority is back.", ""},
	{Unavailable, "is unavailable", "are unavailable",
		"Start the node that holds it: a classic queue has no other copy.", ""},
	{NoLeader, "has no leader", "have no leader",
		"An election takes seconds. If this lasts, look at the members' Raft state in the queue's details.", ""},
	{NoSpare, "has no spare member", "have no spare member",
		"Stop no other node. Bring the missing member back, replace it with shrink --replace, or add one with grow.", ""},
	{Unsynced, "has an unsynchronised mirror", "have unsynchronised mirrors",
		"Do not stop the leader's node until its mirrors are synchronised: their messages would be lost.", ""},
	{Degraded, "has a member down or behind", "have a member down or behind",
		"Bring the member back, or replace it with shrink --replace.", ""},
	{Growing, "has a growing backlog", "have growing backlogs",
		"No cause is known yet. The queue's details, or why, show what its figures say.", ""},
	{Undersized, "has too few members", "have too few members", "Add members with reconcile or grow.", "reconcile"},
}

func troubleRisks(s *Snapshot) []Risk {
	found := make([][]QueueRisk, len(troubles))
	for i := range s.Queues {
		q := &s.Queues[i]
		trouble, h := s.Assess(q)
		for k := 0; trouble != 0 && k < len(troubles); k++ {
			if kind := troubles[k].trouble; trouble&kind != 0 {
				found[k] = append(found[k], QueueRisk{q.QueueID, kind.explain(s, q, h)})
			}
		}
	}
	var risks []Risk
	for k, kind := range troubles {
		if n := len(found[k]); n > 0 {
			summary := text.CountVerb(n, "queue", kind.one, kind.many)
			risks = append(risks, Risk{
				Kind: kind.trouble.String(), Severity: kind.trouble.Severity(),
				Headline: summary, Summary: summary, Remedy: kind.remedy, Action: kind.action, Queues: found[k],
			})
			if kind.trouble == Undersized {
				risks[len(risks)-1] = offerGrowth(s, risks[len(risks)-1])
			}
		}
	}
	return risks
}

// safeSize is the smallest group that outlives the loss of a node.
const safeSize = 3

// offerGrowth keeps reconcile for a risk of too few members only where its plan would add one.
func offerGrowth(s *Snapshot, risk Risk) Risk {
	serving, grows, streams := len(s.Nodes)-len(s.Absent()), false, true
	for _, at := range risk.Queues {
		q, _ := s.Queue(at.QueueID)
		n := len(q.Members)
		spare := serving - n // a single one is not taken if it would make the size even
		streams = streams && q.Type == Stream
		grows = grows || q.Type == Quorum &&
			!slices.ContainsFunc(q.Members, func(node string) bool { return !s.Serving(node) }) &&
			(spare > 1 || spare == 1 && n%2 == 0)
	}
	switch {
	case grows:
		risk.Args = map[string][]string{"target-group-size": {fmt.Sprint(safeSize)}}
	case streams:
		risk.Action, risk.Remedy = "", "Add replicas with rabbitmq-streams add_replica."
	default:
		risk.Action, risk.Remedy = "", "Bring back or add nodes, enough for an odd size, and then add members with reconcile."
	}
	return risk
}

// balanceRisks compares each node's leaders with its fair share: an equal part of every queue that it could lead.
func balanceRisks(s *Snapshot) []Risk {
	fair, total, small := map[string]float64{}, 0, false
	loads := s.Loads(func(q *Queue) bool {
		if q.Type != Quorum {
			return false
		}
		live := s.LiveMembers(q)
		for _, node := range live {
			fair[node] += 1 / float64(len(live))
		}
		total, small = total+1, small || len(q.Members) < safeSize
		return true
	})
	var risks []Risk
	worst, worstGap := "", 0.0
	crowded := slices.ContainsFunc(s.Nodes, func(n Node) bool { return loads[n.Name].Members > 1 })
	for _, node := range s.Nodes {
		if !node.Serving() || total == 0 {
			continue
		}
		// A single queue of a safe size has no member to share.
		if loads[node.Name].Members == 0 && (small || crowded) {
			risks = append(risks, Risk{
				Kind: "node-unused", Severity: Notice, Headline: "unused node", Action: "share", Node: node.Name,
				Summary: node.Name + " holds no member of any quorum queue",
				Remedy:  "Give it members with share, then leaders with rebalance.",
			})
		}
		gap := float64(loads[node.Name].Leaders) - fair[node.Name]
		if gap = max(gap, -gap); gap >= 1.99 && gap > fair[node.Name]/2 && gap > worstGap {
			worst, worstGap = node.Name, gap
		}
	}
	// While a node is out, leaders are uneven for a reason, and rebalancing is the wrong advice.
	if worst != "" && len(s.Absent()) == 0 {
		risks = append(risks, Risk{
			Kind: "leader-skew", Severity: Notice, Headline: "uneven leaders", Action: "rebalance", Node: worst,
			Summary: fmt.Sprintf("%s leads %s of %s; its share is about %.0f",
				worst, text.Number(loads[worst].Leaders), text.Count(total, "quorum queue"), fair[worst]),
			Remedy: "Spread the leaders with rebalance.",
		})
	}
	return risks
}
