package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Digest is a Snapshot with all that takes a pass over its queues worked out,
// so that drawing a frame costs the same for any number of them.
type Digest struct {
	*Snapshot
	*Survey
	Risks     []Risk
	PolicySet *PolicySet
}

// Survey is shared by Digests for as long as their queues and the states of their nodes stay as they are.
type Survey struct {
	// Rows are the queues, the worst first.
	Rows []*QueueRow
	// Busiest are the largest backlogs. Backlog is the sum of all. Neither counts streams.
	Busiest []*QueueRow
	Backlog Opt[int64]
	// Uncounted is how many queues Backlog lacks.
	Uncounted int
	// Marked is true if a queue has a Mark that is worse than a notice.
	Marked bool
	// Kinds counts the queues by Queue.Kind.
	Kinds map[string]int
	// Load is each node's part in the replicated queues, and Homes counts the others, of which it has the only copy.
	Load  map[string]Load
	Homes map[string]int
	// AllNodes adds to the listed nodes those seen as members, which is all that some users may see.
	AllNodes []string

	risks []Risk
	marks map[QueueID]Mark
	short map[string]string
}

// QueueRow is a queue with its health. What rows are sorted and filtered by is kept here, close together.
type QueueRow struct {
	*Queue
	// These are its place in the order of queues by vhost and by name alone, and its leader's in that of nodes.
	ByVhost, ByName, ByLeader int32
	Trouble                   Trouble
	Search                    string
	Health                    Health
	// Mark is nil for most queues.
	Mark *Mark
}

// Risks are the kinds of the queue's worst trouble and of its mark, the worse first.
func (r *QueueRow) Risks() (marks []Mark) {
	if r.Trouble != 0 {
		marks = append(marks, Mark{r.Trouble.String(), r.Trouble.Severity()})
	}
	switch {
	case r.Mark == nil:
		return marks
	case r.Trouble < Degraded && r.Mark.Severity.Rank() >= r.Trouble.Severity().Rank():
		return append([]Mark{*r.Mark}, marks...)
	}
	return append(marks, *r.Mark)
}

// Urgency orders queues as the list of risks does. It is 0 for one that is not at risk.
func (r *QueueRow) Urgency() int {
	urgency := 4 * int(r.Trouble)
	switch {
	case r.Mark == nil:
	case r.Mark.Severity == Notice:
		urgency++
	case r.Trouble < Degraded:
		urgency = 4*int(Degraded) - 1
	default:
		urgency += 2
	}
	return urgency
}

// Row is a queue with its health and its mark, without the places in the orders of rows.
func (d *Digest) Row(q *Queue) *QueueRow { return new(d.Survey.row(d.Snapshot, q)) }

func (v *Survey) row(s *Snapshot, q *Queue) QueueRow {
	row := QueueRow{Queue: q}
	row.Trouble, row.Health = s.Assess(q)
	if mark, ok := v.marks[q.QueueID]; ok {
		row.Mark = new(mark)
	}
	return row
}

// Kind is the queue's type, or "mirrored".
func (q *Queue) Kind() string {
	if q.Mirrored() {
		return "mirrored"
	}
	return string(q.Type)
}

func NewDigest(s *Snapshot) *Digest { return (&Digest{}).Next(s) }

// Next digests a later Snapshot, and does again only what its changes call for.
func (d *Digest) Next(s *Snapshot) *Digest {
	next := &Digest{Snapshot: s, Survey: d.Survey, PolicySet: d.PolicySet}
	marked := marks(s, risksWith(s, nil))
	if d.Snapshot == nil || !d.holdsFor(s) || !maps.Equal(marked, d.marks) {
		next.Survey = newSurvey(s, marked)
	}
	if d.Snapshot == nil || !sameSlice(d.Policies, s.Policies) || d.Overview.Version != s.Overview.Version {
		next.PolicySet = CompilePolicies(s.Policies, s.Overview.Version)
	}
	next.Risks = risksWith(s, next.risks)
	return next
}

// holdsFor relies on a Snapshot never changing: the same slice is the same queues.
func (d *Digest) holdsFor(s *Snapshot) bool {
	sameState := func(a, b Node) bool {
		return a.Name == b.Name && a.State() == b.State() && a.Pod.Host == b.Pod.Host && a.Pod.Zone == b.Pod.Zone
	}
	raftDiffers := func(detail QueueDetail) bool {
		q, ok := s.Queue(detail.QueueID)
		return ok && detail.Raft != nil && s.Health(q) != d.Health(q)
	}
	return sameSlice(d.Queues, s.Queues) && slices.EqualFunc(d.Nodes, s.Nodes, sameState) &&
		sameGrowth(d.findings(), s.findings()) && sameGrowth(s.findings(), d.findings()) &&
		!slices.ContainsFunc(d.Details, raftDiffers) && !slices.ContainsFunc(s.Details, raftDiffers)
}

// sameGrowth reports whether b says of each queue's growth what a does.
func sameGrowth(a, b *Findings) bool {
	if a == b {
		return true
	}
	for id, verdict := range a.Verdicts {
		if other := b.Verdicts[id]; verdict.Growth != other.Growth || verdict.MeantToFill != other.MeantToFill {
			return false
		}
	}
	return true
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func newSurvey(s *Snapshot, marked map[QueueID]Mark) *Survey {
	v := &Survey{
		Rows: make([]*QueueRow, len(s.Queues)), risks: queueRisks(s), marks: marked,
		Load: s.Loads((*Queue).Replicated), Homes: map[string]int{}, Kinds: map[string]int{},
	}
	rows := make([]QueueRow, len(s.Queues))
	for i := range s.Queues {
		q, row := &s.Queues[i], &rows[i]
		*row = v.row(s, q)
		row.ByVhost = int32(i)
		row.Search = strings.ToLower(q.String() + " " + q.Kind() + " " + row.Trouble.String())
		if row.Mark != nil {
			row.Search += " " + row.Mark.Kind
			v.Marked = v.Marked || row.Mark.Severity != Notice
		}
		v.Rows[i] = row
		v.count(row)
	}
	slices.SortFunc(v.Rows, func(a, b *QueueRow) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.ByVhost, b.ByVhost))
	})
	for i, row := range v.Rows {
		row.ByName = int32(i)
	}
	slices.SortFunc(v.Rows, func(a, b *QueueRow) int {
		return cmp.Or(cmp.Compare(b.Urgency(), a.Urgency()), cmp.Compare(a.ByVhost, b.ByVhost))
	})
	for _, n := range s.Nodes {
		if load, ok := v.Load[n.Name]; ok && !n.Running { // a stopped queue still names its last leader
			load.Leaders = 0
			v.Load[n.Name] = load
		}
	}
	v.AllNodes = slices.AppendSeq(slices.AppendSeq(s.NodeNames(), maps.Keys(v.Load)), maps.Keys(v.Homes))
	slices.SortFunc(v.AllNodes, CompareNodes)
	v.AllNodes = slices.Compact(v.AllNodes)
	v.short = ShortNodes(v.AllNodes)
	for i := range rows {
		rows[i].ByLeader = int32(slices.Index(v.AllNodes, rows[i].Leader))
	}
	return v
}

func (v *Survey) count(row *QueueRow) {
	const busiest = 30
	v.Kinds[row.Kind()]++
	if !row.Replicated() && row.Leader != "" {
		v.Homes[row.Leader]++
	}
	if row.Type == Stream {
		return
	}
	if !row.Messages.Known {
		v.Uncounted++
		return
	}
	v.Backlog = Known(v.Backlog.Value + row.Messages.Value)
	largestFirst := func(a, b *QueueRow) int { return cmp.Compare(b.Messages.Value, a.Messages.Value) }
	if at, _ := slices.BinarySearchFunc(v.Busiest, row, largestFirst); row.Messages.Value > 0 && at < busiest {
		v.Busiest = slices.Insert(v.Busiest[:min(len(v.Busiest), busiest-1)], at, row)
	}
}

// Short is the shortest name that tells a node from the others.
func (v *Survey) Short(node string) string { return cmp.Or(v.short[node], node) }

// Freshness gives the older reading of the nodes and the queues, on which the risks rest.
// While it is stale, nothing may be called safe or healthy.
func (s *Snapshot) Freshness(now time.Time) (oldest Reading, stale bool) {
	for _, part := range []Part{PartNodes, PartQueues} {
		if reading := s.Readings[part]; !reading.At.IsZero() {
			stale = stale || reading.Overdue(now)
			if oldest.At.IsZero() || reading.At.Before(oldest.At) {
				oldest = reading
			}
		}
	}
	return oldest, stale || !s.Reachable()
}
