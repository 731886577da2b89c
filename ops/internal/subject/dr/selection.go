package dr

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type queueSelection struct {
	Queues  []string
	Pattern string
}

func (s queueSelection) empty() bool { return len(s.Queues) == 0 && s.Pattern == "" }

func (s queueSelection) matching(names []string) (matched []string, err error) {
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
			p.add(name, cmp.Or(p.want.Mode, p.next.patternMode(p.want.Pattern), Copy))
		}
	}
	if source := p.want.Pattern; source != "" {
		p.next.remember(queuePattern{source, cmp.Or(p.want.Mode, p.next.patternMode(source), Copy)})
	}
	p.warnOf("left-out", skipped, "queue", "", "matches the pattern, but is", "match the pattern, but are", "left out")
	p.refuseAny("cannot-protect", refused, "leave "+text.Agree(len(refused), "it", "them")+" out",
		"%s cannot be protected", text.Count(len(refused), "queue"))
	return nil
}

func (p *protection) add(name string, mode Mode) {
	p.next.Queues, p.added = append(p.next.Queues, protected{Name: name, Mode: mode}), append(p.added, name)
	p.next.Excluded = slice.Filter(p.next.Excluded, func(other string) bool { return other != name })
}

// queuePattern is a --queue-pattern with its mode.
type queuePattern struct {
	Source string `json:"pattern"`
	Mode   Mode   `json:"mode"`
}

func (p queuePattern) covers(queue string) bool {
	matched, _ := queueSelection{Pattern: p.Source}.matching([]string{queue}) // what cannot be decided is not covered
	return len(matched) > 0
}

func (r *pairRecord) patternMode(source string) Mode {
	if i := slices.IndexFunc(r.Patterns, func(p queuePattern) bool { return p.Source == source }); i >= 0 {
		return r.Patterns[i].Mode
	}
	return ""
}

func (r *pairRecord) remember(pattern queuePattern) {
	if !slices.Contains(r.Patterns, pattern) {
		r.forget(pattern.Source)
		r.Patterns = append(r.Patterns, pattern)
	}
}

func (r *pairRecord) forget(source string) {
	r.Patterns = slice.Filter(r.Patterns, func(p queuePattern) bool { return p.Source != source })
}

// exclude keeps the patterns from covering these queues too.
func (r *pairRecord) exclude(queues []string) {
	r.Excluded = slice.Filter(slice.Distinct(r.Excluded, queues), func(name string) bool {
		return slices.ContainsFunc(r.Patterns, func(p queuePattern) bool { return p.covers(name) })
	})
}

// modeFor is the mode in which the patterns protect a queue, or "". Of two it is copy, which takes from no consumer.
func (r *pairRecord) modeFor(queue string) Mode {
	for _, mode := range modes {
		covers := func(p queuePattern) bool { return p.Mode == mode && p.covers(queue) }
		if !slices.Contains(r.Excluded, queue) && slices.ContainsFunc(r.Patterns, covers) {
			return mode
		}
	}
	return ""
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

func (s *queueSelection) params() []command.Param {
	return []command.Param{
		{Name: "queue", Into: &s.Queues, Kind: command.Queue, Positional: true, Help: "the queues"},
		{Name: "queue-pattern", Into: &s.Pattern, Kind: command.Pattern, Common: true,
			Help: "also the queues whose names match"},
	}
}
