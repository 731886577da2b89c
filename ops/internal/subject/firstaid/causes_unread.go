package firstaid

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// unread is the cause, if there is any, for a queue whose messages nobody takes. What it is for decides that.
func (p *diagnoser) unread(purpose Purpose) *Cause {
	if p.hasReaders() || p.Ready.Value == 0 {
		return nil
	}
	switch purpose {
	case ForWaiting:
		return p.expiredBehindHead()
	case ForDeadLetters:
		return p.deadLettersArrive()
	case ForLink:
		return p.absentDownstream()
	case ForPlugin:
		return p.offlineSession()
	case ForWarren:
		return p.ownUnread()
	default:
		return p.noConsumers()
	}
}

// ifGrowing is the severity of what is often meant for as long as it stands still.
func (p *diagnoser) ifGrowing(severity cluster.Severity) cluster.Severity {
	if p.growing() {
		return severity
	}
	return ""
}

// filling is the evidence of a queue without consumers.
func (p *diagnoser) filling() string {
	evidence := fmt.Sprintf("It has 0 consumers and %s.", text.Count(p.Ready.Value, "ready message"))
	if in := p.samples.pace(p.samples.Published); in > 0 && p.samples.rises(p.samples.Published, minSpan) > 1 {
		evidence += " Publishers send " + perSecond(in) + "."
	}
	return evidence
}

func (p *diagnoser) noConsumers() *Cause {
	cause := &Cause{
		Kind: NoConsumers, Summary: "The queue has no consumers", Evidence: p.filling(),
		Remedy:   "Start its consumers. If they now read another queue, move takes these messages there.",
		severity: p.ifGrowing(cluster.Warning),
	}
	if p.expires() && !p.queue.AutoDelete {
		cause.severity = cluster.Warning
	}
	if ttl := p.settings.MessageTTL; ttl.Known {
		cause.Evidence += fmt.Sprintf(" After %s a message is %s.", milliseconds(ttl.Value), p.onDeath())
	} else if p.couldWait() && p.Ages == nil {
		cause.Evidence += " If each has an expiration, it is a delay queue and all is well; with a node command warren " +
			"can tell."
	}
	if finished := p.Flow.Finished(); finished > 0 && p.Flow.Polls.Total.Value > finished/2 {
		cause.Remedy = "A client polls this queue, and has not lately. Unless it runs on a schedule, see that it is alive."
	}
	return cause
}

// onDeath is what a queue does with a message that expires, overflows or is rejected.
func onDeath(s cluster.Settings) string {
	if s.DeadLetterExchange.Known {
		return "dead-lettered"
	}
	return "dropped"
}

// onDeath also knows of dead letters that no queue can take.
func (p *diagnoser) onDeath() string {
	if missing := p.noRoute(); missing != "" {
		return "dropped, since " + missing
	}
	return onDeath(p.settings)
}

func milliseconds(n int64) string { return text.Duration(time.Duration(n) * time.Millisecond) }

func bareNames(ids []cluster.QueueID) string {
	return text.List(slice.Map(ids, func(id cluster.QueueID) string { return id.Name }), mostNeighbours-1)
}

func (p *diagnoser) deadLettersArrive() *Cause {
	if !p.growing() {
		return nil
	}
	h, from := p.samples, p.dying()
	cause := &Cause{
		Kind: DeadLettersArrive, Summary: "Dead letters keep arriving",
		Evidence: fmt.Sprintf("It holds %s, and gains %s.", text.Count(p.Ready.Value, "message"),
			perSecond(max(h.rate(h.Ready, max(h.counting(h.Ready), step)), p.queue.Trend.Rate().Value))),
		Remedy:   "Find out from the consumers' logs why they fail. Once that is mended, replay sends the messages back.",
		severity: cluster.Warning, follows: from,
	}
	if len(from) > 0 {
		cause.Evidence += " They are rejected, expire or overflow in " + bareNames(from) + "."
	}
	return cause
}

func (p *diagnoser) offlineSession() *Cause {
	if strings.HasPrefix(p.Name, "mqtt-will-") { // it waits out the will's delay
		return nil
	}
	return &Cause{
		Kind: OfflineSession, Summary: "Its MQTT client is offline",
		Evidence: p.filling() + " The MQTT plugin keeps them for the client's session.",
		Remedy: "The client gets them when it connects again. If it may stay away for long, " +
			"bound the queue with set-policy.",
		severity: p.ifGrowing(cluster.Notice),
	}
}

// ownUnread is for the queues that warren makes. Most keep messages on purpose, and a tap has to be read.
func (p *diagnoser) ownUnread() *Cause {
	for prefix, reader := range map[string]string{
		"dr.tap.":  "The standby's link is not reading this tap. `warren dr status` says why.",
		"kafka.":   "Start `warren kafka bridge`; `warren kafka status` says where the move stands.",
		"holding.": "A migration holds messages here. If its run has stopped, `warren runs` shows how to resume it.",
	} {
		if strings.HasPrefix(p.Name, cluster.RecordPrefix+prefix) {
			cause := p.noConsumers()
			cause.Remedy = reader
			return cause
		}
	}
	return nil
}

// mayWait reports whether the queue, if nobody reads it, could be one in which messages wait out a delay.
func (p *diagnoser) mayWait() bool {
	return p.settings.DeadLetterExchange.Known && p.Ready.Value > 0 && !celeryLevel.MatchString(p.Name) &&
		(cluster.NamedForWaiting(p.Name) || !p.everWorked())
}

// noRoute says why no queue can take this one's dead letters, or is "" if one can or it cannot be told.
func (p *diagnoser) noRoute() string {
	d, exchange, key := p.evidence.routing(), p.settings.DeadLetterExchange, p.settings.DeadLetterRoutingKey
	if d == nil || !exchange.Known {
		return ""
	}
	reached := d.DeadLetterQueues(p.QueueID, p.settings)
	// Only a rejected one may come back.
	if len(reached) > 1 || len(reached) == 1 && (reached[0] != p.Name || p.hasReaders()) {
		return ""
	}
	switch _, exists := d.Table(p.Vhost, exchange.Value); {
	case len(reached) == 1:
		return "they would come back to this queue, which the broker does not allow"
	case len(d.targets[routeOf(p.Vhost, p.settings)]) > 0:
		keys := slice.Map(d.DeadLetterKeys(p.QueueID, p.settings), strconv.Quote)
		return fmt.Sprintf("no binding of the exchange %s matches their key, %s", exchange.Value, text.List(keys, 3))
	case exchange.Value == "":
		return "the queue " + key.Value + " does not exist"
	case !exists:
		return "the exchange " + exchange.Value + " does not exist"
	case key.Known:
		return fmt.Sprintf("no binding of the exchange %s matches the key %q", exchange.Value, key.Value)
	}
	return "no queue is bound to the exchange " + exchange.Value
}

// feedsByKey reports whether messages may have keys that no binding shows: the default exchange's way back.
func (p *diagnoser) feedsByKey() bool {
	return p.settings.DeadLetterExchange == cluster.Known("") && !p.settings.DeadLetterRoutingKey.Known &&
		len(p.evidence.routing().Into(p.Vhost, cluster.ToQueue, p.Name)) > 0
}

// jammed tells dead letters that stay from those that are only on their way.
func (p *diagnoser) jammed() bool {
	h := p.samples
	held := func(ago time.Duration) int64 {
		return h.at(h.Messages, ago) - h.at(h.Ready, ago) - h.at(h.Unacked, ago)
	}
	return h.since(lately, func(ago time.Duration) bool {
		return held(ago) > 0 &&
			held(ago) >= held(ago+step)
	}) >= minSpan+step
}

func (p *diagnoser) deadLetterTarget(purpose Purpose) *Cause {
	const retried = " The broker tries again every three minutes, and loses none."
	missing, held := p.noRoute(), p.DeadLetters.Value
	cause := &Cause{
		Kind: DeadLetterTarget, Summary: "Dead letters have nowhere to go: " + missing, severity: cluster.Warning,
		gist:   missing,
		Remedy: "Declare or bind what is missing, or give the queue another dead-letter exchange with set-policy.",
		Evidence: fmt.Sprintf("It holds %s until another queue has taken them. They count towards its limit, "+
			"and no consumer or move can reach them.", text.Count(held, "dead letter")),
	}
	refusing := slice.Filter(p.targets(), func(id cluster.QueueID) bool {
		target, ok := p.evidence.examine(id)
		return ok && (target.queue.Stopped() || target.settings.Overflow != cluster.DropHead && target.lengthLimit() != nil)
	})
	switch {
	case missing != "" && held > 0:
		cause.Remedy += retried
	case missing != "" && purpose == ForWaiting && p.Ready.Value > 0 && !p.feedsByKey():
		cause.Evidence = fmt.Sprintf("It has %s waiting, and each is dropped when its time is up.",
			text.Count(p.Ready.Value, "message"))
	case held == 0 || !p.jammed():
		return nil
	case len(refusing) > 0:
		cause.Summary, cause.follows = "Dead letters are refused by "+bareNames(refusing), refusing
		cause.Remedy = "Make room in " + bareNames(refusing) + ", or bring it back." + retried
	case p.settings.DeadLetterRoutingKey.Known:
		cause.Summary = "Dead letters wait to be sent again"
		cause.Remedy = "They have a route now, and may have had none when they died." + retried
	default:
		cause.Summary = "Dead letters are not taken by any queue"
		cause.Evidence += " Each keeps its own routing key."
		cause.Remedy = "Unless you have just done so, bind a queue for their keys, or set a dead-letter-routing-key " +
			"with set-policy." + retried
	}
	return cause
}

// standing reports whether nothing has left a waiting queue lately, as when its head holds the others back.
func (p *diagnoser) standing() bool {
	h := p.samples
	return p.Ready.Value > 1 && h.counting(h.Ready) >= 2*step && h.gain(h.Ready, 2*step) >= 0 &&
		h.at(h.Ready, 0) >= h.at(h.Ready, minSpan)+h.gain(h.Published, minSpan)/2
}

func (p *diagnoser) expiredBehindHead() *Cause {
	if p.Ages == nil || p.Ages.Expired.Value == 0 {
		return nil
	}
	head := "has no expiration, so they wait for ever"
	if left := p.Ages.HeadExpires; left.Known {
		head = "is due in " + text.Duration(left.Value)
	}
	return &Cause{
		Kind: ExpiredBehindHead, Summary: "Expired messages wait behind one that is not due", severity: cluster.Warning,
		Evidence: fmt.Sprintf("At least %s past %s expiration. A message expires only at the head, and the head %s.",
			text.CountVerb(p.Ages.Expired.Value, "message", "is", "are"),
			text.Agree(p.Ages.Expired.Value, "its", "their"), head),
		Remedy: "Take the head out, with move --limit 1, and they go on at once. For good, use one queue for each delay.",
	}
}

// unseenHead is a note on a queue in which expired messages could be waiting unnoticed.
func (p *diagnoser) unseenHead(purpose Purpose) []string {
	if purpose != ForWaiting || p.settings.MessageTTL.Known || !p.standing() || p.Ages != nil && p.Ages.Expired.Known {
		return nil
	}
	return []string{"None has left lately. A message expires only at the head, so one with a long expiration holds " +
		"back all that are behind it. With a node command warren can tell whether that is so."}
}

// resting describes a queue whose messages nobody reads, and with which nothing is wrong. It is "" for any other.
func (p *diagnoser) resting(purpose Purpose) string {
	holds := text.Count(p.Ready.Value, "message")
	switch {
	case p.hasReaders() || p.Ready.Value == 0:
		return ""
	case purpose == ForWaiting:
		delay, onward := "their own expirations", "are dead-lettered"
		if ttl := p.settings.MessageTTL; ttl.Known {
			delay = "a TTL of " + milliseconds(ttl.Value)
		}
		if targets := p.targets(); len(targets) > 0 && !celeryLevel.MatchString(p.Name) {
			onward = "go on to " + bareNames(targets)
		}
		return fmt.Sprintf("messages wait here for %s, and then %s; it holds %s", delay, onward, holds)
	case purpose == ForDeadLetters:
		said := "it keeps " + text.Count(p.Ready.Value, "dead letter")
		if from := p.dying(); len(from) > 0 {
			said += " of " + bareNames(from)
		}
		return said + ", and is not growing; replay sends them back"
	case slices.Contains([]Purpose{ForWarren, ForPlugin}, purpose):
		return "it keeps " + holds + " on purpose"
	}
	return ""
}
