package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/text"
)

const (
	// FollowerBeat is how often a follower renews its record.
	FollowerBeat = 10 * time.Second
	// missedBeats leaves room for a slow write and for clocks that differ.
	missedBeats = 4
)

// Follower is the heartbeat of a mover that follows a queue, kept on the source's cluster.
type Follower struct {
	From     QueueID       `json:"from"`
	To       string        `json:"to"`
	Operator string        `json:"operator"`
	Run      string        `json:"run,omitempty"`
	Beat     time.Time     `json:"beat"`
	Every    time.Duration `json:"every"`
	Moved    int64         `json:"moved"`
	// Waiting says what holds it up.
	Waiting string `json:"waiting,omitempty"`
	// Stopped is set when it ended by itself or was told to; Error says why in the first case.
	Stopped bool   `json:"stopped,omitzero"`
	Error   string `json:"error,omitempty"`
}

// FollowerRecords are the heartbeats, each under its FollowerKey.
var FollowerRecords = NewRecordKind("follower", 1, "a mover that follows a queue", func(f Follower, key string) bool {
	return key == FollowerKey(f.From) && f.Every > 0
})

func FollowerKey(from QueueID) string { return from.Digest() }

func (f Follower) Alive(now time.Time) bool {
	return !f.Stopped && now.Sub(f.Beat) <= missedBeats*f.Every
}

// Followers lists the heartbeats that can be read, by source.
func (s *Snapshot) Followers() []Follower {
	followers, _ := FollowerRecords.All(s) // a fault is a risk, and blocks a move from its queue
	slices.SortFunc(followers, func(a, b Follower) int { return a.From.Compare(b.From) })
	return followers
}

// followerRisks judges heartbeats by when they were read, so that a stale reading accuses nobody.
func followerRisks(s *Snapshot) (risks []Risk) {
	stopped := Risk{
		Kind: "follower-stopped", Severity: Notice,
		Remedy: "Start it again. If its work is over, run the same move without --follow, " +
			"which takes the rest and clears this.",
	}
	held := Risk{Kind: "follower-held", Severity: Warning, Remedy: "It carries on by itself when the cause is gone."}
	now := s.Readings[PartRecords].At
	for _, f := range s.Followers() {
		q, exists := s.Queue(f.From)
		switch {
		case !exists:
		case !f.Alive(now):
			stopped.Queues = append(stopped.Queues, QueueRisk{f.From, f.whyStopped(now)})
			if !f.Stopped || f.Error != "" || q.Messages.Value > 0 {
				stopped.Severity = Warning
			}
		case f.Waiting != "":
			held.Queues = append(held.Queues, QueueRisk{f.From, fmt.Sprintf("to %s: %s", f.To, f.Waiting)})
		}
	}
	if n := len(stopped.Queues); n > 0 {
		stopped.Headline = text.Count(n, "follower") + " stopped"
		stopped.Summary = text.CountVerb(n, "follower", "has", "have") + " stopped moving new messages on"
		risks = append(risks, stopped)
	}
	if n := len(held.Queues); n > 0 {
		held.Headline = text.Count(n, "follower") + " held up"
		held.Summary = text.Count(n, "follower") + " cannot move messages on"
		risks = append(risks, held)
	}
	return risks
}

func (f Follower) whyStopped(now time.Time) string {
	ago := text.Duration(max(now.Sub(f.Beat), 0))
	switch {
	case f.Error != "":
		return fmt.Sprintf("to %s failed %s ago (%s): %s", f.To, ago, f.Operator, f.Error)
	case f.Stopped:
		return fmt.Sprintf("to %s was stopped %s ago (%s)", f.To, ago, f.Operator)
	}
	return fmt.Sprintf("to %s has sent no heartbeat for %s (%s)", f.To, ago, f.Operator)
}
