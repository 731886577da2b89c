package firstaid

import (
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// throughout reports whether more than a share of some messages went missing in each half of the last half minute.
// One half is not enough: the broker's counters are not sampled at the same moment, and a purge happens once.
func (h samples) throughout(share float64, of cluster.Trend, missing func(while time.Duration) int64) bool {
	newer, newerOf := missing(minSpan), h.gain(of, minSpan)
	older, olderOf := missing(lately)-newer, h.gain(of, lately)-newerOf
	return min(newer, older) >= leastGrowth && float64(newer) > share*float64(newerOf) &&
		float64(older) > share*float64(olderOf)
}

// expires reports whether a good part of what is published leaves the queue without being delivered.
func (p *diagnoser) expires() bool {
	h := p.samples
	return p.settings.MessageTTL.Known && p.lengthLimit() == nil && (p.counted() || p.consumerCount() == 0) &&
		h.counting(h.Ready) >= lately && h.throughout(0.2, h.Published, func(while time.Duration) int64 {
		return h.gain(h.Published, while) - h.gain(h.Delivered, while) + h.gain(h.Redelivered, while) - h.gain(h.Ready, while)
	})
}

// tooSlowForTTL is for a backlog that does not grow only because it expires.
func (p *diagnoser) tooSlowForTTL() *Cause {
	if h := p.samples; p.hasReaders() && p.expires() {
		return &Cause{
			Kind: SlowConsumers, Summary: "The consumers are too slow, and messages expire", severity: cluster.Warning,
			Evidence: fmt.Sprintf("Messages arrive at %s and are delivered at %s. The rest are %s after %s.",
				perSecond(h.pace(h.Published)), perSecond(h.pace(h.Delivered)), p.onDeath(),
				milliseconds(p.settings.MessageTTL.Value)),
			Remedy: "Add consumers, or make them faster.",
		}
	}
	return nil
}

// rejects reports whether most deliveries are neither acknowledged, held nor delivered again.
func (p *diagnoser) rejects() bool {
	h := p.samples
	return p.counted() && h.throughout(0.6, h.Delivered, func(while time.Duration) int64 {
		return h.gain(h.Delivered, while) - h.gain(h.Redelivered, while) - h.gain(h.Acked, while) -
			h.gain(h.AutoAcked, while) - h.gain(h.Unacked, while)
	})
}

func (p *diagnoser) rejecting() *Cause {
	if !p.rejects() || p.consumerCount() == 0 {
		return nil
	}
	h := p.samples
	cause := &Cause{
		Kind: RejectingConsumers, Summary: "The consumers reject most messages", severity: cluster.Warning,
		Evidence: fmt.Sprintf("Of %s delivered, %s are acknowledged. The rest are %s.",
			perSecond(h.pace(h.Delivered)), perSecond(h.pace(h.Acked)), p.onDeath()),
		Remedy: "Find out from the consumers' logs why they fail. If you stop them meanwhile, the messages wait here.",
	}
	if p.delaysMore() {
		cause.Summary = "The consumers give most messages back"
		cause.Evidence = fmt.Sprintf("Of %s delivered, %s are acknowledged. The queue delays the rest for a retry.",
			perSecond(h.pace(h.Delivered)), perSecond(h.pace(h.Acked)))
	}
	if len(p.clients) == 1 {
		cause.Culprits = p.clients
	}
	return cause
}
