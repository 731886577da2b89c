package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// gate is a moment that others wait for.
type gate struct {
	c    chan struct{}
	open func()
}

func newGates(gates ...*gate) {
	for _, g := range gates {
		g.c = make(chan struct{})
		g.open = sync.OnceFunc(func() { close(g.c) })
	}
}

func (g gate) isOpen() bool {
	select {
	case <-g.c:
		return true
	default:
		return false
	}
}

// round is one seed: a route under a fault.
type round struct {
	roundRecord
	fault *fault
	// leg is nil for a change of members.
	leg *faultLeg
	// point, if set, is after how many messages the fault lands, whatever the seed says.
	point   int
	dice    *rand.Rand
	sitting *sitting

	// links are warren's ways to the brokers, and process is the warren that the fault meets.
	links   []*testProxy
	process *warrenProcess
	// inFlight is true while messages are on their way.
	inFlight atomic.Bool
	// The round is ready to start warren; warren is parked at the seed's point; warren has ended.
	ready, parked, ended gate
	// missed is set for a round whose commands all ended before its point.
	missed atomic.Bool
}

// sitting is one strike of a fault, and the rounds that it meets, each in vhosts of its own.
type sitting struct {
	t      *testing.T
	c      *testCluster
	fault  *fault
	rounds []*round
	// victim is never the first node, which applications use.
	victim *lab.Node
	// early is set if the fault is there before warren begins. It is lifted when warren has ended, or has lasted.
	early bool
	lasts time.Duration
	// killed are the nodes that have crashed, as the fault or to mend a split.
	killed []*lab.Node

	// Rounds may start warren; all are parked, so shovels may start; the first of
	// those is flowing; the fault is on its way; it is there; it is gone.
	begun, aimed, flowing, striking, struck, lifted gate
}

// newSitting draws by the first seed of the rounds' block, so that a round that is played again alone meets the same.
func newSitting(c *lab.Cluster, rounds ...*round) *sitting {
	first := rounds[0]
	seed := first.Seed
	if first.fault.onNode && !first.alone() {
		seed -= seed % blockSize
	}
	dice := rand.New(rand.NewPCG(uint64(seed), 1))
	s := &sitting{c: &testCluster{Cluster: c}, fault: first.fault, rounds: rounds}
	s.victim = c.Nodes[len(c.Nodes)-1-dice.IntN(max(len(c.Nodes)-1, 1))]
	s.early, s.lasts = dice.IntN(5) == 0, drawOne(dice, 3*time.Second, 2*faultWaitLimit)
	switch {
	case first.leg == nil:
		s.early, s.lasts = dice.IntN(2) == 0, commandLimit
	case s.fault.holdsUp:
		s.lasts = min(s.lasts, faultWaitLimit+5*time.Second)
	}
	s.early = s.early && !s.fault.midRun
	newGates(&s.begun, &s.aimed, &s.flowing, &s.striking, &s.struck, &s.lifted)
	for _, r := range rounds {
		r.sitting = s
		newGates(&r.ready, &r.parked, &r.ended)
	}
	return s
}

func (s *sitting) String() string {
	return fmt.Sprintf("%s (victim %s, beforehand: %v, for up to %s)", s.fault.name, s.victim.Name, s.early, s.lasts)
}

// play runs each round as a subtest, and strikes once. A round has passed only if the strike went well too.
func (s *sitting) play(t *testing.T, playRound func(*testing.T, *round)) {
	var rounds sync.WaitGroup
	for _, r := range s.rounds {
		rounds.Go(func() {
			began := time.Now()
			r.Passed = t.Run(fmt.Sprint("seed ", r.Seed), func(t *testing.T) {
				defer r.leave()
				t.Logf("%s on %s, %s", r.Route, r.Version, s)
				playRound(t, r)
			})
			r.Seconds = int(time.Since(began).Seconds())
		})
	}
	struck := t.Run(fmt.Sprint(s.fault.name, " for seed ", s.rounds[0].Seed), s.direct)
	rounds.Wait()
	for _, r := range s.rounds {
		r.Passed = r.Passed && struck
	}
}

// leave lets the others go on without this round.
func (r *round) leave() {
	r.missed.CompareAndSwap(false, !r.parked.isOpen() && !r.sitting.striking.isOpen())
	if r.Shovel {
		r.sitting.flowing.open()
	}
	for _, g := range []gate{r.ready, r.parked, r.ended} {
		g.open()
	}
}

func (s *sitting) direct(t *testing.T) {
	s.t, s.c.t = t, t
	for _, g := range []gate{s.lifted, s.struck, s.aimed, s.begun} {
		defer g.open()
	}
	for _, r := range s.rounds {
		<-r.ready.c
	}
	if s.fault.prepare != nil {
		s.fault.prepare(s)
	}
	if !s.early {
		s.begun.open()
		for _, r := range s.rounds {
			<-r.parked.c
		}
		s.aimed.open()
		if slices.ContainsFunc(s.rounds, func(r *round) bool { return r.Shovel }) {
			<-s.flowing.c // a shovel cannot be held, and is soon done
		}
	}
	if !s.fault.onNode && s.rounds[0].missed.Load() {
		return
	}

	s.striking.open()
	s.noteLandings()
	lift := s.fault.strike(s)
	s.begun.open()
	s.aimed.open()
	s.struck.open()

	over := time.After(s.lasts)
waiting:
	for _, r := range s.rounds {
		select {
		case <-r.ended.c:
		case <-over:
			break waiting
		}
	}
	lift()
}

func (s *sitting) noteLandings() {
	for _, r := range s.rounds {
		switch {
		case r.missed.Load():
		case s.early:
			r.Landed = landedBefore
		case r.process.exited():
			r.Landed = landedNowhere
		case r.inFlight.Load():
			r.Landed = landedInFlight
		default:
			r.Landed = landedInAStep
		}
	}
}
