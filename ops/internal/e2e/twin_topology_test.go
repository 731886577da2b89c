package e2e

import (
	"errors"
	"maps"
	"slices"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// Publishers send to the exchange "in". The queue "orders" has the scenario's settings, and is the one
// that a route for a single queue acts on. The others show what that does to its neighbours.
const (
	twinQueue = "orders"
	// twinLimit is above what a queue gathers while warren runs, so that only a burst meets it.
	twinLimit = 160
	twinDelay = 1500      // ms
	twinHour  = 3_600_000 // ms
)

var twinKeys = []string{"job.0", "job.1", "job.2", "job.3", "job.4", "job.5", "misc.6", "misc.7"}

// queues are those that the scenario begins with, in the order in which applications read them.
func (s *twinScenario) queues() []string {
	queues := []string{twinQueue}
	add := func(applies bool, names ...string) {
		if applies {
			queues = append(queues, names...)
		}
	}
	add(!s.has(withMessageDelay), "audit") // its messages would expire there, or not, by chance
	add(s.has(withHash), "shard.b", "shard.a")
	add(s.has(withAlternate), "unrouted")
	add(s.has(withDeadLetters), "dead")
	return queues
}

// typeOf is the type with which a queue begins.
func (s *twinScenario) typeOf(queue string) string {
	if queue == twinQueue || queue == "dead" && s.route.chooses {
		return s.queueType
	}
	return "classic"
}

// settings are those of "orders", as a policy spells them.
func (s *twinScenario) settings() object {
	settings := object{}
	set := func(f twinFeature, key string, value any) {
		if s.has(f) {
			settings[key] = value
		}
	}
	set(withQueueTTL, "message-ttl", 2*twinHour)
	set(withQueueDelay, "message-ttl", twinDelay)
	set(withDeadLetters, "dead-letter-exchange", "dlx")
	set(withDeadLetterKey, "dead-letter-routing-key", "failed")
	set(withAtLeastOnce, "dead-letter-strategy", "at-least-once")
	set(withAtLeastOnce, "overflow", "reject-publish")
	set(withLimit, "max-length", twinLimit)
	set(withExpires, "expires", 24*twinHour)
	set(withMirrors, "ha-mode", "all")
	return settings
}

// declareOrders makes "orders", or a queue like it, without bindings.
func (s *twinScenario) declareOrders(v *testVhost, name, kind string) {
	args := amqp091.Table{}
	switch settings := s.settings(); {
	case s.pattern == "":
		for key, value := range settings {
			args["x-"+key] = value
		}
	case len(settings) > 0 && name == twinQueue:
		v.setPolicy("settings", s.pattern, settings)
	case len(settings) > 0 && s.pattern != twinQueue:
		v.setPolicy(name, "^"+name+"$", settings)
	}
	if s.has(withPriorities) {
		args["x-max-priority"] = 9
	}
	if s.has(withSingleActive) {
		args["x-single-active-consumer"] = true
	}
	v.declare(name, kind, args)
}

// build makes the whole topology, with "orders" of the given kind.
func (s *twinScenario) build(v *testVhost, kind string) {
	s.declareOrders(v, twinQueue, kind)
	v.withChannel(func(ch *amqp091.Channel) error {
		var errs []error
		do := func(err error) { errs = append(errs, err) }
		for _, queue := range s.queues()[1:] {
			args := amqp091.Table{}
			if queue == "audit" && s.route.replays {
				args["x-dead-letter-exchange"] = "dlx"
			}
			do(declareOn(ch, queue, s.typeOf(queue), args))
		}
		args := amqp091.Table{}
		if s.has(withAlternate) {
			args["alternate-exchange"] = "spare"
			do(ch.ExchangeDeclare("spare", "fanout", true, false, false, false, nil))
			do(ch.QueueBind("unrouted", "", "spare", false, nil))
		}
		do(ch.ExchangeDeclare("in", s.exchangeType, true, false, false, false, args))
		if s.has(withInnerExchange) {
			do(ch.ExchangeDeclare("inner", "fanout", true, false, true, false, nil))
			for _, b := range s.bindings() {
				do(ch.ExchangeBind("inner", b.key, "in", false, b.args))
			}
		}
		if s.has(withDeadLetters) {
			// It is direct, so a dead letter whose key was changed reaches no queue.
			do(ch.ExchangeDeclare("dlx", "direct", true, false, false, false, nil))
			keys := append(slices.Clone(twinKeys), "failed", "late")
			if s.has(withByName) {
				keys = append(keys, twinQueue)
			}
			for _, key := range keys {
				do(ch.QueueBind("dead", key, "dlx", false, nil))
			}
		}
		do(s.bindOrders(ch))
		for _, queue := range s.queues()[1:] {
			if queue != "dead" && queue != "unrouted" {
				b := s.neighbourBinding()
				do(ch.QueueBind(queue, b.key, "in", false, b.args))
			}
		}
		return errors.Join(errs...)
	})
}

type twinBinding struct {
	key  string
	args amqp091.Table
}

// bindings lead from "in" to "orders". Where the exchange's type allows, they overlap and leave some messages
// unroutable.
func (s *twinScenario) bindings() (bindings []twinBinding) {
	switch s.exchangeType {
	case "direct":
		for _, key := range twinKeys[:5] {
			bindings = append(bindings, twinBinding{key: key})
		}
	case "topic":
		bindings = []twinBinding{{key: "job.*"}, {key: "#.1"}}
	case "fanout":
		bindings = []twinBinding{{}}
	case "headers":
		for _, tenant := range s.tenants {
			bindings = append(bindings, twinBinding{args: amqp091.Table{"x-match": "all", "tenant": tenant}})
		}
	default:
		bindings = []twinBinding{{key: "3"}}
	}
	return bindings
}

func (s *twinScenario) neighbourBinding() twinBinding {
	return map[string]twinBinding{
		"direct": {key: "job.1"}, "topic": {key: "*.6"}, "x-consistent-hash": {key: "1"},
		"headers": {args: amqp091.Table{"x-match": "any", "region": "eu", "tenant": "acme"}},
	}[s.exchangeType]
}

func (s *twinScenario) bindOrders(ch *amqp091.Channel) error {
	var errs []error
	if s.has(withMQTT) {
		errs = append(errs, ch.QueueBind(twinQueue, "job.#", "amq.topic", false, nil))
	}
	if s.has(withInnerExchange) {
		return errors.Join(append(errs, ch.QueueBind(twinQueue, "", "inner", false, nil))...)
	}
	for _, b := range s.bindings() {
		errs = append(errs, ch.QueueBind(twinQueue, b.key, "in", false, maps.Clone(b.args)))
	}
	return errors.Join(errs...)
}

// buildLate is what a new release of an application declares: an exchange, a queue, and a binding for the old queue.
func buildLate(v *testVhost, orders string) {
	v.declare("late", "classic", nil)
	v.bind("late", "direct", "late", "late")
	v.bind("late", "direct", orders, "late")
}
