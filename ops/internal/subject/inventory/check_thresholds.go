package inventory

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// The kinds of risk that come of the config's thresholds.
const (
	backlogThreshold   = "backlog-threshold"
	consumersThreshold = "consumers-threshold"
	memoryThreshold    = "memory-threshold"
	diskThreshold      = "disk-threshold"
	unknownThreshold   = "threshold-unknown"
)

// matching lists the queues of a rule. One for which the pattern cannot be decided is among them.
func matching(s *cluster.Snapshot, rule config.QueueCheck) []cluster.QueueID {
	pattern, _ := cluster.CompilePattern(rule.Pattern) // the config has checked it
	return cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool {
		if rule.Vhost != "" && q.Vhost != rule.Vhost {
			return false
		}
		matches, err := pattern.Match(q.Name)
		return matches || err != nil
	})
}

// withConsumers reads the consumers that thresholds are about: queue by queue, unless the listing is cheaper.
func withConsumers(ctx context.Context, env *catalogue.Env, s *cluster.Snapshot, c config.Check) *cluster.Snapshot {
	var want cluster.Want
	for _, rule := range c.Queues {
		if rule.Consumers.Set() {
			want.Rates = append(want.Rates, matching(s, rule)...)
		}
	}
	if len(want.Rates) == 0 {
		return s
	}
	if len(want.Rates) > len(s.Queues)/10 {
		want = cluster.Want{Parts: []cluster.Part{cluster.PartRates}}
	}
	read, _ := env.Extend(ctx, "", s, want) // what did not come is unknown
	with := *s
	if read != nil {
		with.Rates = read.Rates
	}
	return &with
}

// tally folds what thresholds find into a risk for each kind and severity.
type tally struct {
	risks []cluster.Risk
}

func (t *tally) unknown(summary, remedy string, queues ...cluster.QueueRisk) {
	t.risks = append(t.risks, cluster.Risk{
		Kind: unknownThreshold, Severity: cluster.Warning, Incomplete: true, Headline: "threshold not judged",
		Summary: summary, Remedy: remedy, Queues: queues,
	})
}

func thresholdRisks(s *cluster.Snapshot, c config.Check) []cluster.Risk {
	var t tally
	t.nodes(s, c)
	matches := make([][]cluster.QueueID, len(c.Queues))
	for i, rule := range c.Queues {
		if matches[i] = matching(s, rule); len(matches[i]) == 0 {
			where := ""
			if rule.Vhost != "" {
				where = " in vhost " + rule.Vhost
			}
			t.unknown("No queue"+where+" is seen to match the threshold's pattern "+rule.Pattern,
				"The queue is gone, this user may not see it, or the pattern in the config is wrong.")
		}
	}
	for _, measure := range queueMeasures {
		t.queues(s, measure, c.Queues, matches)
	}
	return t.risks
}

type queueMeasure struct {
	kind, noun, side, fault, remedy string
	levels                          func(config.QueueCheck) config.Levels[int64]
	judge                           func(config.Levels[int64], int64) (cluster.Severity, int64)
	figure                          func(*cluster.Snapshot, *cluster.Queue) cluster.Opt[int64]
}

var queueMeasures = []queueMeasure{{
	kind: backlogThreshold, noun: "message", side: "over", fault: "too many messages",
	remedy: "`warren why QUEUE` names the cause.", judge: config.Levels[int64].Above,
	levels: func(rule config.QueueCheck) config.Levels[int64] { return rule.Backlog },
	figure: func(_ *cluster.Snapshot, q *cluster.Queue) cluster.Opt[int64] { return q.Messages },
}, {
	kind: consumersThreshold, noun: "consumer", side: "under", fault: "too few consumers",
	remedy: "Start its consumers; `warren clients --queue QUEUE` lists those that are left.",
	judge:  config.Levels[int64].Below,
	levels: func(rule config.QueueCheck) config.Levels[int64] { return rule.Consumers },
	figure: func(s *cluster.Snapshot, q *cluster.Queue) cluster.Opt[int64] { return s.Rates[q.QueueID].Consumers },
}}

// queues holds each queue to the first rule that matches it and sets this measure.
func (t *tally) queues(s *cluster.Snapshot, m queueMeasure, rules []config.QueueCheck, matches [][]cluster.QueueID) {
	judged, found := map[cluster.QueueID]bool{}, map[cluster.Severity][]cluster.QueueRisk{}
	var unknown []cluster.QueueRisk
	for i, rule := range rules {
		for _, id := range matches[i] {
			q, _ := s.Queue(id)
			if !m.levels(rule).Set() || judged[id] || m.kind == backlogThreshold && q.Type == cluster.Stream {
				continue
			}
			judged[id] = true
			figure := m.figure(s, q)
			if severity, bound := m.judge(m.levels(rule), figure.Value); !figure.Known {
				unknown = append(unknown, cluster.QueueRisk{QueueID: id, Detail: "its " + m.noun + "s are not known"})
			} else if severity != "" {
				detail := fmt.Sprintf("%s, %s %s", text.Count(figure.Value, m.noun), m.side, text.Number(bound))
				found[severity] = append(found[severity], cluster.QueueRisk{QueueID: id, Detail: detail})
			}
		}
	}
	for _, severity := range slice.Keys(found) {
		queues := found[severity]
		headline := text.CountVerb(len(queues), "queue", "has", "have") + " " + m.fault
		risk := cluster.Risk{
			Kind: m.kind, Severity: severity, Headline: headline, Summary: headline, Remedy: m.remedy, Queues: queues,
		}
		if len(queues) == 1 {
			risk.Summary = queues[0].String() + " has " + queues[0].Detail
		}
		t.risks = append(t.risks, risk)
	}
	if len(unknown) > 0 {
		t.unknown("The "+m.noun+"s of "+text.Count(len(unknown), "queue")+" with a threshold are not known",
			"The broker reports none for a queue that is new or down, and no consumers with its statistics off.", unknown...)
	}
}

func (t *tally) nodes(s *cluster.Snapshot, c config.Check) {
	disk := c.DiskPercent.Set() || c.DiskFree.Set()
	var unknown []string
	for _, n := range s.Nodes {
		if !n.Running {
			continue
		}
		if c.MemoryPercent.Set() && (!n.MemoryUsed.Known || n.MemoryLimit.Value <= 0) ||
			disk && (!n.DiskFree.Known || !n.DiskLimit.Known) {
			unknown = append(unknown, n.Name)
			continue
		}
		add := func(kind string, severity cluster.Severity, summary string) {
			if severity != "" {
				t.risks = append(t.risks, cluster.Risk{
					Kind: kind, Severity: severity, Headline: "node past a threshold", Node: n.Name,
					Summary: n.Name + " " + summary, Remedy: "`warren why --cluster` says what uses the most.",
				})
			}
		}
		used := percent(n.MemoryUsed.Value, n.MemoryLimit.Value)
		severity, bound := c.MemoryPercent.Above(used)
		add(memoryThreshold, severity, fmt.Sprintf("uses %d%% of its memory limit, over %d%%", used, bound))

		free := "has " + text.Bytes(n.DiskFree.Value) + " of disk free"
		byShare, bound := c.DiskPercent.Above(percent(n.DiskLimit.Value, n.DiskFree.Value))
		bySize, least := c.DiskFree.Below(config.Size(n.DiskFree.Value))
		if byShare == cluster.Critical || bySize == "" {
			add(diskThreshold, byShare, fmt.Sprintf("%s, of which its limit is over %d%%", free, bound))
		} else {
			add(diskThreshold, bySize, free+", under "+text.Bytes(int64(least)))
		}
	}
	if (disk || c.MemoryPercent.Set()) && (len(unknown) > 0 || !s.Has(cluster.PartNodes)) {
		t.unknown("The memory or disk of "+cmp.Or(text.List(unknown, 3), "the nodes")+" is not known, and has a threshold",
			"The broker reports them to a monitoring user, with its statistics on, once a node has run for some seconds.")
	}
}

// percent rounds up, so that a figure just over a bound is over it.
func percent(part, whole int64) int64 {
	return int64(math.Ceil(100 * float64(part) / float64(max(whole, 1))))
}
