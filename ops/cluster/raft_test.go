package cluster

import "testing"

func TestAMemberFromAnEarlierTermHasNotCaughtUp(t *testing.T) {
	leader := RaftMember{State: "leader", LastLogIndex: Known[int64](7), Term: Known[int64](3)}
	for term, want := range map[Opt[int64]]bool{Known[int64](1): false, Known[int64](3): true, {}: true} {
		member := RaftMember{State: "follower", LastLogIndex: Known[int64](6), Term: term}
		if got := member.caughtUp([]RaftMember{leader, member}); got != want {
			t.Errorf("in term %v: got %v", term, got)
		}
	}
}
