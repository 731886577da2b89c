package dr

import (
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	untilProcessed = "it clears once the primary's consumers have processed those messages"
	howToProve     = `. "At most" needs proof: a moment when the queue is empty, or else a node command ` +
		"and a quorum queue with a delivery limit"
)

// checkMissing blocks while the standby may lack an unprocessed message that is not on its way.
func (p readiness) checkMissing() {
	all, taps := slices.SortedFunc(maps.Values(p.status.shortfalls), func(a, b shortfall) int {
		return a.from.Compare(b.from)
	}), p.taps(p.primary)
	flag := func(verdict plan.Verdict, id, summary, remedy string, findings func(shortfall) []string) bool {
		var found objects
		for _, s := range all {
			if said := slice.Filter(findings(s), func(f string) bool { return f != "" }); len(said) > 0 {
				found.about(s.from, "%s", strings.Join(said, "; "))
				if verdict == plan.Block && inDoubt(s) && !strings.HasSuffix(remedy, howToProve) {
					remedy += howToProve
				}
			}
		}
		p.flag(verdict, id, found, "queue", remedy, "%s", summary)
		return len(found) > 0
	}
	flag(plan.Block, "missing-backlog", "A backlog from before protection is not on the standby", untilProcessed,
		func(s shortfall) []string { return []string{s.lacking(byBacklog, "")} })
	flag(plan.Block, "missing-bound", "The standby's bound has dropped messages that are not known to be processed",
		"make room for later ones with `warren dr protect --max-length N`; "+untilProcessed,
		func(s shortfall) []string {
			return []string{s.lacking(byBound, " older than the "+text.Number(s.reading.copied)+" that it keeps")}
		})
	short := flag(plan.Block, "tap-short", "A tap gets less than its queue",
		"`warren dr protect` copies new bindings, and publishers must use a named exchange; "+untilProcessed,
		func(s shortfall) []string {
			said := []string{
				taps.fault(s.linkedQueue), s.lacking(byBinding, " from a binding that the tap lacked"),
				s.lacking(byDefault, " from the default exchange"),
			}
			if s.bypassing || s.most[byDefault] > 0 {
				said = append(said, s.lately())
			}
			return said
		})
	if !short {
		flag(plan.Warn, "tap-short", "A tap got less than its queue, and those messages have been processed since",
			"publishers must use a named exchange", func(s shortfall) []string { return []string{s.lately()} })
	}
	flag(plan.Block, "tap-overflowed", "A tap has overflowed or let messages expire, and the standby lacks those",
		"see that the link runs; "+untilProcessed,
		func(s shortfall) []string { return []string{taps.fullness(s.linkedQueue), s.lacking(byOverflow, "")} })
	flag(plan.Block, "missing-copies", "The primary holds more than the standby has",
		"look for messages that pass the tap by the default exchange, dead letters too, or that were taken or expired on "+
			"the standby; "+untilProcessed,
		func(s shortfall) []string { return []string{s.lacking(byCount, "")} })

	unknown := func(warrens bool) func(shortfall) []string {
		return func(s shortfall) []string {
			if (s.entry.Name != "" || s.link.managed()) != warrens {
				return nil
			}
			return []string{s.unknown}
		}
	}
	flag(plan.Block, "missing-unknown", "What the standby lacks is not known",
		"start the nodes that are down, or look again in a few seconds", unknown(true))
	flag(plan.Warn, "missing-unchecked", "What the standby lacks is not known for a shovel that warren did not make",
		"`warren dr protect` makes links that it can check", unknown(false))
}

// lacking words one cause's share of what the standby lacks, or is empty.
func (s shortfall) lacking(why cause, which string) string {
	switch n := s.most[why]; {
	case n == 0:
		return ""
	case inDoubt(s):
		return "the standby lacks at most " + text.Count(n, "message") + which
	default:
		return "the standby lacks " + text.Count(n, "message") + which
	}
}

func (s shortfall) lately() string {
	if s.bypassed == 0 {
		return ""
	}
	return "got " + text.Count(s.bypassed, "message") + " more than its tap lately, through the default exchange"
}
