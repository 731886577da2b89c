package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Role is what a queue that dead-letters is for. The two kinds can have the very same settings.
type Role string

const (
	// Work is read by consumers, and dead-letters what they reject or do not take in time.
	Work Role = "work"
	// Retry is read by nobody: every message waits until it expires, and goes on.
	Retry Role = "retry"
)

// findRoles takes the map file's word, else what consumers show or once showed, and only then guesses.
func (l *layoutBuilder) findRoles() {
	recorded, chosen := map[cluster.QueueID]Role{}, map[cluster.QueueID]Role{}
	for _, m := range l.records {
		for queue, role := range m.Roles {
			recorded[cluster.QueueID{Vhost: m.Vhost, Name: queue}] = role
		}
	}
	for _, choice := range cmp.Or(l.in.Map, &Map{}).Groups {
		if choice.Role != nil {
			chosen[cluster.QueueID{Vhost: choice.Vhost, Name: choice.Queue}] = *choice.Role
		}
	}
	for _, g := range l.Groups {
		switch {
		case !g.settings.DeadLetterExchange.Known:
		case chosen[g.id()] != "":
			g.Role = chosen[g.id()]
		case g.consumed():
			g.Role = Work
		case recorded[g.id()] != "":
			g.Role = recorded[g.id()]
		default:
			g.Role, g.guessed = l.guessRole(g), true
		}
	}
}

// consumed is true if the queue has a consumer, or one of those with which it shares the work has.
func (g *Group) consumed() bool {
	return g.Consumers.Value > 0 || g.onlyShared && slices.ContainsFunc(g.shares[0].groups, func(other *Group) bool {
		return other.Consumers.Value > 0 && other.settings == g.settings
	})
}

// guessRole gives nothing where either is likely. That nobody reads a queue proves little: its consumers may be down.
func (l *layoutBuilder) guessRole(g *Group) Role {
	ttl, named := g.settings.MessageTTL, cluster.NamedForWaiting(g.Queue)
	if ttl.Known && ttl.Value == 0 || !ttl.Known && !named {
		return Work
	}
	targets := l.deadLetterTargets(g)
	toWork := slices.DeleteFunc(slices.Clone(targets), cluster.NamedForDeadLetters)
	sendsBack := func(name string) bool {
		other := l.group(g.Vhost, name)
		works := other != nil && (other.consumed() || !other.settings.MessageTTL.Known && !cluster.NamedForWaiting(name))
		return works && slices.Contains(l.deadLetterTargets(other), g.Queue)
	}
	switch {
	case named && (len(toWork) > 0 || len(targets) == 0), ttl.Known && slices.ContainsFunc(toWork, sendsBack):
		return Retry
	case ttl.Known:
		return ""
	}
	return Work
}

// deadLetterTargets are the queues that a queue's dead letters can reach. Many share a route, which is followed once.
func (l *layoutBuilder) deadLetterTargets(g *Group) []string {
	if !g.settings.DeadLetterExchange.Known {
		return nil
	}
	keys := l.walker.router.DeadLetterKeys(g.id(), g.settings)
	route := [3]string{g.Vhost, g.settings.DeadLetterExchange.Value, fmt.Sprintf("%q", keys)}
	if _, followed := l.deadLetterQueues[route]; !followed {
		l.deadLetterQueues[route] = l.walker.router.DeadLetterQueues(g.id(), g.settings)
	}
	return l.deadLetterQueues[route]
}

// roleToKeep is what a map file or a record says of the role: nil where nobody
// would doubt it, and empty for a guess, which later evidence must be able to overturn.
func (g *Group) roleToKeep() *Role {
	doubtful := g.settings.MessageTTL.Known || g.Role == Retry || cluster.NamedForWaiting(g.Queue)
	switch {
	case !g.settings.DeadLetterExchange.Known || !doubtful:
		return nil
	case g.guessed:
		return new(Role)
	}
	return &g.Role
}

// queueProposals words the decisions about one queue.
type queueProposals struct {
	*layoutBuilder
	g *Group
	// owner names the extra topics. The queues of a shared group have theirs in common.
	owner, ttl string
}

func (l *layoutBuilder) proposeForQueue(g *Group) {
	if len(g.sources) == 0 {
		return
	}
	p := queueProposals{l, g, g.Queue, text.Duration(time.Duration(g.settings.MessageTTL.Value) * time.Millisecond)}
	if g.onlyShared {
		p.owner = g.shares[0].Exchange
	}
	if g.queue.Arguments.Int("x-max-priority").Value > 0 {
		topic := l.extraTopic(g.Vhost, p.owner, "priority", "urgent messages")
		p.add("priorities", topic, "Kafka has no priorities: messages come in the order published. Publish urgent ones to "+
			"%s, and give that topic consumers of its own.", topic)
	}
	switch {
	case !g.settings.DeadLetterExchange.Known:
		p.expiry("")
	case g.Role == Work:
		p.work()
	case g.Role == Retry:
		p.retry()
	default:
		p.ask()
	}
}

func (p queueProposals) add(kind, topic, format string, args ...any) {
	d := Decision{kind, p.g.Vhost, p.owner, fmt.Sprintf(format, args...), topic, p.g.sources}
	if said := [3]string{d.Vhost, d.Subject, d.Proposal}; !p.g.onlyShared || !p.proposed[said] {
		p.proposed[said] = p.g.onlyShared
		p.propose(d)
	}
}

// onward words where the queue's dead letters go.
func (p queueProposals) onward() string {
	to, key := p.g.settings.DeadLetterExchange.Value, p.g.settings.DeadLetterRoutingKey
	switch {
	case to == "" && key.Known:
		return "the queue " + key.Value
	case to == "":
		return "the queue that their routing key names"
	case p.exchange(p.g.Vhost, to) == nil && !builtIn(to):
		return to + ", which is not declared"
	}
	return to
}

func (p queueProposals) expiry(deadLetters string) {
	late := "skips records older than that"
	if deadLetters != "" {
		late = "takes each record as soon as it can, and writes one that is older than that to " + deadLetters
	}
	switch ttl := p.g.settings.MessageTTL; {
	case !ttl.Known:
	case ttl.Value == 0:
		p.add("expiry", "", "Messages expire unless a consumer is ready for them at once. Kafka keeps them: choose an age, "+
			"and the consumer %s.", late)
	default:
		p.add("expiry", "", "Messages expire after %s. Kafka keeps them: the consumer %s.", p.ttl, late)
	}
}

func (p queueProposals) work() {
	topic, readers := p.extraTopic(p.g.Vhost, p.owner, "dead-letter", "dead letters"), ""
	p.expiry(topic)
	if targets := slice.Filter(p.deadLetterTargets(p.g), func(q string) bool { return q != p.g.Queue }); len(targets) > 0 {
		readers = " Whatever takes the place of " + text.List(targets, 3) + " must read that topic too."
	}
	p.add("dead-letters", topic, "Rejected messages go to %s. Kafka has no reject: the consumer writes them to the "+
		"dead-letter topic %s and commits past them.%s", p.onward(), topic, readers)
}

func (p queueProposals) retry() {
	suffix, wait, due := "retry", "for their own expiration", "has expired"
	if p.g.settings.MessageTTL.Known {
		suffix, wait, due = "retry-"+p.ttl, p.ttl, "is "+p.ttl+" old"
	}
	next := "the topics of " + p.g.settings.DeadLetterExchange.Value
	if p.g.settings.DeadLetterExchange.Value == "" {
		next = "a topic that only that queue's group reads"
	}
	topic := p.extraTopic(p.g.Vhost, p.owner, suffix, "retries")
	says := []string{fmt.Sprintf("Messages wait %s and then go to %s. Write them to the retry topic %s; its "+
		"consumer waits until each %s and writes it to %s. A retried message comes after later ones of its key.",
		wait, p.onward(), topic, due, next)}
	if p.g.guessed {
		says = append(says, "If consumers do read this queue, give it role = 'work' in the map file.")
	}
	p.add("retry", topic, "%s", strings.Join(says, " "))
}

func (p queueProposals) ask() {
	unknown := "A definitions file does not show consumers; the live cluster may"
	if p.Live && p.g.Consumers.Known {
		unknown = "It has no consumer now, but one may be down, or poll"
	} else if p.Live {
		unknown = "Its consumers could not be read"
	}
	p.propose(Decision{"work-or-retry", p.g.Vhost, p.g.Queue, fmt.Sprintf("Do consumers read this queue? Messages that "+
		"stay for %s go to %s. %s. If they do, give it role = 'work' in the map file, for expiry and a dead-letter topic. "+
		"If messages only pass their time here, give it role = 'retry'.", p.ttl, p.onward(), unknown), "", p.g.sources})
	for _, x := range p.g.sources {
		x.asked = append(x.asked, p.g.Queue)
	}
}
