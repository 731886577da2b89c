// Package membership plans and makes changes to the members and leaders of quorum queues.
package membership

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// group is one quorum queue's members. Planners and steps judge a change by the same rules.
type group struct {
	members, live []string
	// catchingUp are members that will be live if one waits.
	catchingUp []string
	hasLeader  bool
	// catchUpHidden is set when the broker cannot say whether members have caught up.
	catchUpHidden bool
}

func RaftReadable(s *cluster.Snapshot, q *cluster.Queue) bool {
	dead := func(name string) bool {
		node, _ := s.Node(name)
		return !node.Running
	}
	if detail, ok := s.Detail(q.QueueID); ok && (detail.Raft != nil || detail.RaftError != "") {
		return detail.RaftError == ""
	}
	return s.Overview.Version.AtLeast(3, 13, 7) && !slices.ContainsFunc(q.Members, dead)
}

func groupOf(s *cluster.Snapshot, q *cluster.Queue) group {
	g := group{members: q.Members, live: s.LiveMembers(q), hasLeader: s.Health(q).HasLeader}
	g.catchUpHidden = !RaftReadable(s, q)
	g.catchingUp = slice.Filter(q.Members, func(node string) bool { return s.MemberState(q, node) == cluster.CatchingUp })
	return g
}

// with is the group once node has joined and, as far as that can be seen, caught up.
func (g group) with(node string) group {
	g.members = append(slices.Clip(g.members), node)
	if !g.catchUpHidden {
		g.live = append(slices.Clip(g.live), node)
	}
	return g
}

func (g group) without(node string) group {
	stays := func(member string) bool { return member != node }
	g.members, g.live = slice.Filter(g.members, stays), slice.Filter(g.live, stays)
	g.catchingUp = slice.Filter(g.catchingUp, stays)
	return g
}

func (g group) has(node string) bool { return slices.Contains(g.members, node) }
func (g group) hasMajority() bool    { return len(g.live) >= cluster.Majority(len(g.members)) }
func (g group) String() string       { return fmt.Sprintf("%d of %d live", len(g.live), len(g.members)) }

func (g group) becoming(after group) string {
	return fmt.Sprintf("%s → %d of %d", g, len(after.live), len(after.members))
}

// objectToChange finds what is against any change: without a leader and a majority it hangs, and may apply later.
func (g group) objectToChange() (*objection, string) {
	switch {
	case !g.hasMajority():
		return noMajority, g.String()
	case !g.hasLeader:
		return noLeader, g.String()
	}
	return nil, ""
}

// objectToAdd finds what is unsafe about one more member. Before 4.0 a new
// member votes from its first entry, so a majority that needs it must wait for it.
func (g group) objectToAdd(version cluster.Version) (*objection, string) {
	if o, detail := g.objectToChange(); o != nil {
		return o, detail
	}
	if size := len(g.members); size > 1 && len(g.live) < cluster.Majority(size+1) && !version.AtLeast(4, 0, 0) {
		return stallsConfirms, fmt.Sprintf("%s → %d of %d until it has caught up", g, len(g.live), size+1)
	}
	return nil, ""
}

func (g group) objectToRemove(node string) (*objection, string) {
	after := g.without(node)
	if len(after.members) == 0 {
		return lastMember, "its only copy is on " + node
	}
	if o, detail := g.objectToChange(); o != nil {
		return o, detail
	}
	switch {
	case !after.hasMajority():
		return losesMajority, g.becoming(after)
	case g.catchUpHidden && slices.Contains(g.live, node):
		return catchUpUnknown, g.becoming(after)
	}
	return nil, ""
}
