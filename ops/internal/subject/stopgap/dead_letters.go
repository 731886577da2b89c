package stopgap

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func (v *preview) checkDeadLetters(p *plan.Plan) {
	v.flag(p, plan.Check{ID: "dead-letters-discarded", Verdict: plan.Warn,
		Summary: "What is rejected, expires or overflows is discarded from now on"},
		func(e effect) string {
			return when(e.endsDeadLettering(), "no dead-letter exchange")
		})
	if !slices.ContainsFunc(v.effects, effect.reroutes) ||
		!p.Require(v.Snapshot, cluster.PartExchanges, cluster.PartBindings) {
		return
	}
	routes := &routes{preview: v, router: cluster.NewRouter(v.Snapshot), reached: map[route][]string{},
		onward: map[route]map[string]string{}}
	nowhere := v.flag(p, plan.Check{
		ID: "dead-letter-route", Verdict: plan.Block, Summary: "Dead letters would reach no queue",
		Remedy: "declare and bind it first, or name a queue with dead-letter-exchange=amq.default " +
			"dead-letter-routing-key=QUEUE",
	}, func(e effect) string {
		exchange, key := e.is.DeadLetterExchange.Value, e.is.DeadLetterRoutingKey
		switch _, exists := routes.router.Table(v.vhost, exchange); {
		case !e.reroutes():
			return ""
		case len(routes.targets(routeOf(e.is))) > 0:
			lost := routes.unmatchedKeys(e)
			return when(len(lost) > 0, fmt.Sprintf("dead letters keep their routing key, and %s has no binding for %s",
				exchange, text.List(lost, 3)))
		case exchange == "" && !key.Known:
			return "the default exchange needs a dead-letter-routing-key"
		case exchange == "":
			return fmt.Sprintf("there is no queue %q", key.Value)
		case !exists:
			return fmt.Sprintf("there is no exchange %q", exchange)
		}
		return fmt.Sprintf("no binding of %s leads to a queue%s", exchange,
			when(key.Known, fmt.Sprintf(" for the key %q", key.Value)))
	})
	cycles := v.flag(p, plan.Check{
		ID: "dead-letter-cycle", Verdict: plan.Block,
		Summary: "Dead letters can come back to where they died; the broker drops those that nobody rejected on the way",
		Remedy:  "give a dead-letter-routing-key that leads elsewhere, or accept it for a retry loop",
	}, func(e effect) string {
		if !e.reroutes() {
			return ""
		}
		return strings.Join(routes.cycle(e), " → ")
	})
	unsure := !nowhere && v.flag(p, plan.Check{
		ID: "dead-letter-keys", Verdict: plan.Warn, Remedy: "add a dead-letter-routing-key that it has a binding for",
		Summary: "Dead letters keep their routing key and headers, and those that match no binding are dropped",
	}, func(e effect) string {
		exchange := e.is.DeadLetterExchange.Value
		return when(e.reroutes() && !e.is.DeadLetterRoutingKey.Known && !routes.router.TakesAll(v.vhost, exchange),
			exchange+" does not take every message")
	})
	if !nowhere && !cycles && !unsure {
		reached := slice.FlatMap(slices.Collect(maps.Keys(routes.onward)), routes.targets)
		p.Pass("dead-letter-route", "Dead letters can reach %s", text.List(slice.Distinct(reached), 4))
	}
}

// route is where a queue sends its dead letters.
type route struct{ exchange, key cluster.Opt[string] }

func routeOf(s cluster.Settings) route { return route{s.DeadLetterExchange, s.DeadLetterRoutingKey} }

// routes follows each route once, since thousands of queues can share one.
type routes struct {
	*preview
	router  *cluster.Router
	reached map[route][]string
	// onward has, for each queue that a route's dead letters come to in the end, the queue before it.
	onward map[route]map[string]string
}

func (r *routes) targets(by route) []string {
	if _, known := r.reached[by]; !known && by.exchange.Known {
		r.reached[by] = r.router.DeadLetterTargets(r.vhost,
			cluster.Settings{DeadLetterExchange: by.exchange, DeadLetterRoutingKey: by.key})
	}
	return r.reached[by]
}

// unmatchedKeys are those by which messages are known to reach a queue, and would not reach another when they die.
func (r *routes) unmatchedKeys(e effect) []string {
	keys := r.router.DeadLetterKeys(e.QueueID, e.is)
	if len(keys) > 1 { // with bindings, its name is a key that may never be used
		keys = slice.Filter(keys, func(key string) bool { return key != e.Name })
	}
	lost := slice.Filter(keys, func(key string) bool {
		return len(r.targets(route{e.is.DeadLetterExchange, cluster.Known(key)})) == 0
	})
	return slice.Map(lost, strconv.Quote)
}

func (r *routes) follow(first route) map[string]string {
	if before, known := r.onward[first]; known {
		return before
	}
	before, followed := map[string]string{}, map[route]bool{}
	for from := []string{""}; len(from) > 0; from = from[1:] {
		by := first
		if q, exists := r.Queue(cluster.QueueID{Vhost: r.vhost, Name: from[0]}); exists {
			by = routeOf(r.after.Settings(q))
		}
		if followed[by] {
			continue
		}
		followed[by] = true
		for _, next := range r.targets(by) {
			if _, seen := before[next]; !seen {
				before[next], from = from[0], append(from, next)
			}
		}
	}
	r.onward[first] = before
	return before
}

// cycle is the shortest way by which a queue's dead letters come back to it, or nil.
func (r *routes) cycle(e effect) (path []string) {
	before := r.follow(routeOf(e.is))
	if _, returns := before[e.Name]; !returns {
		return nil
	}
	for name := e.Name; name != ""; name = before[name] {
		path = append(path, name)
	}
	path = append(path, e.Name)
	slices.Reverse(path)
	return path
}
