package celery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// declared is a vhost "new" as a worker leaves it, with queues given as "name" or "name=key".
func declared(prefix string, queues ...string) *cluster.Snapshot {
	s := &cluster.Snapshot{Overview: cluster.Overview{Version: cluster.Version{Major: 4, Minor: 2}}}
	exchange := func(name string) {
		s.Exchanges = append(s.Exchanges, cluster.Exchange{Vhost: "new", Name: name, Type: "topic"})
	}
	queue := func(name string, arguments cluster.Table) {
		s.Queues = append(s.Queues, cluster.Queue{
			QueueID: cluster.QueueID{Vhost: "new", Name: name}, Type: cluster.Quorum, Durable: true, Arguments: arguments,
		})
	}
	exchange(DeliveryExchange(prefix))
	exchange("tasks")
	for level := range Levels {
		exchange(LevelName(prefix, level))
		queue(LevelName(prefix, level), cluster.Table{
			"x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once",
			"x-message-ttl": int64(1000) << level, "x-dead-letter-exchange": after(prefix, level),
		})
		s.Bindings = append(s.Bindings, levelBindings("new", prefix, level)...)
	}
	for _, spec := range queues {
		name, key, ok := strings.Cut(spec, "=")
		if !ok {
			key = name
		}
		queue(name, nil)
		delayed := "#." + key
		if strings.HasPrefix(key, "#") {
			delayed = key
		}
		s.Bindings = append(s.Bindings,
			cluster.Binding{Vhost: "new", Source: DeliveryExchange(prefix), Destination: "tasks",
				DestinationType: cluster.ToExchange, RoutingKey: delayed},
			cluster.Binding{Vhost: "new", Source: "tasks", Destination: name, DestinationType: cluster.ToQueue,
				RoutingKey: delayed},
			cluster.Binding{Vhost: "new", Source: "tasks", Destination: name, DestinationType: cluster.ToQueue, RoutingKey: key})
	}
	s.Sort()
	return s
}

func TestFaults(t *testing.T) {
	policy := func(definition cluster.Table) func(*cluster.Snapshot) {
		return func(s *cluster.Snapshot) {
			s.Policies = []cluster.Policy{{Vhost: "new", Name: "p", Pattern: "_27$", ApplyTo: "queues", Definition: definition}}
		}
	}
	for want, damage := range map[string]func(*cluster.Snapshot){
		"":                                policy(cluster.Table{"delivery-limit": 3}),
		"message TTL is not 134217728000": policy(cluster.Table{"message-ttl": 86400000}),
		"overflow is not reject-publish":  policy(cluster.Table{"overflow": "drop-head"}),
		"routing key replaces the delay":  policy(cluster.Table{"dead-letter-routing-key": "dead"}),
		"deleted when unused":             policy(cluster.Table{"expires": 60000}),
		"the queue is missing":            func(s *cluster.Snapshot) { s.Queues = s.Queues[1:] },
		"not at-least-once": func(s *cluster.Snapshot) {
			delete(s.Queues[0].Arguments, "x-dead-letter-strategy")
		},
		"does not dead-letter to": func(s *cluster.Snapshot) {
			s.Queues[0].Arguments["x-dead-letter-exchange"] = "tasks"
		},
		"direct, not topic":                 func(s *cluster.Snapshot) { s.Exchanges[5].Type = "direct" },
		"the exchange is missing":           func(s *cluster.Snapshot) { s.Exchanges = s.Exchanges[1:] },
		"queue celery_delayed_0 is missing": func(s *cluster.Snapshot) { s.Bindings = s.Bindings[1:] },
		"sends copies to queue spy": func(s *cluster.Snapshot) {
			s.Bindings = append(s.Bindings, cluster.Binding{
				Vhost: "new", Source: "celery_delayed_9", Destination: "spy", DestinationType: cluster.ToQueue, RoutingKey: "#",
			})
		},
	} {
		s := declared("")
		damage(s)
		faults := NewTopology(s, "new", "").Faults()
		if len(faults) != min(len(want), 1) || !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("want only %q, got %v", want, faults)
		}
	}
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		queues                []string
		queue, given, key, no string
	}{
		{queues: []string{"email", "sms"}, queue: "email", key: "email"},
		{queues: []string{"email=mail.out"}, queue: "email", key: "mail.out"},
		{queues: []string{"feeds=feed.#"}, queue: "feeds", key: "feed.#"},
		{queues: []string{"all=#"}, queue: "all", key: "all"},
		{queues: []string{"email", "high.email"}, queue: "email", key: "email"},
		{queues: []string{"email", "high.email"}, queue: "high.email", no: "would reach email too"},
		{queues: []string{"email", "all=#"}, queue: "email", no: "would reach all too"},
		{queues: []string{"email", "odd=1.email"}, queue: "email", no: "would reach odd too"},
		{queues: []string{"q=a", "q=b"}, queue: "q", no: "choose one with --celery-key"},
		{queues: []string{"q=a", "q=b"}, queue: "q", given: "b", key: "b"},
		{queues: []string{"a", "b"}, queue: "a", given: "b", no: "would reach b instead"},
		{queues: []string{"a"}, queue: "a", given: strings.Repeat("k", 200), no: "only 199 fit"},
		{queues: []string{"a"}, queue: "unbound", no: "nothing binds it"},
	} {
		target, problem := NewTopology(declared("", c.queues...), "new", "").Resolve(c.queue, c.given)
		if target.Key != c.key || (problem != nil) != (c.no != "") ||
			problem != nil && !strings.Contains(problem.Error(), c.no) {
			t.Errorf("%+v: got %+v, %v", c, target, problem)
		}
	}
}

func TestAPrivateBindingSettlesASharedKey(t *testing.T) {
	s := declared("shop", "email", "high.email")
	s.Bindings = append(s.Bindings, PrivateBinding(cluster.QueueID{Vhost: "new", Name: "high.email"}, "shop"))
	target, problem := NewTopology(s, "new", "shop").Resolve("high.email", "")
	if problem != nil || !strings.HasPrefix(target.Key, "warren-") || !slices.Equal(Prefixes(s, "new"), []string{"shop"}) {
		t.Errorf("got %+v, %v; prefixes %q", target, problem, Prefixes(s, "new"))
	}
}

func TestCelerysOwnQueuesAreToldFromThoseOfTasks(t *testing.T) {
	own := []string{
		"1c1b0a52-7a3c-3f6e-9d57-0c7b1d2e3f40", "1c1b0a52-7a3c-3f6e-9d57-0c7b1d2e3f40.reply.celery.pidbox",
		"celery@web1.celery.pidbox",
		"celery@web1.dq2", "celery_delayed_27", "celeryev.0d1f", "warren.parked.email",
	}
	for _, name := range append([]string{"email", "celery_delayed_28"}, own...) {
		use := UseOf(&cluster.Queue{QueueID: cluster.QueueID{Name: name}, AutoDelete: true})
		if (use != Tasks) != slices.Contains(own, name) {
			t.Errorf("%s is taken for %s", name, use)
		}
	}
}

func TestSettingsKeepTheOldSideAndSeparateSharedKeys(t *testing.T) {
	s := &cluster.Snapshot{
		Queues: []cluster.Queue{
			{QueueID: cluster.QueueID{Vhost: "/", Name: "email"},
				Arguments: cluster.Table{"x-max-priority": 9, "x-message-ttl": 5, "x-queue-type": "classic"}},
			{QueueID: cluster.QueueID{Vhost: "/", Name: "high.email"}},
		},
		Bindings: []cluster.Binding{
			{Vhost: "/", Source: "shop", Destination: "email", DestinationType: cluster.ToQueue, RoutingKey: "email"},
		},
	}
	lines := Settings(s, "/", "quorum")
	for _, want := range []string{
		`VHOST = "quorum" if NEW else "%2F"`,
		`  Queue("email", Exchange("shop", TYPE), "email", queue_arguments={"x-message-ttl": 5, "x-queue-type": "quorum"}` +
			` if NEW else {"x-max-priority": 9, "x-message-ttl": 5}),`,
		`  Queue("high.email", Exchange("high.email", TYPE), "high-email" if NEW else "high.email", queue_arguments=ARGS),`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %s in\n%s", want, strings.Join(lines, "\n"))
		}
	}
}
