package cluster

import (
	"encoding/json"
	"testing"
	"time"
)

func TestFollowerRisks(t *testing.T) {
	now, id := time.Now(), QueueID{"/", "orders"}
	for name, c := range map[string]struct {
		follower Follower
		age      time.Duration
		backlog  int64
		want     string
	}{
		"beating":            {Follower{From: id}, 39 * time.Second, 5, ""},
		"silent":             {Follower{From: id}, 41 * time.Second, 0, "warning 1 follower stopped"},
		"stopped, idle":      {Follower{From: id, Stopped: true}, 0, 0, "notice 1 follower stopped"},
		"stopped, piling up": {Follower{From: id, Stopped: true}, 0, 5, "warning 1 follower stopped"},
		"failed":             {Follower{From: id, Stopped: true, Error: "full"}, 0, 0, "warning 1 follower stopped"},
		"held up":            {Follower{From: id, Waiting: "an alarm"}, 0, 0, "warning 1 follower held up"},
		"its queue is gone":  {Follower{From: QueueID{"/", "retired"}}, time.Hour, 0, ""},
	} {
		c.follower.Every, c.follower.Beat = 10*time.Second, now.Add(-c.age)
		record := FollowerRecords.Encode(c.follower)
		s := Snapshot{
			Queues: []Queue{{QueueID: id, Messages: Known(c.backlog)}}, Readings: map[Part]Reading{PartRecords: {At: now}},
			Records: map[string]json.RawMessage{FollowerRecords.Name(FollowerKey(c.follower.From)): record},
		}
		got := ""
		for _, risk := range followerRisks(&s) {
			got += string(risk.Severity) + " " + risk.Headline
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
