package firstaid

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// suspects picks the few queues that are most worth a diagnosis, from their counts alone: those that
// grow, are full or have messages in consumers' hands, and then the longest of those whose trend is not known yet.
func suspects(s *cluster.Snapshot) []cluster.QueueID {
	const most, watched = 10, 4
	var growing, filled, held, unwatched []*cluster.Queue
	policies := s.CompilePolicies()
	for i := range s.Queues {
		switch q := &s.Queues[i]; {
		case q.Messages.Value == 0 || s.MeantToFill(q):
		case q.Trend.Growing():
			growing = append(growing, q)
		case q.Ready.Value > 0 && full(q, policies.Settings(q)):
			filled = append(filled, q)
		case q.Unacked.Value > 0:
			held = append(held, q)
		case len(q.Trend) < watched:
			unwatched = append(unwatched, q)
		}
	}
	var ids []cluster.QueueID
	for _, group := range [][]*cluster.Queue{growing, filled, held, unwatched} {
		slices.SortStableFunc(group, func(a, b *cluster.Queue) int { return cmp.Compare(b.Messages.Value, a.Messages.Value) })
		// A group may not crowd out the next: ten growing queues would hide a stuck one.
		for _, q := range group[:min(len(group), max(most-len(ids), most/3))] {
			ids = append(ids, q.QueueID)
		}
	}
	return ids
}

// full is also true under a limit in bytes, which the listing does not count.
func full(q *cluster.Queue, settings cluster.Settings) bool {
	return settings.MaxBytes.Known || nearLimit(q.Ready.Value, settings.MaxLength)
}

// listed are the causes that become risks, worst first. A stopped queue is a risk without any diagnosis.
var listed = []struct {
	kind                   Kind
	headline, many, remedy string
}{
	{LengthLimit, "queue full", "are at their length limit",
		"Add consumers, raise the limit, or make room by moving messages to another queue."},
	{BlockedConsumers, "blocked consumer", "have consumers that an alarm blocks",
		"Clear the alarm, or start consumers that do not publish."},
	{StuckSingleActive, "stuck consumer", "have a stuck single active consumer",
		"Restart the consumer or close its connection: the next one then takes over."},
	{StuckConsumers, "stuck consumer", "have stuck consumers",
		"Restart the consumer or close its connection: what it holds goes back to the queue."},
	{RedeliveryLoop, "redelivery loop", "are in a redelivery loop",
		"Stop the consumer that gives messages back, before a delivery limit drops them. Its log may say why."},
	{NoConsumers, "no consumers", "grow with no consumers",
		"Start the consumers. If nobody wants the messages, purge or delete the queue."},
	{SlowConsumers, "slow consumers", "have consumers that are too slow",
		"Add consumers, or make them faster."},
}

// Explain puts the causes that were found among a cluster's risks, in the place
// of the bare news that a backlog grows. It leaves risks as they are.
func Explain(s *cluster.Snapshot, risks []cluster.Risk, diagnoses []Diagnosis) []cluster.Risk {
	if len(diagnoses) == 0 {
		return risks
	}
	var causes []cluster.Risk
	explained := map[cluster.QueueID]bool{}
	for _, l := range listed {
		risk := cluster.Risk{Kind: string(l.kind), Severity: cluster.Warning, Headline: l.headline, Remedy: l.remedy}
		for _, d := range diagnoses {
			q, exists := s.Queue(d.QueueID)
			if !exists || len(d.Causes) == 0 || d.Causes[0].Kind != l.kind || !pressing(q, d) {
				continue
			}
			explained[d.QueueID] = true
			risk.Queues = append(risk.Queues, cluster.QueueRisk{QueueID: d.QueueID, Detail: brief(d)})
			risk.Summary = d.String() + ": " + text.LowerFirst(d.Causes[0].Summary)
		}
		if n := len(risk.Queues); n > 1 {
			risk.Summary = text.Count(n, "queue") + " " + l.many
		}
		if len(risk.Queues) > 0 {
			causes = append(causes, risk)
		}
	}
	var rest []cluster.Risk
	for _, risk := range risks {
		if risk.Kind == cluster.Growing.String() && len(explained) > 0 {
			all := len(risk.Queues)
			risk.Queues = slice.Filter(risk.Queues, func(q cluster.QueueRisk) bool { return !explained[q.QueueID] })
			if n := len(risk.Queues); n == 0 {
				continue
			} else if n < all {
				risk.Summary = text.CountVerb(n, "more queue", "has a growing backlog", "have growing backlogs")
			}
		}
		rest = append(rest, risk)
	}
	after := slices.IndexFunc(rest, func(r cluster.Risk) bool {
		return r.Severity == cluster.Notice || r.Kind == cluster.Growing.String()
	})
	if after < 0 {
		after = len(rest)
	}
	return slices.Insert(rest, after, causes...)
}

// pressing leaves out what is often meant: a dead-letter queue that nobody reads, or a long job with nothing behind it.
func pressing(q *cluster.Queue, d Diagnosis) bool {
	growing := d.growing || q.Trend.Growing()
	switch d.Causes[0].Kind {
	case NoConsumers:
		return growing
	case StuckConsumers, StuckSingleActive:
		return d.Ready.Value > 0 || growing
	default:
		return true
	}
}

// brief begins with what a narrow screen must not cut off.
func brief(d Diagnosis) string {
	cause := d.Causes[0]
	figures := text.Number(d.Ready.Value) + " ready, " + text.Number(d.Unacked.Value) + " unacked"
	switch {
	case len(cause.Culprits) > 0:
		return cmp.Or(cause.Culprits[0].Name, cause.Culprits[0].Host, "a client") + "; " + figures
	case cause.MoreConsumers > 0:
		return "needs " + text.Count(cause.MoreConsumers, "more consumer") + "; " + figures
	}
	return figures
}
