package cluster

import (
	"cmp"
	"slices"
)

// MetadataStore stands for Khepri among the queues: it is a Raft group as they are.
var MetadataStore = QueueID{}

// LogEnds are where the Raft logs of a group's running members end, by node.
type LogEnds struct {
	QueueID
	Members map[string]LogEnd `json:"members"`
}

// LogEnd is the last entry that a member has.
type LogEnd struct {
	Term  int64 `json:"term"`
	Index int64 `json:"index"`
	Leads bool  `json:"leads,omitzero"`
}

// FurthestAhead is the member that an election among these would choose; of equals the leader, or else the first.
// It is unknown unless each has been read, or there is only one.
func (s *Snapshot) FurthestAhead(id QueueID, members []string) Opt[string] {
	if len(members) == 1 {
		return Known(members[0])
	}
	ends, read := FindByQueue(s.LogEnds, id)
	unread := func(node string) bool { _, ok := ends.Members[node]; return !ok }
	if !read || len(members) == 0 || slices.ContainsFunc(members, unread) {
		return Opt[string]{}
	}
	return Known(slices.MaxFunc(members, func(first, second string) int {
		a, b := ends.Members[first], ends.Members[second]
		leading := map[bool]int{true: 1}
		return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), leading[a.Leads]-leading[b.Leads],
			CompareNodes(second, first))
	}))
}
