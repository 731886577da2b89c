package firstaid

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
)

// Purpose is what a queue is for, which decides whether messages that nobody reads are a backlog.
type Purpose string

const (
	ForWork        Purpose = "work"
	ForWaiting     Purpose = "waiting" // messages wait out a delay, and are then dead-lettered on
	ForDeadLetters Purpose = "dead-letters"
	ForLink        Purpose = "link-source"
	ForPlugin      Purpose = "plugin"
	ForWarren      Purpose = "warren"
	ForStream      Purpose = "stream"
)

var celeryLevel = regexp.MustCompile(`(^|_)celery_delayed_\d+$`)

func deadLetterName(id cluster.QueueID) bool { return cluster.NamedForDeadLetters(id.Name) }
func waitingName(id cluster.QueueID) bool    { return cluster.NamedForWaiting(id.Name) }

// deadLettering is where the queues of a Snapshot dead-letter to, worked out a vhost at a time.
type deadLettering struct {
	*cluster.Router
	targets map[deadLetterRoute][]cluster.QueueID
	into    map[cluster.QueueID][]deadLetterRoute
	sources map[deadLetterRoute][]cluster.QueueID
}

// deadLetterRoute is shared by many queues, so it is followed once.
type deadLetterRoute struct {
	vhost         string
	exchange, key cluster.Opt[string]
}

func routeOf(vhost string, s cluster.Settings) deadLetterRoute {
	return deadLetterRoute{vhost, s.DeadLetterExchange, s.DeadLetterRoutingKey}
}

// routing is nil unless the exchanges and bindings were read.
func (e *evidence) routing() *deadLettering {
	if e.routes != nil || !e.Has(cluster.PartExchanges, cluster.PartBindings) {
		return e.routes
	}
	d := &deadLettering{
		cluster.NewRouter(e.Snapshot), map[deadLetterRoute][]cluster.QueueID{}, map[cluster.QueueID][]deadLetterRoute{},
		map[deadLetterRoute][]cluster.QueueID{},
	}
	for i := range e.Queues {
		q := &e.Queues[i]
		settings := e.settingsOf(q)
		if !settings.DeadLetterExchange.Known {
			continue
		}
		route := routeOf(q.Vhost, settings)
		if d.sources[route] = append(d.sources[route], q.QueueID); len(d.sources[route]) > 1 {
			continue
		}
		for _, name := range d.DeadLetterTargets(q.Vhost, settings) {
			target := cluster.QueueID{Vhost: q.Vhost, Name: name}
			d.targets[route], d.into[target] = append(d.targets[route], target), append(d.into[target], route)
		}
	}
	e.routes = d
	return d
}

// mostNeighbours bounds the queues on either side that are looked at: a shared exchange can join thousands.
const mostNeighbours = 4

func (p *diagnoser) others(ids []cluster.QueueID) []cluster.QueueID {
	ids = slice.Filter(ids[:min(len(ids), mostNeighbours+1)], func(id cluster.QueueID) bool { return id != p.QueueID })
	return ids[:min(len(ids), mostNeighbours)]
}

// targets are the first of the queues that take this one's dead letters.
func (p *diagnoser) targets() []cluster.QueueID {
	if d := p.evidence.routing(); d != nil {
		return p.others(d.targets[routeOf(p.Vhost, p.settings)])
	}
	return nil
}

// sources are the first of the queues that dead-letter to this one.
func (p *diagnoser) sources() (ids []cluster.QueueID) {
	d := p.evidence.routing()
	for i := 0; d != nil && i < len(d.into[p.QueueID]) && len(ids) < mostNeighbours; i++ {
		ids = append(ids, p.others(d.sources[d.into[p.QueueID][i]])...)
	}
	return ids[:min(len(ids), mostNeighbours)]
}

// hasReaders reports whether anyone takes messages from the queue. A client that polls is not listed as a consumer.
func (p *diagnoser) hasReaders() bool {
	h := p.samples
	return p.consumerCount() > 0 || h.gain(h.Delivered, minSpan) > 0 || h.rises(h.Polled, cluster.HistorySpan) > 1
}

// everWorked reports whether a client has finished one of its messages since the broker began to count.
func (p *diagnoser) everWorked() bool { return p.Flow.Finished() > 0 }

func (p *diagnoser) purpose() Purpose {
	switch {
	case p.queue.Type == cluster.Stream:
		return ForStream
	case len(p.links()) > 0, definitions.Owner(p.queue) == definitions.Federation:
		return ForLink
	case strings.HasPrefix(p.Name, cluster.RecordPrefix), p.evidence.MeantToFill(p.queue):
		return ForWarren
	case definitions.Owner(p.queue) == definitions.MQTT:
		return ForPlugin
	case p.hasReaders():
		return ForWork
	case p.waits():
		return ForWaiting
	case p.keepsDeadLetters():
		return ForDeadLetters
	}
	return ForWork
}

// waits tells a retry or delay queue from a work queue that has lost its consumers, whose settings can be the same.
func (p *diagnoser) waits() bool {
	ttl := p.settings.MessageTTL
	switch {
	case p.settings.DeadLetterExchange.Known && !p.hasReaders() && celeryLevel.MatchString(p.Name):
		return true
	case !p.couldWait():
		return false
	case ttl.Known:
		return ttl.Value > 0
	case p.Ages != nil && p.Ages.Expired.Known: // each message may have an expiration of its own
		return p.Ages.HeadExpires.Known || p.Ages.Expired.Value > 0
	}
	h := p.samples
	leaving := h.gain(h.Published, lately)-h.gain(h.Ready, lately) > max(h.gain(h.Published, lately)/2, leastGrowth)
	return waitingName(p.QueueID) || !p.settings.Bounded() &&
		(leaving || p.Flow.Publish.Total.Value > 2*p.Messages.Value)
}

// couldWait reports whether the queue's place and past are those of one in which messages wait out a delay.
func (p *diagnoser) couldWait() bool {
	targets := p.targets()
	toWork := slices.DeleteFunc(slices.Clone(targets), deadLetterName)
	if !p.settings.DeadLetterExchange.Known || p.hasReaders() || len(targets) > 0 && len(toWork) == 0 {
		return false
	}
	return waitingName(p.QueueID) || !p.everWorked() && len(toWork) > 0 && !slices.ContainsFunc(toWork, waitingName)
}

// dying are the sources in which messages die, and do not only wait.
func (p *diagnoser) dying() []cluster.QueueID {
	return slices.DeleteFunc(p.sources(), func(id cluster.QueueID) bool {
		if source, ok := p.evidence.examine(id); ok {
			return source.waits() || source.couldWait() && !source.settings.MessageTTL.Known && source.Ready.Value == 0
		}
		return waitingName(id)
	})
}

// keepsDeadLetters relies on the broker counting no dead letter as published.
func (p *diagnoser) keepsDeadLetters() bool {
	fed := len(p.dying()) > 0
	if deadLetterName(p.QueueID) {
		return fed || !p.everWorked()
	}
	return fed && p.samples.gain(p.samples.Published, cluster.HistorySpan) == 0 && len(p.dying()) == len(p.sources())
}
