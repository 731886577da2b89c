package e2e

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// faultWaitLimit bounds the waits of the command that a fault meets, so that a short fault can outlast them.
const faultWaitLimit = 20 * time.Second

// faultSite is where message rounds are played.
type faultSite struct {
	// calm has the untouched twin, and the end of a route between clusters that no node's fault strikes.
	calm  func(t testing.TB, version string) *testCluster
	kafka *lab.Kafka
}

// messageRound takes twins through a route, with a fault on one leg of it.
type messageRound struct {
	*round
	twins *twinRun
	wire  *tripwire
	// struck is the round's handle on the cluster of the sitting.
	struck *testCluster
	// amidMessages is set if the point is among messages, and not among writes.
	amidMessages bool
	// takesFromStruck is set if the leg takes messages out of queues on that cluster.
	takesFromStruck bool
	// commands counts those of the leg that have run, and running is true during one that the fault may meet.
	commands int
	running  bool
	// met is set once the fault has met a command, and unsettled until the account of that has been checked.
	met, unsettled bool
	// killed is set if warren was, and so could not say what it left in doubt.
	killed bool
	// sabotage, if set, runs between the fault and the operator's remedy.
	sabotage func()
}

func playMessages(t *testing.T, common *round, site faultSite) {
	r := newMessageRound(t, common, site)
	if differences := r.play(); len(differences) > 0 {
		t.Errorf("the twins differ:\n%s", strings.Join(differences[:min(len(differences), 12)], "\n"))
	}
}

func newMessageRound(t *testing.T, common *round, site faultSite) *messageRound {
	s, leg, dice := common.sitting, common.leg, common.dice
	r := &messageRound{round: common, struck: newTestCluster(t, s.c.Cluster, !common.alone())}
	r.wire = &tripwire{round: common, frame: publishFrame, named: map[outsideVhost]bool{}}
	r.amidMessages = leg.passes > 0 && (dice.IntN(leg.writes/8+4) < 3 || leg.writes < 3 || r.point > 0)
	route := drawOne(dice, leg.routes...)
	if r.amidMessages {
		route = leg.routes[0]
		r.wire.aim(0, cmp.Or(r.point, 1+dice.IntN(leg.passes*faultBulk-100)))
	} else {
		r.wire.aim(1+dice.IntN(leg.writes), 0)
	}
	if leg.reads {
		r.wire.frame = deliverFrame
	}
	intoFault := route.failsOver || route.crosses && dice.IntN(2) == 0
	r.takesFromStruck = !leg.fills && (!route.crosses || intoFault == leg.back || route.failsOver)
	scenario := r.scenario(route, r.amidMessages, intoFault)
	scenario.home = drawOne(dice, s.victim, s.victim, s.victim, drawOne(dice, s.c.Nodes...))
	t.Logf("%s; home %s, into the fault: %v, after %d writes or %d messages", scenario, scenario.home.Name, intoFault,
		r.wire.writes, r.wire.messages)

	blue, green := r.struck, site.calm(t, scenario.to)
	untouched := site.calm(t, scenario.from)
	if intoFault {
		blue, green = untouched, r.struck
	}
	r.twins = newTwins(scenario, untouched, blue, newWarren(t))
	r.twins.other, r.twins.kafka, r.twins.trouble = green, site.kafka, r
	urls, amqpURLs := r.wire.reach(blue, scenario.home)
	if r.twins.nameAt("blue", urls, amqpURLs); route.crosses {
		urls, amqpURLs = r.wire.reach(green, scenario.home)
		r.twins.nameAt("green", urls, amqpURLs)
	}
	return r
}

// play returns how the twins differ in the end.
func (r *messageRound) play() []string {
	twins := r.twins
	defer func() {
		if twins.t.Failed() || testing.Verbose() {
			twins.t.Logf("landed %s; %s", r.Landed, strings.Join(twins.story, "\n"))
		}
		if twins.t.Failed() {
			r.logQueues()
		}
	}()
	differences := twins.play()
	r.Messages = twins.compared
	for _, queue := range twins.queues() {
		r.Repeated += twins.acted.view.repeated(twins.untouched.view, queue)
	}
	if twins.blockedBy != "" {
		twins.t.Errorf("the route stayed blocked by %s", twins.blockedBy)
	} else if len(differences) == 0 {
		r.requireNothingLeft()
	}
	return differences
}

// logQueues asks the queues themselves, since a fault can leave the statistics and the nodes at odds.
func (r *messageRound) logQueues() {
	for _, v := range r.twins.vhosts {
		const queues = "list_queues name type messages_ready messages_unacknowledged pid"
		for _, listing := range []string{queues, "list_consumers"} {
			out, _ := runTool(v.c.Nodes[0], "rabbitmqctl", append(strings.Fields(listing), "-q", "-p", v.Name)...)
			r.twins.t.Logf("%s on %s:\n%s", v.Name, v.c.Name, out)
		}
	}
}

// aimsAt reports whether the fault may meet a command. If the leg has ended short of its point, any command will do.
func (r *messageRound) aimsAt(args []string) bool {
	switch {
	case r.met:
		return false
	case r.leg.has(args):
		return !r.amidMessages || r.twins.bulkFrom > 0
	case r.commands > 0:
		r.wire.aim(1, 0)
		return true
	}
	return false
}

func (r *messageRound) routeEnded() {
	if !r.met {
		r.leave()
		<-r.sitting.lifted.c
		r.awaitWell()
	}
}

// run is once for a command that the fault may meet. If it does, the result is that with which the operator finished.
func (r *messageRound) run(traffic twinTraffic, args []string) twinResult {
	twins, s := r.twins, r.sitting
	r.ready.open()
	<-s.begun.c
	earlier, sentBefore := twins.w.journalText(), twins.sent
	hasty := twins.w.with()
	hasty.Env = append(hasty.Env, "WARREN_WAIT_LIMIT="+faultWaitLimit.String())
	r.process, r.running = twins.start(hasty, args), true
	r.wire.arm(!s.early)
	stuck := time.AfterFunc(waitLimit/2, r.wire.giveUp)
	hung := time.AfterFunc(2*waitLimit, func() { _ = r.process.cmd.Process.Kill() })
	result := twins.await(traffic, r.process)
	r.wire.arm(false)
	if stuck.Stop(); !hung.Stop() {
		twins.t.Fatalf("warren had not ended after %s: %s", 2*waitLimit, result.complaint())
	}
	if r.running, r.met = false, s.early || r.parked.isOpen(); !r.met {
		if result.Outcome != "refused" {
			r.commands++
		}
		return twins.sound(result)
	}

	if r.ended.open(); r.Shovel {
		s.flowing.open()
	}
	<-s.lifted.c
	r.awaitWell()
	twins.log("the fault met that command, and is over")
	r.killed, r.unsettled = result.ran.Code == -1, true
	r.forgive()
	run := r.requireJournalAgrees(earlier, result)
	if r.sabotage != nil {
		r.sabotage()
	}
	if r.Ending = endedAtOnce; !finished(args, result) {
		if traffic == live { // applications do not wait for the operator
			twins.send(6, "in")
		}
		result = r.recover(traffic, args, run, result)
	}
	r.requireTaken(args, result, twins.sent-sentBefore)
	return result
}

// publish is for a message that a node's fault may meet, and that the untouched twin has had.
func (r *messageRound) publish(m twinMessage) {
	acted := r.twins.acted
	if !r.fault.silences {
		acted.publish(m)
		return
	}
	// 3.13.7 can leave a publish unanswered for good when a queue loses its leader.
	err := acted.publishWithin(faultWaitLimit, m)
	if !r.sitting.striking.isOpen() {
		noError(acted.t, err)
		return
	}
	if err != nil {
		acted.disconnectPublishers()
	}
	// 3.13 forgets the bindings of a classic queue whose node is away, and confirms what has reached the other queues.
	bypasses := r.Version == v3 && acted.home.c == r.struck && r.hasClassicOn(r.sitting.victim)
	acted.view.unsure[m.n] = err != nil || acted.view.answers[m.n] != r.twins.untouched.view.answers[m.n] || bypasses
}

func (r *messageRound) hasClassicOn(n *lab.Node) bool {
	return n == r.twins.home || r.twins.route.twoNodes
}

// awaitWell waits as an operator would, until the nodes show no fault and each queue answers.
func (r *messageRound) awaitWell() {
	if !r.fault.onNode {
		return
	}
	eventually(r.twins.t, "the cluster to be well", func() error {
		return checkNodes(r.struck.Cluster, r.struck.Nodes, brokerNode.healthy)
	})
	r.twins.acted.disconnectPublishers()
}

// forgive drops the demand for order where the manual does.
func (r *messageRound) forgive() {
	if r.fault.silences {
		clear(r.twins.lanes)
	}
}

// finished is true if the operator has no more to do than without a fault.
func finished(args []string, result twinResult) bool {
	waitsForClients := result.Outcome == "waiting" && args[0] == "migrate"
	return result.Outcome == "done" || waitsForClients
}

// recover finishes what the fault cut short, in one of the ways that the manual gives. run is "" if none had begun.
func (r *messageRound) recover(traffic twinTraffic, args []string, run string, result twinResult) twinResult {
	twins, ways := r.twins, []string{endedResumed, endedAgain}
	switch {
	case run == "" || result.Outcome == "refused":
		ways = []string{endedRefused}
	// A save wants a new file, a restore would send it all again, and move-classic says to resume.
	case slices.Contains(args, twinFile), twins.route.twoNodes:
		ways = ways[:1]
	}
	if ways[0] == endedResumed && r.leg.undo != nil && r.leg.has(args) && r.commands == 0 {
		ways = append(ways, endedUndone)
	}
	switch r.Ending = drawOne(r.dice, ways...); r.Ending {
	case endedResumed:
		return r.insist(traffic, args, []string{"resume", run})
	case endedUndone:
		undo := r.leg.undo(twins, run)
		if r.insist(traffic, undo, undo).Outcome == "done" {
			r.requireNoneLeft(func(path string) bool { return !ofAMove.MatchString(path) })
		}
		// What had been moved returns behind the rest.
		clear(twins.lanes)
		clear(twins.arrived)
		if traffic == live {
			twins.send(6, "in")
		}
	}
	return r.insist(traffic, args, args)
}

// failuresAllowed is how often a command may fail while the cluster recovers. It may be refused for longer.
const failuresAllowed = 2

// insist repeats a command until it has finished the work of the original.
func (r *messageRound) insist(traffic twinTraffic, original, args []string) (result twinResult) {
	twins, failures := r.twins, 0
	eventually(twins.t, "the operator to finish", func() error {
		switch result = twins.await(traffic, twins.start(twins.w, args)); {
		case finished(original, result):
			return nil
		case result.Outcome == "refused":
			twins.answer(twins.blocks(result))
		case result.ran.Code == 2 || failures == failuresAllowed:
			twins.t.Fatalf("the cluster is well, and warren does not finish: %s", result.complaint())
		default:
			failures++
		}
		time.Sleep(time.Second) // the statistics are refreshed no sooner
		return fmt.Errorf("%s", result.complaint())
	})
	r.Retries += failures
	r.requireJournalAgrees("", result)
	return result
}

// widen allows for what the fault hides from the account: all that a killed warren did, and any repeats.
func (r *messageRound) widen(least, most int) (int, int) {
	if !r.unsettled {
		return least, most
	}
	r.unsettled = false
	repeats := r.documentedRepeats(twinQueue)
	if least -= repeats; r.killed {
		least = 0
	}
	return least, min(most, math.MaxInt-repeats) + repeats
}
