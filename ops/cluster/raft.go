package cluster

// caughtUpLag is how many log entries a member may trail and still count.
// Members are asked one after another, so under traffic none reads level.
const caughtUpLag = 1000

// Running reports whether the member's process exists and answered.
func (m RaftMember) Running() bool {
	switch m.State {
	case "leader", "follower", "candidate", "pre_vote", "await_condition", "receive_snapshot", "recover", "recovered":
		return true
	}
	return false
}

// RaftLeader finds the leader's row. Of two that claim it, the later term wins.
func RaftLeader(members []RaftMember) (leader RaftMember, ok bool) {
	for _, m := range members {
		if m.State == "leader" && (!ok || m.Term.Value > leader.Term.Value) {
			leader, ok = m, true
		}
	}
	return leader, ok
}

// Lag is how many log entries m trails the leader by. It compares the last
// index, because the commit index matches long before the log does.
func (m RaftMember) Lag(members []RaftMember) Opt[int64] {
	leader, ok := RaftLeader(members)
	if !ok || !m.Running() || !m.LastLogIndex.Known || !leader.LastLogIndex.Known {
		return Opt[int64]{}
	}
	return Known(max(leader.LastLogIndex.Value-m.LastLogIndex.Value, 0))
}

// caughtUp reports whether m votes and holds the leader's log. 3.13 calls a
// member a voter from its first entry, so the label alone is not enough.
func (m RaftMember) caughtUp(members []RaftMember) bool {
	lag := m.Lag(members)
	settled := m.State == "leader" || m.State == "follower"
	votes := m.Membership == "voter" || m.Membership == ""
	// A member of a quiet queue that has just come back trails by an entry or two, and has not heard from the leader.
	leader, _ := RaftLeader(members)
	inTouch := m.Term.Value == 0 || m.Term.Value >= leader.Term.Value
	// The second bound keeps an empty member of a short log from passing.
	return settled && votes && inTouch && lag.Known && lag.Value <= min(caughtUpLag, m.LastLogIndex.Value)
}
