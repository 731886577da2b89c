package firstaid

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

const (
	// perRound bounds the queues that the console examines at a time, so that it costs the same on any cluster.
	perRound = 32
	// restingFor is how long the verdict on a queue that is empty or meant to fill is left alone.
	restingFor = time.Minute
	// fewQueues are so few that the empty ones are examined too: a consumer can reject all that it gets at once.
	fewQueues = 500
	// emptyRank puts the empty queues after every other suspect.
	emptyRank = 9
)

// suspect is a queue that could have a cause, by its counts alone. The lower its rank, the likelier that is.
type suspect struct {
	*cluster.Queue
	rank int
}

func suspectIDs(suspects []suspect) []cluster.QueueID {
	return slice.Map(suspects, func(s suspect) cluster.QueueID { return s.QueueID })
}

// suspects are sorted by rank, and then the longest first.
func suspects(s *cluster.Snapshot) (found []suspect) {
	const watched = 4
	policies := s.CompilePolicies()
	for i := range s.Queues {
		q := &s.Queues[i]
		if cluster.IsTap(q.Name) { // which dead-letters to nowhere on purpose
			continue
		}
		if q.Messages == cluster.Known[int64](0) && len(s.Queues) <= fewQueues && q.Type != cluster.Stream {
			found = append(found, suspect{q, emptyRank})
		}
		if q.Messages.Value == 0 || !q.Reports() || s.MeantToFill(q) {
			continue
		}
		settings := policies.Settings(q)
		signs := []bool{
			q.Trend.Growing(),
			q.Ready.Value > 0 && (settings.MaxBytes.Known || nearLimit(q.Ready.Value, settings.MaxLength)),
			q.Messages.Value > q.Ready.Value,
			len(q.Trend) < watched,
			settings.DeadLetterExchange.Known || settings.MessageTTL.Known,
		}
		if rank := slices.Index(signs, true); rank >= 0 {
			found = append(found, suspect{q, rank})
		}
	}
	slices.SortStableFunc(found, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.Messages.Value, a.Messages.Value))
	})
	return found
}

// nextRound shares a round between the ranks, so that a hundred growing queues do not hide a stuck one.
// Within a rank, those that have waited longest go first, and those at risk are a rank of their own.
func nextRound(all []suspect, verdicts map[cluster.QueueID]cluster.Verdict, now time.Time) (round []cluster.QueueID) {
	due := slice.Filter(all, func(s suspect) bool {
		verdict := verdicts[s.QueueID]
		return verdict.Risk.Kind != "" || !verdict.MeantToFill && s.rank != emptyRank || now.Sub(verdict.At) >= restingFor
	})
	slices.SortStableFunc(due, func(a, b suspect) int { return verdicts[a.QueueID].At.Compare(verdicts[b.QueueID].At) })
	ranks := slice.GroupBy(due, func(s suspect) int {
		if verdicts[s.QueueID].Risk.Kind != "" {
			return -1
		}
		return s.rank
	})
	for turn := 0; len(round) < min(len(due), perRound); turn++ {
		for _, rank := range slice.Keys(ranks) {
			if turn < len(ranks[rank]) {
				round = append(round, ranks[rank][turn].QueueID)
			}
		}
	}
	return round[:min(len(round), perRound)]
}
