package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// faultLeg is the part of a twin route on which a fault lands. The rest of the route is taken undisturbed.
type faultLeg struct {
	name string
	// command is the words that its commands begin with.
	command string
	// routes are drawn from. Messages are in flight on the first.
	routes []*twinRoute
	// writes is about how many its commands send to the management API.
	writes int
	// passes is how often the backlog passes through warren or its shovel. With reads, warren publishes none of it.
	passes int
	reads  bool
	// fills is set if the messages come from no queue.
	fills bool
	// back legs are on the route's way back.
	back bool
	// bulkIsLate, for a leg that carries only what comes after a tap.
	bulkIsLate bool
	// undo rolls an interrupted run back, if that can be done.
	undo func(r *twinRun, run string) []string
}

func by(routes ...*twinRoute) []*twinRoute { return routes }

func undoRun(_ *twinRun, run string) []string { return []string{"rollback", run} }

func undoMigration(kind string) func(*twinRun, string) []string {
	return func(r *twinRun, _ string) []string {
		vhost := r.vhosts[0].Name
		return append([]string{"migrate", "rollback"}, map[string][]string{
			"queue":   {"queue", twinQueue, "--vhost", vhost, "--idle", "1s"},
			"vhost":   {"vhost", vhost},
			"cluster": {"cluster", "--vhost", vhost, "--to", "green"},
		}[kind]...)
	}
}

var faultLegs = []*faultLeg{
	{name: "move --to-queue", command: "move", routes: by(moveToQueue), writes: 1, passes: 1},
	{name: "move --to-vhost", command: "move", routes: by(moveToVhost), writes: 1, passes: 1},
	{name: "move --to", command: "move", routes: by(moveToCluster), writes: 1, passes: 1},
	{name: "move-classic", command: "move-classic", routes: by(moveClassic), writes: 14, passes: 2, undo: undoRun},
	{name: "migrate queue --to-queue", command: "migrate queue", routes: by(renameQueue), writes: 10, passes: 1,
		undo: undoMigration("queue")},
	{name: "its rollback (--to-queue)", command: "migrate rollback", routes: by(renameQueue), writes: 8, passes: 1,
		back: true},
	{name: "migrate queue --in-place", command: "migrate queue", routes: by(inPlace), writes: 24, passes: 2,
		undo: undoMigration("queue")},
	{name: "its rollback (--in-place)", command: "migrate rollback", routes: by(inPlace), writes: 24, passes: 2,
		back: true},
	{name: "migrate vhost", command: "migrate vhost", routes: by(wholeVhost), writes: 10, passes: 1,
		undo: undoMigration("vhost")},
	{name: "its rollback (vhost)", command: "migrate rollback", routes: by(wholeVhost), writes: 2, passes: 1, back: true},
	{name: "migrate cluster", command: "migrate cluster", routes: by(wholeCluster), writes: 10, passes: 1,
		undo: undoMigration("cluster")},
	{name: "its rollback (cluster)", command: "migrate rollback", routes: by(wholeCluster), writes: 2, passes: 1,
		back: true},
	{name: "purge --aside", command: "purge", routes: by(purgeAside), writes: 3, passes: 1},
	{name: "delete-queue --aside", command: "delete-queue", routes: by(deleteAside), writes: 4, passes: 1},
	{name: "replay --where", command: "replay", routes: by(replayWhere), writes: 1, passes: 1},
	{name: "save --remove", command: "save", routes: by(saveRestore), passes: 1, reads: true},
	{name: "restore", command: "restore", routes: by(saveRestore, deleteSave), writes: 1, passes: 1, fills: true},
	{name: "dr protect", command: "dr protect", routes: by(drCopy, drMove), writes: 20},
	{name: "dr switchover", command: "dr switchover", routes: by(drCopy, drMove), writes: 16, passes: 1, undo: undoRun},
	{name: "dr failover", command: "dr failover", routes: by(drFailover, drFailoverMove), writes: 8, passes: 1,
		bulkIsLate: true},
	{name: "dr failback", command: "dr failback", routes: by(drCopy, drMove), writes: 16, back: true},
	{name: "kafka bridge", command: "kafka bridge", routes: by(kafkaCut), writes: 5, passes: 1, reads: true,
		bulkIsLate: true},
	{name: "kafka cut", command: "kafka cut", routes: by(kafkaCut), writes: 3, passes: 1, reads: true},
	{name: "kafka rollback", command: "kafka rollback", routes: by(kafkaCut), writes: 5, passes: 1, fills: true,
		bulkIsLate: true},
}

func (leg *faultLeg) has(args []string) bool {
	return strings.HasPrefix(strings.Join(args, " ")+" ", leg.command+" ")
}

// Seeds come in blocks, each with one fault on one release: a quarter of the legs, and then a change of members. A lap
// has a block for each fault on each release, and so takes each leg twice on each. Two laps give each leg each fault,
// and four give it each fault on each release.
const (
	legGroups = 4
	blockSize = 7
	lapSize   = 2 * 8 * blockSize

	membership = "membership"
)

func newRound(seed int) *round {
	block, place := seed/blockSize, seed%blockSize
	release, f, lap := block%2, block/2%len(faults), seed/lapSize
	var leg *faultLeg
	if place < blockSize-1 {
		leg = faultLegs[place*legGroups+(f+lap+2*release)%legGroups]
	}
	return roundOf(seed, []string{v3, v4}[release], faults[f], leg)
}

func roundOf(seed int, version string, f *fault, leg *faultLeg) *round {
	r := &round{fault: f, leg: leg, dice: rand.New(rand.NewPCG(uint64(seed), 2))}
	r.roundRecord = roundRecord{Seed: seed, Version: version, Fault: f.name, Route: membership, Landed: landedNowhere}
	if leg != nil {
		r.Route = leg.name
	}
	return r
}

func legNamed(name string) *faultLeg {
	return faultLegs[slices.IndexFunc(faultLegs, func(leg *faultLeg) bool { return leg.name == name })]
}

// alone is true for a round that acts on every vhost of its cluster.
func (r *round) alone() bool { return r.leg == nil || r.leg.routes[0].twoNodes }

// faultBulk is more than a mover's window, so that the bound on repeats is not met by repeating everything.
const faultBulk = 2500

// scenario is the twin scenario of a round, on the given route. The release that the fault strikes is that of the
// source, or with intoFault that of the destination.
func (r *round) scenario(route *twinRoute, amidMessages, intoFault bool) *twinScenario {
	s := drawTwinScenario(r.Seed, route, func(s *twinScenario) {
		// A scenario that goes from 3.13 to 4.2 keeps its other end.
		switch upgrades := s.from != s.to; {
		case upgrades && (r.Version == v3) != intoFault:
		default:
			s.from, s.to = r.Version, r.Version
		}
		s.without = append(s.without, r.unfit(s, amidMessages)...)
	})
	s.crowded, s.watcher, s.catchesUp, s.persistent = true, false, false, r.fault.silences
	if s.goesBack = r.leg.back; route.chooses {
		s.goesBack = r.dice.IntN(2) == 0
	}
	if amidMessages {
		s.bulk, s.bulkIsLate = faultBulk, r.leg.bulkIsLate
	}
	if amidMessages && route.failsOver { // a promotion moves only what waits in a held queue
		s.pattern = ""
		s.add(withQueueTTL)
	}
	return s
}

// unfit are the features that would block the route, or make the broker itself lose or repeat messages in the fault.
func (r *round) unfit(s *twinScenario, amidMessages bool) []twinFeature {
	features, route := []twinFeature{withMQTT, withMQTTSession}, s.route
	if s.from == v3 || route.crosses || route.replays || route.files || route.kafka {
		features = append(features, withAMQP10)
	}
	if route.converts || route.twoNodes || amidMessages {
		features = append(features, withHash)
	}
	if amidMessages { // the bulk must wait in the queue
		features = slices.Concat(features, twinDelays, []twinFeature{withLimit, withWorker})
	}
	if route.files { // a save takes as many as there were, so newer ones of a high priority leave older ones behind
		features = append(features, withPriorities)
	}
	if r.fault.silences { // dead letters are sent at most once, and acknowledgements too
		features = slices.Concat(features, twinDelays, []twinFeature{withWorker})
	}
	if r.fault.silences && r.fault != killedNode { // both sides of a split keep a mirrored queue
		features = append(features, withMirrors)
	}
	return features
}
