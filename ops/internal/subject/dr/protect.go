package dr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// The bounds of a new pair, in messages a queue.
const (
	DefaultCopyLength = 100_000
	DefaultTapLength  = 1_000_000
)

// Selection is queues by name and by pattern.
type Selection struct {
	Queues  []string
	Pattern string
}

func (s Selection) empty() bool { return len(s.Queues) == 0 && s.Pattern == "" }

// matching narrows names to those that the pattern matches.
func (s Selection) matching(names []string) (matched []string, err error) {
	if s.Pattern == "" {
		return nil, nil
	}
	pattern, err := cluster.CompilePattern(s.Pattern)
	if err != nil {
		return nil, plan.BadInput("--queue-pattern: %w", err)
	}
	for _, name := range names {
		if ok, err := pattern.Match(name); err != nil {
			return nil, plan.BadInput("--queue-pattern: %w", err)
		} else if ok {
			matched = append(matched, name)
		}
	}
	return matched, nil
}

// Protection says what to protect, and how. What is zero stays as the pair has it, or gets its default.
type Protection struct {
	Selection
	Mode                  Mode
	CopyLength, TapLength int64
	Route                 Route
}

// Protect plans that a standby gets some queues' messages. For those that it has
// already, the plan repairs what has drifted. After a promotion it is a failback.
func Protect(o plan.Observation, vhost string, want Protection) (plan.Plan, error) {
	p := newPair(o, vhost)
	p.plan.Title = fmt.Sprintf("Protect queues of %s on %s", p.primary.Context, p.standby.Context)
	if want.empty() && p.record.Version == 0 && len(pairFaults(o, vhost)) == 0 {
		return p.plan, plan.BadInput("name the queues to protect, or give --queue-pattern; '.*' is all of the vhost")
	}
	if !p.canEstablish() {
		return p.done(), nil
	}
	r := p.next(Protected)
	added, err := p.choose(&r, want)
	if err != nil {
		return p.plan, err
	}
	if len(added) > 0 {
		p.plan.Title = fmt.Sprintf("Protect %s of %s on %s", text.Count(len(added), "queue"), p.primary.Context, p.standby.Context)
	}
	err = p.establish(r, added, want)
	return p.done(), err
}

func (p *pair) canEstablish() bool {
	if !p.sound(slices.Concat(withoutCounts(), VhostParts()), plan.Primary, plan.Standby) {
		return false
	}
	if p.record.Phase == Switching || p.record.Phase == Moving {
		p.refuseHalfSwitched()
		return false
	}
	p.checkRemembered()
	p.checkOneWay()
	p.checkOwnRights(plan.Primary, plan.Standby)
	p.checkPlugin()
	return true
}

// withoutCounts are the parts that a plan cannot do without. An unknown backlog is only told as such.
func withoutCounts() []cluster.Part {
	return slices.DeleteFunc(Parts(), func(part cluster.Part) bool { return part == cluster.PartBacklog })
}

func (p *pair) refuseHalfSwitched() {
	p.plan.Check(plan.Check{
		ID: "half-switched", Verdict: plan.Block, Final: true, Fix: p.request("dr switchover"),
		Summary: fmt.Sprintf("A switchover to %s, begun by %s, has not finished", p.standby.Context, p.record.By),
		Remedy:  "finish it with `warren dr switchover`, or undo it with `warren rollback`",
	})
}

func (p *pair) checkPlugin() {
	var lacking []plan.Object
	for _, n := range p.standby.Nodes {
		if len(n.Plugins) > 0 && !slices.Contains(n.Plugins, "rabbitmq_shovel_management") {
			lacking = append(lacking, plan.Object{Name: n.Name})
		}
	}
	p.flag(plan.Block, "no-shovel-plugin", lacking, "node", "The standby cannot run or report links",
		"run `rabbitmq-plugins enable rabbitmq_shovel rabbitmq_shovel_management` on each")
}

// choose adds the selected queues to r, and returns those that are new to it.
func (p *pair) choose(r *record, want Protection) (added []string, err error) {
	for _, name := range want.Queues {
		if _, err := p.primary.FindQueue(p.id(name)); err != nil {
			return nil, err
		}
	}
	var all []string
	for _, q := range p.queues(p.primary) {
		if !ours(q.Name) {
			all = append(all, q.Name)
		}
	}
	matched, err := want.matching(all)
	if err != nil {
		return nil, err
	}
	if want.Pattern != "" && len(matched) == 0 {
		return nil, plan.BadInput("no queue in vhost %q of %s matches %s; correct the pattern, or --vhost", p.vhost, p.primary.Context, want.Pattern)
	}
	var refused, skipped []plan.Object
	links, modes := p.linksByQueue(), map[string]Mode{}
	for _, q := range r.Queues {
		modes[q.Name] = q.Mode
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(want.Queues, matched)))) {
		q, _ := p.primary.Queue(p.id(name))
		mode, known := modes[name]
		why := unprotectable(q, links[name])
		if known && p.record.Phase == Protected && want.Mode != "" && want.Mode != mode {
			why = "protected in " + string(mode) + " mode; unprotect it first"
		}
		switch {
		case why != "" && slices.Contains(want.Queues, name):
			refused = append(refused, plan.About(q.QueueID, "%s", why))
		case why != "":
			skipped = append(skipped, plan.About(q.QueueID, "%s", why))
		case !known:
			r.Queues, added = append(r.Queues, protected{Name: name, Mode: cmp.Or(want.Mode, Copy)}), append(added, name)
		}
	}
	p.caution("left-out", skipped, "queue", "matches the pattern, but is left out", "match the pattern, but are left out", "")
	if len(refused) > 0 {
		p.plan.Check(plan.Check{
			ID: "cannot-protect", Verdict: plan.Block, Final: true, Objects: refused, Remedy: "leave " + text.Agree(len(refused), "it", "them") + " out",
			Summary: text.Count(len(refused), "queue") + " cannot be protected",
		})
	}
	return added, nil
}

func unprotectable(q *cluster.Queue, existing link) string {
	switch {
	case q.Type == cluster.Stream:
		return "a stream, which a shovel would replay from its start at every reconnection"
	case ours(q.Name):
		return "one of warren's own"
	case existing.Name != "" && !existing.managed():
		return "already linked by the shovel " + existing.Name
	}
	return definitions.Ineligible(q)
}
