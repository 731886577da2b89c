package cluster

import (
	"encoding/json"
	"testing"
	"time"
)

func TestOnlyRunsThatCanHarmEachOtherConflict(t *testing.T) {
	nodes, shown := Announcement{Claim: ClaimNodes}, Announcement{}
	members := func(queues ...string) Announcement { return Announcement{Claim: ClaimMembers, Queues: queues} }
	for _, c := range []struct {
		a, b Announcement
		want bool
	}{
		{nodes, nodes, true},
		{nodes, members("a/q"), true},
		{nodes, shown, false},
		{members("a/q", "a/r"), members("a/r"), true},
		{members("a/q"), members("b/q"), false},
		{members(), members("b/q"), true},
		{members(), shown, false},
	} {
		if c.a.Conflicts(c.b) != c.want || c.b.Conflicts(c.a) != c.want {
			t.Errorf("%+v and %+v: want %t", c.a, c.b, c.want)
		}
	}
}

func TestAnAnnouncementIsShownUntilItExpires(t *testing.T) {
	now := time.Now()
	record := RunRecords.Encode(Announcement{
		Run: "r", Operator: "oncall@bastion", Title: "Drain", Expires: now.Add(time.Minute),
	})
	s := &Snapshot{TakenAt: now, Records: map[string]json.RawMessage{
		RunRecords.Name("r"): record, RecordPrefix + "other": record,
	}}
	if risks := s.Risks(); len(risks) != 1 || risks[0].Kind != "run-in-progress" {
		t.Errorf("got %v", risks)
	}
	if s.TakenAt = now.Add(time.Minute); len(s.Risks()) != 0 {
		t.Errorf("got %v", s.Risks())
	}
}
