package dr

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func queueOf(s *cluster.Snapshot, name string) *cluster.Queue {
	if q, ok := s.Queue(cluster.QueueID{Vhost: shop, Name: name}); ok {
		return q
	}
	return &cluster.Queue{}
}

// variedPair is samplePair with a queue for each way in which a standby keeps messages.
func variedPair() (eu, us *cluster.Snapshot) {
	eu, us = samplePair()
	for name, arguments := range map[string]cluster.Table{
		"audit":    nil,
		"retries":  {"x-message-ttl": 5000, "x-dead-letter-exchange": "events"},
		"sessions": {"x-expires": 600_000},
	} {
		addQueue(eu, name)
		queueOf(eu, name).Arguments = arguments
	}
	queueOf(eu, "orders").Messages, queueOf(eu, "audit").Type = cluster.Known[int64](7), cluster.Classic
	eu.Exchanges = append(eu.Exchanges, cluster.Exchange{Vhost: shop, Name: "in", Type: "fanout", Durable: true})
	bind(eu, "in", cluster.ToExchange, "events")
	slices.SortFunc(eu.Bindings, func(a, b cluster.Binding) int {
		return cluster.QueueID{Name: a.Destination}.Compare(cluster.QueueID{Name: b.Destination})
	})
	eu.Policies = []cluster.Policy{{
		Vhost: shop, Name: "cap", Pattern: "^(orders|audit)$", ApplyTo: "queues",
		Definition: cluster.Table{"max-length": 500, "dead-letter-exchange": "events"},
	}}
	return eu, us
}

// cycle is the states that a pair goes through, each made by the plans that lead to it.
var cycle = []string{"new", "copying", "protected", "half-switched", "switched", "failed-over", "failed-back"}

func pairIn(state string) (eu, us *cluster.Snapshot) {
	var p plan.Plan
	switch state {
	case "new":
		return variedPair()
	case "copying":
		eu, us = pairIn("new")
		p, _ = planProtect(observed(eu, us), protectOptions{queueSelection: queueSelection{Pattern: "s$"}})
	case "protected":
		eu, us = pairIn("copying")
		p, _ = planProtect(observed(eu, us), protectOptions{queueSelection: named("audit"), Mode: Move})
	case "half-switched", "switched":
		eu, us = pairIn("protected")
		if p, _ = planSwitchover(observed(eu, us)); state == "half-switched" {
			p.Stages = p.Stages[:slices.IndexFunc(p.Stages, func(s plan.Stage) bool {
				return s.Title == "Move the unprocessed messages"
			})]
		}
	case "failed-over":
		eu, us = pairIn("protected")
		p, _ = planFailover(observed(lost(eu), us))
	case "failed-back":
		eu, us = pairIn("failed-over")
		p, _ = planFailback(observed(eu, us))
	}
	sides := observed(eu, us).Sides
	for step := range p.Steps() {
		pretend(sides[step.Role].Snapshot, step)
	}
	return eu, us
}

func argsOf[T any](step *plan.Step) (args T) {
	if err := json.Unmarshal(step.Args, &args); err != nil {
		panic(err)
	}
	return args
}

// pretend changes a snapshot's topology as a step would change its cluster's.
func pretend(s *cluster.Snapshot, step *plan.Step) {
	args := argsOf[struct {
		Name, User, Queue, Exchange string
		Stamps                      bool
		Mode                        Mode
		Route                       Upstream
		Record                      json.RawMessage
		Old, Next                   *cluster.Policy
	}](step)
	unbind := func(gone func(cluster.Binding) bool) { s.Bindings = slices.DeleteFunc(s.Bindings, gone) }
	switch step.Kind {
	case "declare-queue":
		q, node := argsOf[cluster.Queue](step), s.Nodes[0].Name
		q.Leader, q.Members, q.Messages = node, []string{node}, cluster.Known[int64](0)
		s.Queues = append(s.Queues, q)
		s.Sort()
	case "remove-queue":
		s.Queues = slices.DeleteFunc(s.Queues, func(q cluster.Queue) bool { return q.Name == args.Name })
		unbind(func(b cluster.Binding) bool { return b.Destination == args.Name })
	case "declare-exchange":
		s.Exchanges = append(s.Exchanges, argsOf[cluster.Exchange](step))
	case "delete-exchange":
		s.Exchanges = slices.DeleteFunc(s.Exchanges, func(e cluster.Exchange) bool { return e.Name == args.Name })
		unbind(func(b cluster.Binding) bool { return b.Source == args.Name })
	case "bind":
		s.Bindings = append(s.Bindings, argsOf[cluster.Binding](step))
	case "unbind":
		unbind(argsOf[cluster.Binding](step).Identical)
	case "set-policy":
		s.Policies = slices.DeleteFunc(s.Policies, func(p cluster.Policy) bool {
			return args.Old != nil && p.Name == args.Old.Name
		})
		if args.Next != nil {
			s.Policies = append(s.Policies, *args.Next)
		}
	case "dr-record":
		s.Records[pairRecords.Name(shop)] = args.Record
	case "dr-note-made":
		stored, present := madeRecords.In(s, shop).Value, newSite(plan.Side{Snapshot: s}, step.Role, shop).present()
		s.Records[madeRecords.Name(shop)] = madeRecords.Encode(argsOf[noteMade](step).applied(stored, present))
	case "dr-mark-change":
		if delete(s.Records, changeRecords.Name(shop)); argsOf[markChange](step).Change != nil {
			s.Records[changeRecords.Name(shop)] = changeRecords.Encode(*argsOf[markChange](step).Change)
		}
	case "set-record":
		if value := argsOf[struct{ Value json.RawMessage }](step).Value; value != nil {
			s.Records[args.Name] = value
		} else {
			delete(s.Records, args.Name)
		}
	case "dr-fence":
		s.UserLimits = map[string]cluster.Limits{args.User: {maxConnections: 0}}
		s.Records[fenceRecords.Name(args.User)] = json.RawMessage(`{"version":1}`)
	case "dr-lift-fence":
		s.UserLimits = nil
		maps.DeleteFunc(s.Records, func(name string, _ json.RawMessage) bool { return name == fenceRecords.Name(args.User) })
	case "dr-link":
		link := pulling(linkName(args.Queue), "", map[Mode]string{Copy: tapName(args.Queue), Move: args.Queue}[args.Mode], "")
		link.SourceURIs = []string{args.Route.uri(args.Route.Addresses[0], shop, linkUser(shop), "secret")}
		link.DestinationExchange, link.Stamps = args.Exchange, args.Stamps
		s.Shovels = append(s.Shovels, link)
	case "dr-remove-link", "dr-drop-link":
		s.Shovels = slices.DeleteFunc(s.Shovels, func(shovel cluster.Shovel) bool { return shovel.Name == args.Name })
	}
}
