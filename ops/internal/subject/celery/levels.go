package celery

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Levels is the number of delay levels. Level n holds a task for 2^n seconds.
const Levels = 28

const maxDelay = 1<<Levels - 1 // seconds

func prefixed(prefix, name string) string {
	if prefix == "" {
		return name
	}
	return strings.TrimSuffix(prefix, "_") + "_" + name
}

// LevelName is the name of a level's queue and of its exchange.
func LevelName(prefix string, level int) string {
	return prefixed(prefix, "celery_delayed_"+strconv.Itoa(level))
}

// LevelNames lists the levels in the order that a task passes them, longest first.
func LevelNames(prefix string) []string {
	names := make([]string, Levels)
	for i := range names {
		names[i] = LevelName(prefix, Levels-1-i)
	}
	return names
}

// DeliveryExchange is where a task goes when its delay is over.
func DeliveryExchange(prefix string) string { return prefixed(prefix, "celery_delayed_delivery") }

func after(prefix string, level int) string {
	if level == 0 {
		return DeliveryExchange(prefix)
	}
	return LevelName(prefix, level-1)
}

// delayKey is the delay's bits, high one first, as words before the key.
func delayKey(seconds int64, key string) string {
	words := make([]byte, 0, 2*Levels+len(key))
	for bit := Levels - 1; bit >= 0; bit-- {
		words = append(words, '0'+byte(seconds>>bit&1), '.')
	}
	return string(append(words, key...))
}

// Retries can pile up one delay before another.
var delayWords = regexp.MustCompile(`^(?:(?:[01]\.){28})+`)

func bareKey(key string) string { return delayWords.ReplaceAllString(key, "") }

// levelBindings are the two ways out of a level's exchange: into its queue if its bit is set, and else onward.
func levelBindings(vhost, prefix string, level int) []cluster.Binding {
	name, stars := LevelName(prefix, level), strings.Repeat("*.", Levels-1-level)
	return []cluster.Binding{
		{Vhost: vhost, Source: name, Destination: name, DestinationType: cluster.ToQueue, RoutingKey: stars + "1.#"},
		{Vhost: vhost, Source: name, Destination: after(prefix, level), DestinationType: cluster.ToExchange,
			RoutingKey: stars + "0.#"},
	}
}

// Prefixes lists the prefixes under which a vhost has delay levels; "" is Celery's default.
func Prefixes(s *cluster.Snapshot, vhost string) (prefixes []string) {
	for _, q := range s.QueuesOf(vhost) {
		if match := levelQueue.FindStringSubmatch(q.Name); match != nil {
			prefixes = append(prefixes, match[1])
		}
	}
	return slice.Distinct(prefixes)
}

func DeclaredLevels(s *cluster.Snapshot, vhost, prefix string) []string {
	return slices.DeleteFunc(LevelNames(prefix), func(name string) bool {
		_, exists := s.Queue(cluster.QueueID{Vhost: vhost, Name: name})
		return !exists
	})
}

type Fault struct{ Name, Problem string }

// Topology judges the delay levels and routes of one vhost.
type Topology struct {
	*cluster.Router
	snapshot      *cluster.Snapshot
	policies      *cluster.PolicySet
	vhost, prefix string
}

// Parts are what a Topology needs of a Snapshot.
var Parts = []cluster.Part{
	cluster.PartOverview, cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies,
}

// NewTopology indexes a snapshot that has Parts.
func NewTopology(s *cluster.Snapshot, vhost, prefix string) *Topology {
	return &Topology{
		Router: cluster.NewRouter(s), snapshot: s, policies: s.CompilePolicies(), vhost: vhost, prefix: prefix,
	}
}

// Faults compares every level, as its policies leave it, with what a worker declares.
func (t *Topology) Faults() (faults []Fault) {
	for level := Levels - 1; level >= 0; level-- {
		name := LevelName(t.prefix, level)
		for _, problem := range slices.Concat(t.queueFaults(level), t.exchangeFaults(level)) {
			faults = append(faults, Fault{name, problem})
		}
	}
	if problem := t.notTopic(DeliveryExchange(t.prefix)); problem != "" {
		faults = append(faults, Fault{DeliveryExchange(t.prefix), problem})
	}
	return faults
}

func (t *Topology) queueFaults(level int) (problems []string) {
	q, ok := t.snapshot.Queue(cluster.QueueID{Vhost: t.vhost, Name: LevelName(t.prefix, level)})
	if !ok {
		return []string{"the queue is missing"}
	}
	s, ttl, next := t.policies.Settings(q), int64(1000)<<level, after(t.prefix, level)
	for _, rule := range []struct {
		broken  bool
		problem string
	}{
		{s.MessageTTL != cluster.Known(ttl), fmt.Sprintf("its message TTL is not %d ms", ttl)},
		{s.DeadLetterExchange != cluster.Known(next), "it does not dead-letter to " + next},
		{s.DeadLetterRoutingKey.Known, "a dead-letter routing key replaces the delay"},
		{s.Overflow != cluster.RejectPublish, "its overflow is not reject-publish"},
		{q.Type == cluster.Quorum && s.Overflow == cluster.RejectPublish && !s.AtLeastOnce,
			"its dead-lettering is not at-least-once"},
		{q.Type != cluster.Quorum && s.Bounded(), "it has a length limit, at which tasks from the level above are dropped"},
		{s.Expires.Known, "it is deleted when unused, and nothing ever uses it"},
		{!q.Durable, "the queue is not durable"},
	} {
		if rule.broken {
			problems = append(problems, rule.problem)
		}
	}
	return problems
}

func (t *Topology) notTopic(exchange string) string {
	switch table, ok := t.Table(t.vhost, exchange); {
	case !ok:
		return "the exchange is missing"
	case table.Type != cluster.TopicExchange:
		return "the exchange is " + table.Type + ", not topic"
	}
	return ""
}

func (t *Topology) exchangeFaults(level int) (problems []string) {
	name := LevelName(t.prefix, level)
	if problem := t.notTopic(name); problem != "" {
		return []string{problem}
	}
	table, _ := t.Table(t.vhost, name)
	wanted := levelBindings(t.vhost, t.prefix, level)
	missing := slices.Clone(wanted)
	for _, b := range table.Bindings {
		missing = slices.DeleteFunc(missing, b.Same)
		if !slices.ContainsFunc(wanted, b.Same) {
			problems = append(problems, fmt.Sprintf("an extra binding sends copies to %s %s", b.DestinationType, b.Destination))
		}
	}
	for _, b := range missing {
		problems = append(problems, fmt.Sprintf("its binding to %s %s is missing", b.DestinationType, b.Destination))
	}
	return problems
}
