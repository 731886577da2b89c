package cluster

import (
	"slices"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// LagRemedy is what to do about a reader that lags.
const LagRemedy = "Make the reader faster, or restart it if it reads nothing. " +
	"What the stream's retention deletes before it is read is lost to that reader."

func streamRisks(s *Snapshot) []Risk { return append(lagRisks(s), unknownLagRisks(s)...) }

func lagRisks(s *Snapshot) []Risk {
	risk := Risk{Kind: "stream-lag", Severity: Warning, Headline: "stream reader behind", Remedy: LagRemedy}
	for _, stream := range s.Streams {
		lagging := slice.Filter(stream.Readers, func(r StreamReader) bool { return r.Lagging })
		if len(lagging) == 0 {
			continue
		} else if _, exists := s.Queue(stream.QueueID); !exists {
			continue
		}
		worst := lagging[0]
		detail := worst.Who() + " is " + worst.Behind()
		if worst.Rate == Known(0.0) {
			detail += ", and reads nothing"
		}
		if more := len(lagging) - 1; more > 0 {
			detail += "; " + text.CountVerb(more, "more reader", "lags", "lag")
		}
		risk.Summary = stream.String() + ": its reader " + worst.Name + " is " + worst.Behind()
		risk.Queues = append(risk.Queues, QueueRisk{QueueID: stream.QueueID, Detail: detail})
	}
	if n := len(risk.Queues); n == 0 {
		return nil
	} else if n > 1 {
		risk.Summary = text.Count(n, "stream") + " have readers that are far behind"
	}
	return []Risk{risk}
}

// unknownLagRisks keeps a reader that has stopped from passing for one that is level.
func unknownLagRisks(s *Snapshot) []Risk {
	risk := Risk{
		Kind: Unread, Severity: Notice, Headline: "stream lag not read",
		Remedy: "Only the nodes know the lag of an AMQP reader: give warren a node command.",
	}
	for _, stream := range s.Streams {
		unsure := func(r StreamReader) bool { return r.Stuck && !r.Lagging && (!r.Lag.Known || r.AtLeast) }
		if i := slices.IndexFunc(stream.Readers, unsure); i >= 0 {
			detail := stream.Readers[i].Who() + " has filled its prefetch, and acknowledges nothing"
			risk.Queues = append(risk.Queues, QueueRisk{QueueID: stream.QueueID, Detail: detail})
		}
	}
	if len(risk.Queues) == 0 {
		return nil
	}
	risk.Summary = text.CountVerb(len(risk.Queues), "stream", "has", "have") + " a stalled reader whose lag is not known"
	return []Risk{risk}
}

// retentionRisks takes a pass over every queue.
func retentionRisks(s *Snapshot) []Risk {
	if !s.Has(PartPolicies) {
		return nil
	}
	risk := Risk{
		Kind: "stream-unbounded", Severity: Notice, Headline: "stream without retention",
		Remedy: "A stream keeps what has been read, until the disk is full. Give it max-age or max-length-bytes by a policy.",
	}
	var policies *PolicySet
	for i := range s.Queues {
		if q := &s.Queues[i]; q.Type == Stream {
			if policies == nil {
				policies = s.CompilePolicies()
			}
			if !policies.Retention(q).Bounded() {
				risk.Queues = append(risk.Queues, QueueRisk{QueueID: q.QueueID, Detail: "holds " + Amount(q.Messages, "message")})
			}
		}
	}
	if len(risk.Queues) == 0 {
		return nil
	}
	risk.Summary = text.CountVerb(len(risk.Queues), "stream",
		"has no retention, and grows for ever", "have no retention, and grow for ever")
	return []Risk{risk}
}
