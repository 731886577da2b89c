package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// lossWatcher is the life of a scenario's `dr watch`.
type lossWatcher string

const (
	watcherAbsent    lossWatcher = "no watcher"
	watcherLives     lossWatcher = "a watcher"
	watcherRestarted lossWatcher = "a watcher that is killed and restarted"
	watcherDies      lossWatcher = "a watcher that is killed for good"
)

// lossLimit is how a quorum queue gets its delivery limit. Without one, a requeue makes a message look new.
type lossLimit string

const (
	limitOfBroker   lossLimit = "the broker's own delivery limit" // 20 on 4.x, and none before
	limitNone       lossLimit = "no delivery limit"
	limitByArgument lossLimit = "a delivery limit by argument"
	limitByPolicy   lossLimit = "a delivery limit by policy"
	limitAdded      lossLimit = "a delivery limit that comes after the requeues"
	limitRemoved    lossLimit = "a delivery limit that goes before the requeues"
)

// lossTrouble is how a queue comes to have an old, unprocessed message among processed ones.
type lossTrouble string

const (
	troubleNone     lossTrouble = "keeps up"
	troubleHolds    lossTrouble = "holds a message to the end"
	troubleRequeues lossTrouble = "requeues a message and holds it again"
	troubleLeaves   lossTrouble = "leaves, with messages unacknowledged"
)

type lossQueue struct {
	name, kind string
	limit      lossLimit
	// argument would act on the standby, so that the copy waits in a held queue.
	argument   string
	priorities bool
	trouble    lossTrouble
	// from is the round in which the trouble begins.
	from int
}

// lossSite is a cluster, by its release and the shift of each node's clock.
type lossSite struct {
	version string
	clocks  []time.Duration
}

func (s lossSite) String() string { return fmt.Sprint(s.version, " with clocks at ", s.clocks) }

const (
	// lossRounds of traffic have the troubles, kills and changes of leader. They outlast a watcher's margins.
	lossRounds = 40
	// lossBound is a low --max-length. Each queue gets more than that, but never as many from its oldest unprocessed one.
	lossBound = 200
	lossSkew  = 3 * time.Hour
)

// lossScenario is all that a seed decides about the loss of a primary.
type lossScenario struct {
	seed             int
	primary, standby lossSite
	// killed is for a primary that is the seed's own, and crashes. Any other is cut off.
	killed      bool
	nodeCommand bool
	watcher     lossWatcher
	interval    string
	// kills and moves are the rounds in which the watcher is killed, and leaders move.
	kills, moves []int
	lowBound     bool
	// replay are the failover's flags that bring back all that was processed.
	replay []string
	// The consumer of the first queue keeps up.
	queues []lossQueue
}

func newLossScenario(seed int) *lossScenario {
	dice := rand.New(rand.NewPCG(uint64(seed), 15))
	oneIn := func(n int) bool { return dice.IntN(n) == 0 }
	rounds := func(count int) (drawn []int) { return slices.Sorted(slices.Values(dice.Perm(lossRounds)[:count])) }
	s := &lossScenario{seed: seed, nodeCommand: !oneIn(3), killed: seed%10 == 9}
	s.primary.version, s.standby.version = v3, v4
	if seed%2 == 1 != (seed/10%2 == 1) {
		s.primary.version, s.standby.version = v4, v3
	}
	clocks := []time.Duration{-lossSkew, 0, lossSkew}
	dice.Shuffle(len(clocks), func(i, j int) { clocks[i], clocks[j] = clocks[j], clocks[i] })
	s.primary.clocks, s.standby.clocks = clocks[:1], clocks[1:2]
	if seed%10 >= 6 && !s.killed {
		s.primary.clocks, s.moves = []time.Duration{-5 * time.Hour, time.Hour, 7 * time.Hour}, rounds(1+dice.IntN(3))
	}
	s.watcher = drawOne(dice, watcherAbsent, watcherLives, watcherLives, watcherRestarted, watcherRestarted,
		watcherRestarted, watcherDies, watcherDies)
	switch s.watcher {
	case watcherRestarted:
		s.kills = rounds(2 + dice.IntN(4))
	case watcherDies:
		s.kills = rounds(1)
	}
	if s.lowBound = oneIn(4); !s.lowBound && oneIn(3) {
		s.replay = drawOne(dice, []string{"--replay-all"}, []string{"--replay-all"}, []string{"--replay-since", "1h"})
	}

	troubles := []lossTrouble{troubleNone, troubleHolds, troubleRequeues, troubleRequeues, troubleLeaves}
	for i, trouble := range troubles {
		q := lossQueue{
			name: fmt.Sprint("q", i), kind: drawOne(dice, "quorum", "quorum", "quorum", "classic"), trouble: trouble,
			from: dice.IntN(lossRounds / 4), priorities: oneIn(2),
			argument: drawOne(dice, "", "", "", "x-message-ttl", "x-max-length", "x-dead-letter-exchange", "x-expires"),
		}
		if q.kind == "quorum" {
			q.limit = drawOne(dice, limitOfBroker, limitNone, limitByArgument, limitByPolicy)
			if trouble == troubleRequeues && oneIn(2) {
				q.limit = drawOne(dice, limitNone, limitAdded, limitRemoved)
			}
		}
		s.queues = append(s.queues, q)
	}
	if s.interval = drawOne(dice, "200ms", "1s"); s.nodeCommand { // each look starts an Erlang VM
		s.interval = drawOne(dice, "200ms", "2s", "2s", "3s")
	}
	return s
}

func (s *lossScenario) String() string {
	text := fmt.Sprintf("seed %d: %v to %v, %s", s.seed, s.primary, s.standby, s.watcher)
	say := func(applies bool, format string, args ...any) {
		if applies {
			text += fmt.Sprintf(format, args...)
		}
	}
	say(s.kills != nil, " in rounds %v", s.kills)
	say(s.watcher != watcherAbsent, ", --interval %s", s.interval)
	say(s.nodeCommand, ", the node command")
	say(s.moves != nil, ", leaders that move in rounds %v", s.moves)
	say(s.lowBound, ", --max-length %d", lossBound)
	say(s.killed, ", a crash")
	say(s.replay != nil, ", %s", strings.Join(s.replay, " "))
	for _, q := range s.queues {
		say(true, "\n%s: %s", q.name, q.kind)
		say(q.limit != "", ", %s", q.limit)
		say(q.argument != "", ", %s", q.argument)
		say(q.priorities, ", priorities")
		say(true, "; its consumer %s", q.trouble)
		say(q.trouble != troubleNone, " from round %d", q.from)
	}
	return text
}
