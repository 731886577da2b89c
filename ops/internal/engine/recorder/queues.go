package recorder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// compareReplicas tells of leaders and members, each in bulk.
func (t *tracker) compareReplicas(d *cluster.Digest, now *cluster.Snapshot) {
	moved, regrouped := cluster.Event{Kind: cluster.LeadersMoved}, map[string]cluster.Event{}
	leaderless := map[cluster.QueueID]string{}
	short := func(nodes []string) []string {
		return slice.Map(slices.SortedFunc(slices.Values(nodes), cluster.CompareNodes), d.Short)
	}
	add := func(e cluster.Event, q *cluster.Queue, before, after string) cluster.Event {
		e.Queues = append(e.Queues, q.QueueID)
		e.Changes = append(e.Changes, cluster.Change{Subject: q.String(), Before: before, After: after})
		return e
	}
	for i := range now.Queues {
		q := &now.Queues[i]
		was, known := t.before.Queue(q.QueueID)
		if !known || was.Type != q.Type || q.Fleeting() || !q.Replicated() && !was.Replicated() {
			continue
		}
		if leader := cmp.Or(was.Leader, t.leaders[q.QueueID]); q.Leader == "" {
			leaderless[q.QueueID] = leader
		} else if leader != "" && leader != q.Leader {
			moved = add(moved, q, d.Short(leader), d.Short(q.Leader))
		}
		if slices.Equal(was.Members, q.Members) || len(was.Members) == 0 || len(q.Members) == 0 {
			continue
		}
		before, after := short(was.Members), short(q.Members)
		if how := membersWords(before, after); how != "" {
			regrouped[how] = add(regrouped[how], q, strings.Join(before, ", "), strings.Join(after, ", "))
		}
	}
	t.leaders = leaderless
	t.burst(cluster.PartQueues, cluster.LeadersMoved, moved, leadersWords)
	for _, how := range slice.Keys(regrouped) {
		e := regrouped[how]
		e.Kind = cluster.MembersChanged
		t.burst(cluster.PartQueues, how, e, func(e *cluster.Event) string { return queuesWords(e.Queues) + " " + how })
	}
}

func membersWords(before, after []string) string {
	var words []string
	for verb, nodes := range map[string][]string{"gained": without(after, before), "lost": without(before, after)} {
		if len(nodes) > 0 {
			words = append(words, verb+text.Agree(len(nodes), " a member on ", " members on ")+text.List(nodes, 9))
		}
	}
	slices.Sort(words)
	return strings.Join(words, ", and ")
}

func without(items, others []string) []string {
	return slice.Filter(items, func(item string) bool { return !slices.Contains(others, item) })
}

func leadersWords(e *cluster.Event) string {
	first := e.Changes[0]
	if len(e.Changes) == 1 {
		return fmt.Sprintf("The leader of %s moved from %s to %s", first.Subject, first.Before, first.After)
	}
	words := text.Count(len(e.Queues), "leader") + " moved"
	if len(e.Changes) < mostChanges {
		former := slice.Map(e.Changes, func(c cluster.Change) string { return c.Before })
		words += " from " + text.List(slice.Distinct(former), 3)
	}
	return words
}

// consumerCounts leave out warren's own, which come and go with its runs.
func consumerCounts(s *cluster.Snapshot) map[cluster.QueueID]int64 {
	counts := map[cluster.QueueID]int64{}
	for _, c := range s.Consumers {
		if !c.Own() {
			counts[c.Queue]++
		}
	}
	return counts
}

func listsConsumers(s *cluster.Snapshot) bool {
	return s.Has(cluster.PartConsumers) && !s.SeesOnlyOwn()
}

func (t *tracker) compareConsumers(now *cluster.Snapshot) {
	if !listsConsumers(t.before) || !listsConsumers(now) {
		return
	}
	before, after := consumerCounts(t.before), consumerCounts(now)
	gone := cluster.Event{Kind: cluster.ConsumersGone, Severity: cluster.Warning}
	back := cluster.Event{Kind: cluster.ConsumersBack}
	add := func(e *cluster.Event, id cluster.QueueID) {
		e.Queues = append(e.Queues, id)
		e.Changes = append(e.Changes, cluster.Change{
			Subject: id.String(), Before: text.Count(before[id], "consumer"), After: text.Count(after[id], "consumer"),
		})
	}
	deserted := map[cluster.QueueID]bool{}
	for i := range now.Queues {
		switch q := &now.Queues[i]; {
		case q.Fleeting():
		case after[q.QueueID] == 0 && before[q.QueueID] > 0:
			deserted[q.QueueID] = true
			add(&gone, q.QueueID)
		case !t.deserted[q.QueueID]:
		case after[q.QueueID] > 0:
			add(&back, q.QueueID)
		default:
			deserted[q.QueueID] = true
		}
	}
	t.deserted = deserted
	t.burst(cluster.PartConsumers, gone.Kind, gone, func(e *cluster.Event) string {
		return queuesWords(e.Queues) + text.Agree(len(e.Queues), " lost its last consumer", " lost their last consumers")
	})
	t.burst(cluster.PartConsumers, back.Kind, back, func(e *cluster.Event) string {
		return queuesWords(e.Queues) + text.Agree(len(e.Queues), " has", " have") + " consumers again"
	})
}
