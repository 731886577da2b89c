package dr

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type Selection struct {
	Queues  []string
	Pattern string
}

func (s Selection) empty() bool { return len(s.Queues) == 0 && s.Pattern == "" }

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

func (p *protection) choose() error {
	for _, name := range p.want.Queues {
		if _, err := p.primary.FindQueue(p.primary.id(name)); err != nil {
			return err
		}
	}
	matched, err := p.want.matching(slices.DeleteFunc(p.primary.queueNames(), ours))
	if err != nil {
		return err
	}
	if p.want.Pattern != "" && len(matched) == 0 {
		return plan.BadInput("no queue in vhost %q of %s matches %s; correct the pattern, or --vhost",
			p.vhost, p.primary, p.want.Pattern)
	}
	var refused, skipped objects
	links, entries := p.linksByQueue(), p.next.byName()
	for _, name := range slice.Distinct(p.want.Queues, matched) {
		q, _ := p.primary.queue(name)
		entry, known := entries[name]
		why := unprotectable(q, links[name])
		if known && p.record.Phase == Protected && p.want.Mode != "" && p.want.Mode != entry.Mode {
			why = "protected in " + string(entry.Mode) + " mode; unprotect it first"
		}
		switch {
		case why != "" && slices.Contains(p.want.Queues, name):
			refused.about(q.QueueID, "%s", why)
		case why != "":
			skipped.about(q.QueueID, "%s", why)
		case !known:
			p.next.Queues = append(p.next.Queues, protected{Name: name, Mode: cmp.Or(p.want.Mode, Copy)})
			p.added = append(p.added, name)
		}
	}
	p.warnOf("left-out", skipped, "queue", "", "matches the pattern, but is", "match the pattern, but are", "left out")
	p.refuseAny("cannot-protect", refused, "leave "+text.Agree(len(refused), "it", "them")+" out",
		"%s cannot be protected", text.Count(len(refused), "queue"))
	return nil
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
