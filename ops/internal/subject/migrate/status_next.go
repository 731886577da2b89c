package migrate

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// The stages that the record's phases do not name.
const (
	stageConsumers  = "moving consumers"
	stagePublishers = "moving publishers"
	stageDraining   = "draining"
	stageRetention  = "in retention"
	stageRetire     = "ready to retire"
)

// waitReason is one reason why the side being left is not yet empty and unused.
type waitReason struct {
	stage string
	what  string // completes "waiting for"
	next  string
	// firm is false for what warren itself, or a few seconds, may settle.
	firm bool
}

func reasons(waits []waitReason) []string {
	return slice.Map(waits, func(w waitReason) string { return w.what })
}

// totals add up the queues being left.
type totals struct {
	ready, unacked, consumers int64
	uncounted, polled         []string
	unpaired                  []string // hold messages, and have no queue on the other side
}

func (s *Status) totals() (t totals) {
	for _, pair := range s.Queues {
		leaving, arriving := s.Ends(pair)
		if !leaving.Exists() {
			continue
		}
		t.ready, t.unacked = t.ready+leaving.Ready.Value, t.unacked+leaving.Unacked.Value
		t.consumers += leaving.Consumers.Value
		if !leaving.Messages().Known {
			t.uncounted = append(t.uncounted, leaving.Name)
		}
		if leaving.polled {
			t.polled = append(t.polled, leaving.Name)
		}
		if !arriving.Exists() && leaving.Messages().Value > 0 {
			t.unpaired = append(t.unpaired, leaving.Name)
		}
	}
	return t
}

// Idle reports whether the side being left was seen to be empty and unused.
func (s *Status) Idle() bool { return s.Problem == "" && len(s.waits()) == 0 }

// ConsumersMoved reports whether the queues being left were seen to have no consumer.
func (s *Status) ConsumersMoved() bool {
	t := s.totals()
	return s.Problem == "" && t.consumers == 0 && t.polled == nil
}

func (s *Status) waits() []waitReason {
	t := s.totals()
	return slices.Concat(s.pairingWaits(t), s.clientWaits(t), s.backlogWaits(t))
}

func (s *Status) pairingWaits(t totals) []waitReason {
	_, to := s.direction()
	w := waitReason{stage: stageConsumers, firm: true, what: text.List(t.unpaired, 3) + " to be declared in " + to.name}
	switch {
	case t.unpaired == nil:
		return nil
	case s.Phase == Watched, s.Back() && (s.Celery || s.ofQueue()):
		w.next = "Declare the missing queues in " + to.name + "."
	case s.Celery:
		w.next = "Start a new worker for each queue, which declares it and the delay levels."
	default:
		w.next = "Carry on, which declares a durable queue. One that is not durable is for its client to declare, or for you."
	}
	return []waitReason{w}
}

func (s *Status) clientWaits(t totals) (waits []waitReason) {
	from, to := s.direction()
	if t.consumers > 0 {
		what := text.Count(t.consumers, "consumer") + " to leave " + from.name
		if names := clientNames(slice.Filter(s.Clients, Client.consumes)); names != "" {
			what += ": " + names
		}
		next := fmt.Sprintf("Start consumers on %s, then stop those on %s.", to.name, from.name)
		if s.Route == ToQueue && s.bound > 0 {
			next = fmt.Sprintf("Start consumers on %s, and let warren switch the bindings; then stop those on %s.",
				to.name, from.name)
		}
		if s.Celery {
			next = "Roll the workers over to " + to.name + ". A worker gives back its ETA tasks when it stops."
		}
		waits = append(waits, waitReason{stageConsumers, what, next, true})
	}
	if s.ofQueue() && t.consumers == 0 && t.polled != nil {
		waits = append(waits, waitReason{
			stageConsumers, "clients to stop polling " + from.name, "Have them read " + to.name + " instead.", true,
		})
	}
	leave := func(clients []Client) string {
		return text.Count(len(clients), "connection") + " to leave " + from.name + ": " + clientNames(clients)
	}
	if others := slice.Filter(s.Clients, func(c Client) bool { return !c.consumes() }); !s.ofQueue() && others != nil {
		next := "Point the publishers at " + to.name + "."
		if s.Celery {
			next = "Point the producers at " + to.name + ", the scheduler (beat) too."
		}
		firm := slices.ContainsFunc(others, func(c Client) bool { return !c.unseen })
		waits = append(waits, waitReason{stagePublishers, leave(others), next, firm})
	} else if !s.ofQueue() && t.consumers == 0 && len(s.Clients) > 0 {
		next := "Point the last clients at " + to.name + "."
		waits = append(waits, waitReason{stageConsumers, leave(s.Clients), next, true})
	}
	if leaving, _ := s.Ends(s.firstPair()); s.Route == ToQueue && s.bound > 0 && !leaving.stays {
		waits = append(waits, waitReason{
			stage: stagePublishers, what: text.Count(s.bound, "binding") + " to leave " + from.name,
			next: "Switch the bindings to " + to.name + ", and keep clients from binding " + from.name + " again.",
		})
	}
	return waits
}

// publishersWait is for a single queue that keeps filling.
func (s *Status) publishersWait() waitReason {
	from, to := s.direction()
	return waitReason{
		stagePublishers,
		"publishers to leave " + from.name + ", which still gets messages. Who they are is " + s.publisherWords(),
		"Have those who publish to " + from.name + " by name publish to " + to.name + ".", true,
	}
}

func (s *Status) backlogWaits(t totals) (waits []waitReason) {
	from, _ := s.direction()
	add := func(firm bool, format string, args ...any) {
		waits = append(waits, waitReason{stageDraining, fmt.Sprintf(format, args...), "Move what is left.", firm})
	}
	if t.ready > 0 {
		add(false, "%s to be moved", text.Count(t.ready, "message"))
	}
	if t.unacked > 0 && t.consumers == 0 {
		add(false, "%s to be acknowledged or given back", text.Count(t.unacked, "message"))
	}
	if t.uncounted != nil {
		add(false, "the broker to count %s", text.List(t.uncounted, 3))
	}
	if delayed := s.leavingDelayed(); delayed.Value > 0 {
		add(!s.Back() || !s.Celery, "%s to leave the delay levels of %s", text.Count(delayed.Value, "task"), from.name)
	} else if !delayed.Known {
		add(false, "the broker to count the delay levels of %s", from.name)
	}
	return waits
}

func (s *Status) leavingDelayed() cluster.Opt[int64] {
	delayed := s.OldDelayed
	if s.Back() {
		delayed = s.NewDelayed
	}
	if delayed == nil {
		return cluster.Known[int64](0)
	}
	return *delayed
}

// RetentionLeft is how long the side being left must still be kept, if it stays idle.
func (s *Status) RetentionLeft() time.Duration { return s.retention().Left(s.At) }

func (s *Status) advise() {
	s.Stage = string(s.Phase)
	switch {
	case s.Phase == Converted:
		s.Next = "Start the consumers again. There is nothing to retire."
	case s.Phase == RolledBack && s.Route != InPlace && s.Problem == "" && !s.Idle():
		s.adviseOnWaits()
	case s.Phase == Retired, s.Phase == RolledBack && (!s.Created || s.Route != ToQueue && s.Route != ToVhost):
		s.Next = "Nothing is left to do."
	case s.Phase == RolledBack:
		s.suggest("Delete "+s.end(plan.Destination).name+" when you are sure, or migrate again.", s.Retire())
	case s.Problem != "":
		s.Next = "Restore the way to both sides."
	case s.Route == InPlace:
		s.suggest(s.holding().Name+
			" stands in for the queue. Unless a warren is at work on it now, carry on from where it stopped.", s.CarryOn())
	case s.Phase == Preparing:
		s.suggest("Unless a warren is at work on it now, carry on from where it stopped.", s.CarryOn())
	default:
		s.adviseOnWaits()
	}
}

func (s *Status) adviseOnWaits() {
	from, _ := s.direction()
	waits := s.waits()
	if leaving, _ := s.Ends(s.firstPair()); s.ofQueue() && s.bound == 0 && leaving.In.Value > 0 && len(waits) > 0 {
		waits = slices.Insert(waits, len(s.clientWaits(s.totals())), s.publishersWait())
	}
	s.WaitsFor = reasons(waits)
	switch left := s.RetentionLeft(); {
	case len(waits) > 0:
		s.Stage = waits[0].stage
		s.suggest(waits[0].next, s.CarryOn())
	case s.Phase == Watched:
		s.Stage, s.Next = "drained", "The old side is empty and unused."
	case s.Phase != Drained:
		s.Stage = "drained"
		s.suggest("Carry on, to record that "+from.name+" is empty and unused.", s.CarryOn())
	case left > 0:
		s.Stage, s.WaitsFor = stageRetention, []string{"the retention period to end, in " + text.Duration(left+time.Second-1)}
		s.suggest("Retire "+from.name+" after that; until then it can be rolled back.", s.Retire())
	default:
		s.Stage = stageRetire
		s.suggest("Retire "+from.name+", which deletes it.", s.Retire())
	}
	if s.Back() {
		s.Stage = string(RollingBack)
	}
}

func (s *Status) firstPair() QueuePair {
	if len(s.Queues) == 0 {
		return QueuePair{}
	}
	return s.Queues[0]
}

func (s *Status) suggest(next string, request plan.Request) {
	if s.Next = next; s.Phase != Watched {
		s.Request, s.Command = &request, commandLine(request)
	}
}
