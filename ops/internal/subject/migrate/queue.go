package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const checkSettings = "settings-change"

func (p *planner) toQueue() error {
	m := &p.m
	switch name := m.To.Queue; {
	case m.To == m.From:
		return plan.BadInput("--to-queue names the queue itself; to keep the name, use --in-place")
	case strings.HasPrefix(name, "amq.") || len(name) > amqp.MaxName:
		return plan.BadInput("the broker takes no queue name that starts with amq. or has over %d bytes; choose another",
			amqp.MaxName)
	}
	q, err := p.old.FindQueue(m.From.id())
	if err != nil && p.begins {
		return err
	}
	existing, exists := p.next.Queue(m.To.id())
	if p.begins {
		m.Created = m.Created || !exists
		if !p.shape(q, existing) {
			return nil
		}
	}
	if p.inRetention() {
		return nil
	}
	next, phase := p.next.Snapshot, Moving
	var prepare []plan.Step
	if m.Phase == Preparing || !exists {
		added := topology{queues: []cluster.Queue{m.New.at(m.To.id())}}
		if m.Policy != nil {
			added.policies = append(added.policies, *m.Policy)
			prepare = append(prepare, steps.SetPolicy(plan.Main, nil, m.Policy))
		}
		next, phase = added.addedTo(next), Preparing
		prepare = append(prepare, steps.DeclareQueue(plan.Main, added.queues[0]))
		if q != nil {
			p.describeQueue(q)
			p.checkDeadLetterSources(plan.Warn, p.old)
		}
	}
	prepare = append(prepare, switchWhenRead{m.inPhase(Moving)}.step())
	p.Then("Read the rings", m.subject(), steps.CheckSwitch(&p.Plan, plan.Main, p.old, m.From.id())...)
	if phase == Preparing {
		prepare = append(prepare, m.enter(Moving, Preparing))
	}
	p.Then("Prepare "+m.To.Queue, m.subject(), append([]plan.Step{p.begin(phase)}, withoutUndo(prepare...)...)...)
	p.carryOn(next)
	return nil
}

func policiesWith(s *cluster.Snapshot, added *cluster.Policy) *cluster.PolicySet {
	if added == nil {
		return s.CompilePolicies()
	}
	return cluster.CompilePolicies(append(slices.Clone(s.Policies), *added), s.Overview.Version)
}

// shape works out the quorum queue that takes q's place, unless one is there, and the policy
// that keeps its settings. It reports whether there can be one.
func (p *planner) shape(q, existing *cluster.Queue) bool {
	m, version := &p.m, p.old.Overview.Version
	switch why, plugin := definitions.Ineligible(q), definitions.Owner(q); {
	case plugin != "":
		p.Refuse("not-eligible", cmp.Or(plugin.Replicating(), "leave it as it is"),
			"%s is %s, which names and declares it", q.Name, definitions.StaysClassic(q))
		return false
	case q.Type == cluster.Stream:
		p.Refuse("not-eligible", "have its readers finish it", "%s is a stream, whose messages cannot be moved", q.Name)
		return false
	case why != "" && (m.Route == InPlace || q.Exclusive || q.AutoDelete):
		p.Refuse("not-eligible", "leave it classic, or have its client declare a durable queue",
			"%s is %s, which a quorum queue cannot be", q.Name, why)
		return false
	case existing != nil && existing.Type != cluster.Quorum:
		p.Refuse("destination-type", "name another queue, or delete that one",
			"%s exists as a %s queue", m.To.Queue, existing.Type)
		return false
	}
	arguments, _ := definitions.QuorumArguments(q.Arguments, version)
	m.Old, m.New = Shape{q.Type, q.Arguments}, Shape{cluster.Quorum, arguments}
	if existing != nil {
		m.New.Arguments = existing.Arguments
	}
	next, was := m.New.at(m.To.id()), p.old.CompilePolicies().ForQueue(q.QueueID, q.Type)
	differences := func(added *cluster.Policy) []string {
		now := policiesWith(p.old.Snapshot, added).ForQueue(next.QueueID, next.Type)
		return definitions.Differences(q, &next, was.Definition, now.Definition, version)
	}
	lost := differences(nil)
	if lost != nil && existing == nil {
		definition, _ := definitions.QuorumDefinition(cmp.Or(was.Policy, &cluster.Policy{}).Definition, version)
		if len(definition) == 0 {
			definition = cluster.Table{"queue-version": 2} // changes nothing, and outranks what would
		}
		kept := steps.TopPolicy(p.old.Policies, next.Vhost, "kept-"+next.Name, cluster.ExactPattern(next.Name), definition)
		if left := differences(kept); len(left) < len(lost) {
			m.Policy, lost = kept, left
		}
	}
	if lost == nil {
		p.Pass(checkSettings, "TTL, length limits and dead-lettering stay as they are")
	} else {
		p.flag(plan.Block, checkSettings, "The quorum queue would not keep the old queue's settings",
			"change the policies or arguments first; `warren policies` shows which applies",
			[]plan.Object{plan.About(q.QueueID, "%s", strings.Join(lost, "; "))})
	}
	return true
}

// describeQueue audits a single queue, and says what changes for it and for its clients.
func (p *planner) describeQueue(q *cluster.Queue) {
	m := p.m
	if q.Type == cluster.Classic {
		p.audit(map[cluster.QueueID]bool{q.QueueID: true})
	}
	p.checkNodes(p.old)
	before := string(q.Type)
	if q.Mirrored() {
		before = "mirrored classic"
	}
	p.Change("queue", q.Name+", "+before, m.To.Queue+", quorum")
	if detail, ok := p.old.Detail(q.QueueID); ok && m.Route == ToQueue && len(detail.Bindings) > 0 {
		p.Change(text.Count(len(detail.Bindings), "binding"), q.Name, m.To.Queue)
	}
	if m.Policy != nil {
		p.Change("policy "+m.Policy.Name, "none", m.Policy.Definition.Words())
	}
	p.noteRedeclaring(m.To.id(), m.Old, m.New)
}

func (p *planner) noteRedeclaring(id cluster.QueueID, was, now Shape) {
	note := "Clients that declare " + id.Name + " must pass " + now.Arguments.Words()
	if len(now.Arguments) == 0 {
		note = "Clients that declare " + id.Name + " must pass no arguments"
	}
	dropped := slice.Filter(slice.Keys(was.Arguments), func(key string) bool { return !now.Arguments.Has(key) })
	if dropped != nil {
		note += ", and drop " + text.List(dropped, 9)
	}
	p.Note("%s; otherwise the broker answers PRECONDITION_FAILED.", note)
}

// checkDeadLetterSources finds the queues that dead-letter by name to the single queue being left.
func (p *planner) checkDeadLetterSources(verdict plan.Verdict, side plan.Side) {
	from, to := p.m.direction()
	sources := slice.Map(side.DeadLetteringTo(from.id(), side.CompilePolicies()), func(q *cluster.Queue) plan.Object {
		return plan.About(q.QueueID, "")
	})
	p.flag(verdict, "dead-letter-target",
		"Queues dead-letter to "+from.name+" by name, and would drop those messages once it is deleted",
		"change their dead-letter routing key to "+to.Queue, sources)
}
