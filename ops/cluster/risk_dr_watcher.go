package cluster

import (
	"fmt"
	"time"

	"github.com/warren/warren/ops/text"
)

// DRPrefix starts the name of everything that protection adds to a vhost.
const DRPrefix = RecordPrefix + DRRecord + "."

// DRWatcher is the heartbeat of `warren dr watch`, kept on both clusters of a pair.
type DRWatcher struct {
	Operator string    `json:"operator"`
	Beat     time.Time `json:"beat"`
	Stopped  bool      `json:"stopped,omitzero"`
}

// DRWatcherRecords are the heartbeats, by vhost.
var DRWatcherRecords = NewRecordKind[DRWatcher]("dr-watcher", 1, "a DR pair's watcher", nil)

const (
	// DRRecord names the kind of the records that make a vhost part of a pair.
	DRRecord = "dr"
	// DRPair is such a vhost's kind as a Subject.
	DRPair = "pair"
)

func (w DRWatcher) Alive(now time.Time) bool {
	return !w.Stopped && now.Sub(w.Beat) <= missedBeats*FollowerBeat
}

// Silence completes "The watcher", for one that is not alive.
func (w DRWatcher) Silence(now time.Time) string {
	ago := text.Duration(max(now.Sub(w.Beat), 0))
	if w.Stopped {
		return fmt.Sprintf("was stopped %s ago (%s)", ago, w.Operator)
	}
	return fmt.Sprintf("has sent no heartbeat for %s (%s)", ago, w.Operator)
}

func drWatcherRisks(s *Snapshot) (risks []Risk) {
	now := s.Readings[PartRecords].At
	for _, vhost := range DRWatcherRecords.Keys(s) {
		r := DRWatcherRecords.In(s, vhost)
		if _, paired := s.Records[DRPrefix+vhost]; !paired || !r.Readable || r.Value.Alive(now) {
			continue
		}
		risks = append(risks, Risk{
			Kind: "dr-watcher-stopped", Severity: Warning, Headline: "DR watcher stopped",
			Summary: fmt.Sprintf("The DR watcher of vhost %s %s", vhost, r.Value.Silence(now)),
			Remedy: "Start `warren dr watch` again. Until then a failover repeats more and more, " +
				"the standby's topology falls behind, and an old primary is not fenced.",
			Subject: Subject{Kind: DRPair, Vhost: vhost, Name: vhost},
		})
	}
	return risks
}
