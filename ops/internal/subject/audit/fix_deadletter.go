package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// deadLetters names the exchange and the queue of each vhost, and the policy for that queue.
	deadLetters = "warren.dead-letters"
	// deadLetterLimit is as good as unlimited. -1 would discard on 3.x, and pile up segment files on 4.0.
	deadLetterLimit = 1_000_000
	// namesInPolicy keeps a pattern that lists queues inside what the broker's PCRE compiles.
	namesInPolicy = 100
)

// exposed are the queues of one vhost that the default delivery limit would drop messages from.
type exposed struct {
	winners  map[*cluster.Policy]bool
	unserved []string // queues that no policy applies to
}

func addDeadLettering(p *plan.Plan, s *cluster.Snapshot, r fixRequest) {
	vhosts, uncertain := findExposed(s, r)
	p.Flag(plan.Check{
		ID: "winner-unknown", Verdict: plan.Block,
		Summary: text.CountVerb(len(uncertain), "queue", "has", "have") + " no certain winning policy to add the exchange to",
		Remedy:  "give the policies distinct priorities",
	}, uncertain)
	if len(vhosts) == 0 {
		p.Pass("default-delivery-limit", "No such quorum queue lacks both a delivery limit and a dead-letter exchange")
		return
	}
	after := slices.Clone(s.Policies)
	topology := map[string][]plan.Step{}
	for _, vhost := range slice.Keys(vhosts) {
		after = withDeadLettering(after, s.Policies, vhost, vhosts[vhost])
		topology[vhost] = deadLetterTopology(vhost)
	}
	p.Add("Declare the dead-letter queues", 0, byVhost(topology)...)
	planPolicies(p, diffPolicies(s.Policies, after))
	checkDeadLettering(p, s, showEffects(p, s, after))
	p.Note("Dead letters collect in the quorum queue %s of each vhost. Nothing consumes it: watch its depth, "+
		"and use `warren replay`.", deadLetters)
	p.WayBack = policyWayBack
}

func findExposed(s *cluster.Snapshot, r fixRequest) (vhosts map[string]*exposed, uncertain []plan.Object) {
	vhosts = map[string]*exposed{}
	set := s.CompilePolicies()
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Type != cluster.Quorum || !r.picks(q.Vhost, q.Name) {
			continue
		}
		applied := set.ForQueue(q.QueueID, q.Type)
		// By the rules of 4.x, so that a 3.x cluster can be made ready before its upgrade.
		if !cluster.SettingsOf(q.Type, q.Arguments, applied.Definition, release(4, 0, 0)).DropsByDefault() {
			continue
		}
		if vhosts[q.Vhost] == nil {
			vhosts[q.Vhost] = &exposed{winners: map[*cluster.Policy]bool{}}
		}
		switch e := vhosts[q.Vhost]; {
		case q.Name == deadLetters: // an earlier run stopped before it set this queue's policy
		case !applied.Certain():
			uncertain = append(uncertain, plan.About(q.QueueID, ""))
		case applied.Policy == nil:
			e.unserved = append(e.unserved, q.Name)
		default:
			e.winners[applied.Policy] = true
		}
	}
	return vhosts, uncertain
}

// withDeadLettering edits after, which starts as a copy of before, for one vhost.
func withDeadLettering(after, before []cluster.Policy, vhost string, e *exposed) []cluster.Policy {
	taken, lowest, highest := map[string]bool{}, 0, 0
	for i := range before {
		if p := &before[i]; p.Vhost == vhost && !p.Operator {
			taken[p.Name], lowest, highest = true, min(lowest, p.Priority), max(highest, p.Priority)
		}
		if e.winners[&before[i]] {
			after[i].Definition = before[i].Definition.Without()
			after[i].Definition["dead-letter-exchange"] = deadLetters
		}
	}
	if !taken[deadLetters] { // above the rest, so that no TTL or limit of theirs drops a dead letter
		after = append(after, cluster.Policy{
			Vhost: vhost, Name: deadLetters, Pattern: cluster.ExactPattern(deadLetters), ApplyTo: "queues",
			Priority:   highest + 1,
			Definition: cluster.Table{"delivery-limit": deadLetterLimit},
		})
	}
	n := 0
	for names := range slices.Chunk(e.unserved, namesInPolicy) {
		name := deadLetters
		for taken[name] || name == deadLetters {
			n++
			name = fmt.Sprintf("%s.from-%d", deadLetters, n)
		}
		after = append(after, cluster.Policy{ // below the rest, so that it displaces no policy, now or later
			Vhost: vhost, Name: name, Pattern: cluster.ExactPattern(names...), ApplyTo: "queues", Priority: lowest - 1,
			Definition: cluster.Table{"dead-letter-exchange": deadLetters},
		})
	}
	return after
}

// deadLetterTopology uses a fanout exchange, so that every message keeps its routing key.
func deadLetterTopology(vhost string) []plan.Step {
	id := cluster.QueueID{Vhost: vhost, Name: deadLetters}
	return []plan.Step{
		steps.DeclareExchange(plan.Main, cluster.Exchange{Vhost: vhost, Name: deadLetters, Type: "fanout", Durable: true}),
		steps.DeclareQueue(plan.Main, cluster.Queue{QueueID: id, Type: cluster.Quorum, Durable: true}),
		steps.Bind(plan.Main, cluster.Binding{
			Vhost: vhost, Source: deadLetters, Destination: deadLetters, DestinationType: cluster.ToQueue,
		}),
	}
}

func checkDeadLettering(p *plan.Plan, s *cluster.Snapshot, effects []effect) {
	var losses, flooding []plan.Object
	for _, e := range effects {
		if e.Name == deadLetters {
			continue
		}
		// A stream has no dead-lettering, so the new key makes the whole policy pass it over.
		was, now := e.was.Definition, e.now.Definition
		for _, difference := range definitions.Differences(e.Queue, e.Queue, was, now, s.Overview.Version) {
			if !strings.HasPrefix(difference, "dead-letter-exchange none becomes") {
				losses = append(losses, plan.About(e.QueueID, "%s", difference))
			}
		}
		settings := cluster.SettingsOf(e.Type, e.Arguments, e.now.Definition, s.Overview.Version)
		drops := settings.MessageTTL.Known || settings.Bounded() && settings.Overflow != cluster.RejectPublish
		if drops && settings.DeadLetterExchange.Value == deadLetters {
			flooding = append(flooding, plan.About(e.QueueID, ""))
		}
	}
	checkLosses(p, losses)
	p.Flag(plan.Check{
		ID: "dead-letter-volume", Verdict: plan.Warn,
		Summary: text.CountVerb(len(flooding), "queue", "has", "have") +
			" a TTL or a length limit: what that discards will now be kept as dead letters too",
	}, flooding)
}
