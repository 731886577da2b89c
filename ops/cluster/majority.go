package cluster

import "slices"

// Majority is how many of a group must be live for it to work.
func Majority(members int) int { return members/2 + 1 }

// MemberState is what one node is to one queue.
type MemberState int

const (
	NotMember MemberState = iota
	Leading
	Following
	CatchingUp // also an unsynchronised mirror
	Down       // its node is down, drained or gone, or its process is stopped
)

// Live reports whether the member counts towards a majority.
func (m MemberState) Live() bool { return m == Leading || m == Following }

// MemberState judges a member by its node first, since the broker lists
// members on drained nodes as online, and by its Raft state where that was read.
// Without the right to list nodes, the broker's word has to do.
func (s *Snapshot) MemberState(q *Queue, node string) MemberState {
	switch {
	case !q.HasMember(node):
		return NotMember
	case slices.Contains(q.Offline, node), len(s.Nodes) > 0 && !runsOn(q, node, s.Nodes):
		return Down
	case slices.Contains(q.Unsynced, node):
		return CatchingUp
	}
	if detail, ok := s.Detail(q.QueueID); ok {
		if state := raftState(detail.Raft, node); !state.Live() {
			return state
		}
	}
	if node == q.Leader {
		return Leading
	}
	return Following
}

// runsOn reports whether q's process runs on node: a drain stops only quorum members.
func runsOn(q *Queue, node string, nodes []Node) bool {
	for i := range nodes {
		if n := &nodes[i]; n.Name == node {
			return n.Running && (q.Type == Classic || !n.Drained)
		}
	}
	return false
}

func raftState(members []RaftMember, node string) MemberState {
	i := slices.IndexFunc(members, func(m RaftMember) bool { return m.Node == node })
	switch {
	case i < 0:
		return Following
	case !members[i].Running():
		return Down
	}
	if _, led := RaftLeader(members); led && !members[i].caughtUp(members) {
		return CatchingUp
	}
	return Following
}

// Health is the arithmetic of one queue's copies.
type Health struct {
	Members int
	Live    int
	// Needed is a majority for quorum queues and streams, and one for classic queues.
	Needed    int
	HasLeader bool
}

func (h Health) Available() bool { return h.Live >= h.Needed }

// Spare is how many more members can be lost. It is negative without a majority.
func (h Health) Spare() int { return h.Live - h.Needed }

// Health counts q's live members, as if the nodes in without had stopped too.
func (s *Snapshot) Health(q *Queue, without ...string) Health {
	h := Health{Members: len(q.Members), Needed: 1}
	if q.NeedsMajority() {
		h.Needed = Majority(h.Members)
	}
	for _, node := range q.Members {
		state := s.MemberState(q, node)
		if state.Live() && !slices.Contains(without, node) {
			h.Live++
		}
		h.HasLeader = h.HasLeader || state == Leading
	}
	// A stream's writer stays on a drained node and goes on writing.
	if leader, _ := s.Node(q.Leader); q.Type == Stream && leader.Running && leader.Drained {
		h.HasLeader = true
	}
	return h
}

func (s *Snapshot) LiveMembers(q *Queue) []string {
	live := make([]string, 0, len(q.Members))
	for _, node := range q.Members {
		if s.MemberState(q, node).Live() {
			live = append(live, node)
		}
	}
	return live
}

// Load is how many replicated queues a node leads and holds.
type Load struct{ Leaders, Members int }

func (s *Snapshot) Loads(include func(*Queue) bool) map[string]Load {
	loads := make(map[string]Load, len(s.Nodes))
	for i := range s.Queues {
		q := &s.Queues[i]
		if !include(q) {
			continue
		}
		for _, node := range q.Members {
			load := loads[node]
			load.Members++
			if node == q.Leader {
				load.Leaders++
			}
			loads[node] = load
		}
	}
	return loads
}
