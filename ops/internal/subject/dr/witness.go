package dr

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

//go:embed witness.erl
var witnessFunction string

// ProofMethod is how a watcher learns that messages are processed.
type ProofMethod string

const (
	OldestMessage ProofMethod = "oldest-message"
	SeenEmpty     ProofMethod = "seen-empty"
)

const (
	// resendLimit is how long after a change of leader a channel may still hand a queue what its tap has long had.
	resendLimit = 15 * time.Second
	// clockStep is the most by which a clock may seem to go back between two readings.
	clockStep = time.Second
)

// raftState is a quorum queue as its leader tells it. Its Term is 0 if that did not answer.
type raftState struct {
	Term, Last, Messages int64
	// Limited is true under a delivery limit. Without one, a message that is requeued becomes the newest.
	Limited bool
	// First is the place of the oldest message in the log, and Arrived and Now are in ms by the leader's clock.
	First, Arrived, Now int64
}

// queueReading is one look at a queue of the primary. Its times are the watcher's; only their differences count.
type queueReading struct {
	began, ended time.Time
	raft         raftState
	// messages are of this moment for a classic queue. A quorum queue's are of the report that had this work.
	messages cluster.Opt[int64]
	work     int64
	// lack says why the oldest message could not be asked for.
	lack string
}

// readQueues looks at some queues, each in the best way that there is.
func readQueues(ctx context.Context, conn *run.Conn, s *site, queues []string) map[string]queueReading {
	var quorum, classic []string
	for _, name := range queues {
		if q, ok := s.queue(name); ok && q.Type == cluster.Quorum {
			quorum = append(quorum, name)
		} else if ok {
			classic = append(classic, name)
		}
	}
	seen, began := map[string]queueReading{}, time.Now()
	states, err := run.AskQueues[raftState](ctx, conn, s.Overview.Node, slice.Map(quorum, s.id), witnessFunction)
	ended, lack := time.Now(), "its leader does not answer the node command"
	if !conn.Tools.Available() {
		lack = lackNodeCommand
	} else if err != nil {
		lack = "the node command fails: " + text.Error(err)
	}
	unanswered := map[string]bool{}
	for _, name := range quorum {
		if state := states[s.id(name)]; state.Term > 0 {
			seen[name] = queueReading{began: began, ended: ended, raft: state, messages: cluster.Known(state.Messages)}
		} else {
			seen[name], unanswered[name] = queueReading{lack: lack}, true
		}
	}
	// What cannot be read proves nothing.
	if began = time.Now(); len(unanswered) > 0 {
		reports, _ := conn.Broker.Reports(ctx, s.vhost)
		for _, r := range reports {
			if unanswered[r.Name] {
				seen[r.Name] = queueReading{began: began, messages: r.Messages, work: r.Work, lack: lack}
			}
		}
	}
	began = time.Now()
	totals, _ := conn.Broker.Totals(ctx, s.vhost, classic)
	for _, name := range classic {
		seen[name] = queueReading{began: began, messages: totals[name].Messages, lack: lackClassic}
	}
	return seen
}

const (
	lackNodeCommand = "the watcher has no node command"
	lackLimit       = "it has no delivery limit"
	lackClassic     = "it is a classic queue"
)

// witness finds the moment before which all that reached one of the primary's queues has left it again.
//
// That tells which copies are processed only while a message reaches the queue when it reaches the tap, and keeps
// its place there. An era is a span in which that holds. What arrived before it, or early in it, proves nothing.
type witness struct {
	era string
	// settled is when the era has become fit to prove. Entries of the log after settledAt are from then on.
	settled   time.Time
	settledAt cluster.Opt[int64]

	// ahead is the least offset that the leader's clock can have had, lately.
	ahead time.Duration
	// The statistics do not say how old they are. But after the work has changed twice, a
	// report is newer than the last look before the first change.
	work               int64
	looked, next, news time.Time
}

// era is a witness's as the record keeps it, for the next watcher and for when a leader answers again.
type era struct {
	Name      string             `json:"era,omitempty"`
	SettledAt cluster.Opt[int64] `json:"settled_at,omitzero"`
}

// eraOf names the circumstances of a queue, which were read after its reading. It is "" while they allow no proof.
func (p *pair) eraOf(q *cluster.Queue, s queueReading, disturbed string) string {
	stem := steps.HoldingPrefix + q.Name
	migrating := func(holding string) bool { return strings.HasPrefix(holding, stem[:min(len(stem), longestName/2)]) }
	cutOff := func(n cluster.Node) bool { return len(n.Partitions) > 0 }
	justStarted := q.Type == cluster.Classic && !p.primary.uptime(q.Leader).Known
	if !s.messages.Known || justStarted || len(p.primary.impaired(q.QueueID, p.primary.id(tapName(q.Name)))) > 0 ||
		slices.ContainsFunc(p.primary.Nodes, cutOff) || slices.ContainsFunc(p.primary.holding, migrating) ||
		p.primary.sifting(q).Unfinished() {
		return ""
	}
	running := slice.Map(p.primary.Nodes, func(n cluster.Node) string { return fmt.Sprint(n.Name, n.Running) })
	return digest(fmt.Sprint(q.Leader, s.raft.Term, s.raft.Limited, running, disturbed))
}

// prove gives the moment that a reading proves, or zero.
func (w *witness) prove(p *pair, q *cluster.Queue, s queueReading, disturbed string, stored *era) time.Time {
	disturbed += p.primary.sifting(q).Run // what it put back seems younger than it is
	name, byLeader := p.eraOf(q, s, disturbed), s.raft.Term > 0
	if name != w.era {
		*w = witness{era: name}
		first := byLeader && stored.Name == ""
		down := slices.ContainsFunc(p.primary.Nodes, func(n cluster.Node) bool { return !n.Running })
		oneLeader := len(p.primary.Nodes) == 1 || first && s.raft.Term == 1 && !down
		// A limit from a policy may be younger than a requeue.
		alwaysLimited := !p.primary.policySet.ForQueue(q.QueueID, q.Type).Definition.Has("delivery-limit")
		switch {
		case byLeader && stored.Name == name && stored.SettledAt.Known:
			w.settledAt = stored.SettledAt
		case first && oneLeader && alwaysLimited && disturbed == "":
			w.settledAt = cluster.Known[int64](0)
		case oneLeader:
			w.settled = s.began
		default:
			w.settled = s.began.Add(resendLimit)
		}
	}
	moment := w.through(s, q.Type == cluster.Quorum)
	if byLeader {
		*stored = era{cmp.Or(name, "none"), w.settledAt}
	}
	return moment
}

func (w *witness) through(s queueReading, quorum bool) (moment time.Time) {
	switch empty := s.messages == cluster.Known[int64](0); {
	case w.era == "":
	case s.raft.Term > 0:
		moment = w.byLeader(s)
	case quorum:
		if reported := w.reported(s); empty {
			moment = reported
		}
	case empty:
		moment = s.began
	}
	if moment.Before(w.settled) && s.raft.First == 0 {
		return time.Time{}
	}
	return moment
}

func (w *witness) byLeader(s queueReading) time.Time {
	r, clock := s.raft, time.UnixMilli(s.raft.Now)
	// A clock that is set back makes old messages look young.
	if least, most := offset(clock, s.ended), offset(clock, s.began); w.ahead != 0 && most < w.ahead-clockStep {
		w.settledAt, w.ahead = cluster.Opt[int64]{}, least
	} else if w.ahead == 0 || least > w.ahead {
		w.ahead = least
	}
	if !w.settledAt.Known && !s.began.Before(w.settled) {
		w.settledAt = cluster.Known(r.Last)
	}
	switch {
	case r.Messages == 0:
		return s.began
	case r.Limited && w.settledAt.Known && r.First > w.settledAt.Value && r.Arrived <= r.Now:
		return s.began.Add(-clock.Sub(time.UnixMilli(r.Arrived)))
	}
	return time.Time{}
}

// reported is a moment that the report in a reading is newer than, or zero.
func (w *witness) reported(s queueReading) time.Time {
	switch {
	case s.work < w.work: // its leader has started again
		w.looked, w.next, w.news = time.Time{}, time.Time{}, time.Time{}
	case s.work > w.work:
		w.news, w.next = w.next, w.looked
	}
	w.work, w.looked = s.work, s.began
	return w.news
}

// method says how a reading proves, and for the lesser way what the better lacks.
func (s queueReading) method() (ProofMethod, string) {
	if s.raft.Limited {
		return OldestMessage, ""
	}
	return SeenEmpty, cmp.Or(s.lack, lackLimit)
}
