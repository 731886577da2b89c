package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// twinFeature is something that applications use, in the words of a failure report.
type twinFeature string

const (
	withHash          twinFeature = "a consistent-hash exchange"
	withAlternate     twinFeature = "an alternate exchange"
	withInnerExchange twinFeature = "an exchange-to-exchange binding"
	withTypedBindings twinFeature = "typed binding arguments"
	withQueueTTL      twinFeature = "a queue TTL"
	withMessageTTL    twinFeature = "message TTLs"
	withQueueDelay    twinFeature = "a delay by queue TTL"
	withMessageDelay  twinFeature = "a delay by message TTL"
	withDeadLetters   twinFeature = "dead-lettering"
	withDeadLetterKey twinFeature = "a dead-letter key"
	withAtLeastOnce   twinFeature = "at-least-once dead-lettering"
	withLimit         twinFeature = "a length limit"
	withExpires       twinFeature = "a queue that expires"
	withPriorities    twinFeature = "priorities"
	withSingleActive  twinFeature = "a single active consumer"
	withMirrors       twinFeature = "a mirroring policy"
	withAMQP10        twinFeature = "AMQP 1.0 publishers"
	withMQTT          twinFeature = "MQTT publishers"
	withMQTTSession   twinFeature = "an offline MQTT session"
	withCC            twinFeature = "CC headers"
	withByName        twinFeature = "a backlog sent by the queue's name"
	withWorker        twinFeature = "a consumer that keeps up"
	withHolder        twinFeature = "a consumer that holds messages"
	withPoller        twinFeature = "a poller that holds messages"
	withLateTopology  twinFeature = "topology added meanwhile"
)

var (
	twinDelays    = []twinFeature{withQueueDelay, withMessageDelay}
	twinConsumers = []twinFeature{withWorker, withHolder, withPoller}

	// twinFeatures are drawn with equal chances, so one that is listed twice is commoner.
	twinFeatures = []twinFeature{
		withHash, withAlternate, withInnerExchange, withTypedBindings, withQueueTTL, withMessageTTL, withQueueDelay,
		withMessageDelay,
		withDeadLetters, withDeadLetters, withDeadLetterKey, withAtLeastOnce, withLimit, withLimit, withExpires,
		withPriorities,
		withSingleActive, withMirrors, withAMQP10, withMQTT, withMQTTSession, withCC, withByName,
		withWorker, withWorker, withHolder, withPoller, withLateTopology, withLateTopology,
	}
	twinNeeds = map[twinFeature]twinFeature{
		withQueueDelay: withDeadLetters, withMessageDelay: withDeadLetters, withDeadLetterKey: withDeadLetters,
		withAtLeastOnce: withDeadLetters, withMQTTSession: withMQTT,
	}
	// twinClashes are what the broker refuses together, or what would make the outcome depend on timing.
	twinClashes = map[twinFeature][]twinFeature{
		withQueueDelay: {withMessageDelay, withQueueTTL, withLimit, withWorker, withHolder, withPoller},
		withMessageDelay: {withMessageTTL, withLimit, withHash, withAlternate, withMQTTSession, withLateTopology, withWorker,
			withHolder, withPoller},
		withAtLeastOnce: {withPriorities, withMirrors},
		withHash:        {withTypedBindings},
		withPoller:      {withSingleActive, withWorker, withHolder},
		withWorker:      {withHolder},
	}
)

// twinScenario is all that a seed decides.
type twinScenario struct {
	seed     int
	route    *twinRoute
	from, to string // the brokers' releases
	features []twinFeature

	exchangeType string
	queueType    string
	// tenants are the values by which a headers exchange routes to the queue.
	tenants []any
	// pattern is that of the policy which holds the queue's settings. Without one they are arguments.
	pattern     string
	readsAMQP10 bool
	nodeCommand bool
	goesBack    bool
	backlog     int
	// Before a failover, `dr watch` may run, and applications may work off what the standby lacks.
	watcher, catchesUp bool

	// The rest is for the fault run. without are the features whose outcome its fault would leave to chance.
	without []twinFeature
	// bulk is a backlog that takes long enough to move for a fault to land in it. It comes first, unless it is
	// late: the route then sends it once a tap is there.
	bulk       int
	bulkIsLate bool
	// persistent messages are the only ones that a classic queue keeps through a restart.
	persistent bool
	// crowded is set where every scenario shares the same clusters.
	crowded bool
	// home has the classic queues and the leaders of its cluster, and is where warren connects first.
	home *lab.Node
}

func newTwinScenario(seed int) *twinScenario {
	return drawTwinScenario(seed, twinRouteOf(seed), func(*twinScenario) {})
}

// drawTwinScenario lets narrow overrule the releases, and rule features out, before those are drawn.
func drawTwinScenario(seed int, route *twinRoute, narrow func(*twinScenario)) *twinScenario {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	coin := func() bool { return dice.IntN(2) == 0 }
	s := &twinScenario{seed: seed, route: route, nodeCommand: coin(), goesBack: coin(),
		backlog: 24 + dice.IntN(16)}
	s.from = drawOne(dice, v3, v4)
	if s.to = s.from; s.route.crosses && coin() {
		s.from, s.to = v3, v4
	}
	s.features, s.without = slices.Clone(route.needs), slices.Clone(route.without)
	narrow(s)
	for want := len(s.features) + 2 + dice.IntN(3); len(s.features) < want; {
		s.add(drawOne(dice, twinFeatures...))
	}

	s.exchangeType, s.tenants = drawOne(dice, "direct", "topic", "fanout", "headers"), []any{"acme", "initech"}
	switch {
	case s.has(withHash):
		s.exchangeType = "x-consistent-hash"
	case s.has(withTypedBindings):
		s.exchangeType, s.tenants = "headers", nil
		for _, i := range dice.Perm(len(twinFieldValues))[:4] {
			s.tenants = append(s.tenants, twinFieldValues[i])
		}
	}
	s.queueType = "classic"
	if s.has(withAtLeastOnce) || coin() && !s.route.classicOnly && !s.has(withPriorities, withMirrors) {
		s.queueType = "quorum"
	}
	// The loose pattern also matches the queues that warren names after this one.
	if coin() || s.has(withMirrors) {
		s.pattern = drawOne(dice, "^orders$", "orders")
	}
	// 3.13 sends an AMQP 1.0 consumer a user id that it cannot decode. A replay's bad release reads by 0-9-1.
	s.readsAMQP10 = s.from == v4 && s.has(withAMQP10, withMQTT) && !s.has(twinConsumers...) && dice.IntN(4) > 0 &&
		!s.route.replays
	if slices.ContainsFunc(s.tenants, func(tenant any) bool { _, is := tenant.(amqp091.Decimal); return is }) {
		s.readsAMQP10 = false // the broker fails the session on a decimal header
	}
	if s.route.failsOver {
		if s.watcher, s.catchesUp = dice.IntN(3) > 0, coin() && s.route.stamps; s.watcher && coin() {
			s.add(withLateTopology)
		}
	}
	return s
}

func drawOne[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// add takes a feature with what it needs, unless that does not fit the scenario.
func (s *twinScenario) add(f twinFeature) {
	clashes := func(other twinFeature) bool {
		return slices.Contains(twinClashes[f], other) || slices.Contains(twinClashes[other], f)
	}
	switch {
	case s.has(f), slices.Contains(s.without, f), slices.ContainsFunc(s.features, clashes):
	case f == withMirrors && (s.from != v3 || !s.route.converts):
	case f == withAtLeastOnce && s.route.classicOnly:
	case f == withMQTTSession && !s.route.wholeVhost:
	default:
		s.features = append(s.features, f)
		if needed, ok := twinNeeds[f]; ok {
			s.add(needed)
		}
	}
}

// has reports whether any of the features was drawn.
func (s *twinScenario) has(features ...twinFeature) bool {
	return slices.ContainsFunc(features, func(f twinFeature) bool { return slices.Contains(s.features, f) })
}

func (s *twinScenario) String() string {
	words := []string{fmt.Sprintf("seed %d: %s from %s to %s", s.seed, s.route.name, s.from, s.to)}
	say := func(applies bool, format string, args ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	say(s.goesBack, "and back")
	say(s.nodeCommand, "with the node command")
	say(s.watcher, "with a watcher")
	say(s.catchesUp, "after the backlog is worked off")
	say(true, "a %s queue on a %s exchange", s.queueType, s.exchangeType)
	say(s.pattern != "", "settings by the policy %s", s.pattern)
	for _, f := range s.features {
		say(true, "%s", f)
	}
	say(s.has(withTypedBindings), "bound by %#v", s.tenants)
	say(s.readsAMQP10, "read by AMQP 1.0")
	say(s.bulk > 0, "a backlog of %d more", s.bulk)
	return strings.Join(words, ", ")
}
