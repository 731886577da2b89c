package dr

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// A standby closes the channel on a message above its max_message_size. The link starts again, and meets it again.

const checkSize = "message-size"

// 4.x takes its limit from the environment once, as it boots.
const sizeFunction = "fun() -> persistent_term:get(max_message_size, " +
	"application:get_env(rabbit, max_message_size, 536870912)) end"

// readSizeLimits asks a node of each cluster that has a node command, since the management API does not tell.
// That takes a second, so what the record remembers stands unless it calls for a warning.
func readSizeLimits(ctx context.Context, c *observe.Clusters, o plan.Observation, vhost string) {
	if p := newPair(o, vhost); p.record.Version > 0 && !p.standbyTakesLess() {
		return
	}
	var wg sync.WaitGroup
	for _, side := range o.Sides {
		if conn, err := c.Conn(side.Target); err == nil && side.Reachable() {
			wg.Go(func() {
				// Without an answer, the plan says that it assumes the default.
				_ = conn.Tools.Eval(ctx, nodecmd.QuestionLimit, side.Overview.Node, &side.Overview.MaxMessageSize, sizeFunction)
			})
		}
	}
	wg.Wait()
}

// sizeLimit is a site's max_message_size, with words that say how sure that is.
func (p *pair) sizeLimit(s *site) (int64, string) {
	if asked := s.Overview.MaxMessageSize; asked.Known {
		return asked.Value, text.Bytes(asked.Value)
	}
	if earlier := p.record.site(s.role).MaxMessageSize; earlier > 0 {
		return earlier, text.Bytes(earlier) + " (when last asked)"
	}
	usual := s.version.MaxMessageSize()
	return usual, fmt.Sprintf("%s (the default of %s)", text.Bytes(usual), s.version)
}

func (p *pair) standbyTakesLess() bool {
	here, _ := p.sizeLimit(p.primary)
	there, _ := p.sizeLimit(p.standby)
	return p.primary.Reachable() && there < here
}

// checkSizeLimits warns where the primary takes messages that the standby does not.
func (p *planner) checkSizeLimits(consequence string) {
	if !p.standbyTakesLess() {
		return
	}
	limit, here := p.sizeLimit(p.primary)
	_, there := p.sizeLimit(p.standby)
	remedy := fmt.Sprintf("if messages can be that large, set max_message_size = %d on %s, and restart its nodes",
		limit, p.standby)
	if !p.primary.NodeCommand || !p.standby.NodeCommand {
		remedy += ". With a node command, warren reads the real limits"
	}
	p.Warn(checkSize, remedy, "%s takes messages of up to %s, and %s only %s. %s",
		p.primary, here, p.standby, there, consequence)
}

// failsOnSize reports whether a link may be down on a message that is too large. Its reason names the size at only
// some of its attempts. At the others it found its channel dead, or says what it does of any closed connection.
func (p *pair) failsOnSize(l link) bool {
	return !l.running() && p.primary.depth(l.source) != cluster.Known[int64](0) &&
		(strings.Contains(l.Reason, "is larger than") || strings.HasPrefix(l.Reason, "noproc") ||
			l.Reason == "needed a restart" && p.standbyTakesLess())
}

// checkSizes blocks on the links that fail on a large message, and on what was taken out of their way.
func (p readiness) checkSizes() {
	var choked, lacking objects
	for _, l := range p.links {
		if p.failsOnSize(l) {
			choked.about(p.primary.id(l.queue()), "%s", l.state())
		}
	}
	p.flag(plan.Block, checkSize, choked, "link",
		"raise max_message_size there. Or let `warren dr protect` set such copies aside, so that the others flow; "+
			"in move mode, take the message from its queue",
		"Failing on a message, probably one that is too large for %s", p.standby)
	for _, q := range p.record.Queues {
		aside, ok := p.primary.queue(oversizedName(&p.record, q.Name))
		if ok && aside.Messages != cluster.Known[int64](0) {
			lacking.about(aside.QueueID, "%s", messages(aside.Messages))
		}
	}
	p.flag(plan.Block, "too-large", lacking, "queue",
		"once the primary's consumers are past those messages, delete their copies with `warren dr clean QUEUE`",
		"Too large for %s, which lacks them, and set aside on %s", p.standby, p.primary)
}

// oversizedName has the serial of no change of roles on this primary: a failback sets aside only on the standby.
func oversizedName(r *pairRecord, queue string) string { return asideName(Undelivered, r.Began, queue) }

// clearOversized clears the way of a copying link. It stops first, so that the other messages stay in order.
func (p *protection) clearOversized(l link) []plan.Step {
	to := oversizedName(&p.next, l.queue())
	p.asideQueues[p.primary] = append(p.asideQueues[p.primary], to)
	return []plan.Step{
		p.shovels(p.standby).unlink(l, false),
		p.primary.step(setAsideOversized{p.guard, l.source.Name, to},
			"Set what is too large for %s aside in %s", p.standby, to),
	}
}
