package views

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Cluster is a Snapshot with all that takes a pass over its queues worked out,
// so that drawing a frame costs the same for any number of them.
type Cluster struct {
	*cluster.Snapshot
	Risks []cluster.Risk
	*survey
	policies *cluster.PolicySet
}

// survey is shared by Clusters for as long as their queues and nodes stay as they are.
type survey struct {
	// Rows are the queues, the worst first.
	Rows []*QueueRow

	risks   []cluster.Risk
	loads   map[string]cluster.Load // of replicated queues
	homes   map[string]int          // unreplicated queues, by node
	kinds   map[string]int
	backlog cluster.Opt[int64]
	busiest []*QueueRow
	columns []string // the nodes of the member grid
	short   map[string]string
}

// QueueRow is a queue with its health.
type QueueRow struct {
	*cluster.Queue
	// What rows are sorted and filtered by is kept here, close together.
	rank, leader int32 // in the order of names
	messages     int64 // -1 when unknown
	search       string

	trouble cluster.Trouble
	health  cluster.Health
}

// NewCluster digests a Snapshot.
func NewCluster(s *cluster.Snapshot) *Cluster { return (&Cluster{}).Next(s) }

// Next digests a later Snapshot, and does again only what its changes call for.
func (c *Cluster) Next(s *cluster.Snapshot) *Cluster {
	next := &Cluster{Snapshot: s, survey: c.survey, policies: c.policies}
	if c.Snapshot == nil || !c.holdsFor(s) {
		next.survey = newSurvey(s)
	}
	if c.Snapshot == nil || !sameSlice(c.Policies, s.Policies) || c.Overview.Version != s.Overview.Version {
		next.policies = cluster.CompilePolicies(s.Policies, s.Overview.Version)
	}
	next.Risks = s.RisksWith(next.risks)
	return next
}

// SameQueues reports whether nothing about queues or the state of nodes differs in other, which may be nil.
func (c *Cluster) SameQueues(other *Cluster) bool { return other != nil && c.survey == other.survey }

// holdsFor relies on a Snapshot never changing: the same slice is the same queues.
func (c *Cluster) holdsFor(s *cluster.Snapshot) bool {
	sameState := func(a, b cluster.Node) bool { return a.Name == b.Name && a.State() == b.State() }
	raftDiffers := func(d cluster.QueueDetail) bool {
		q, ok := s.Queue(d.QueueID)
		return ok && d.Raft != nil && s.Health(q) != c.Health(q)
	}
	return sameSlice(c.Queues, s.Queues) && slices.EqualFunc(c.Nodes, s.Nodes, sameState) &&
		!slices.ContainsFunc(c.Details, raftDiffers) && !slices.ContainsFunc(s.Details, raftDiffers)
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func newSurvey(s *cluster.Snapshot) *survey {
	v := &survey{
		Rows: make([]*QueueRow, len(s.Queues)), risks: s.QueueRisks(),
		loads: s.Loads((*cluster.Queue).Replicated), homes: map[string]int{}, kinds: map[string]int{},
	}
	rows := make([]QueueRow, len(s.Queues))
	for i := range s.Queues {
		q, row := &s.Queues[i], &rows[i]
		*row = QueueRow{Queue: q, rank: int32(i), messages: q.Messages.Or(-1)}
		row.trouble, row.health = s.Assess(q)
		row.search = strings.ToLower(q.String() + " " + kind(q) + " " + row.trouble.String())
		v.Rows[i] = row
		v.count(row)
	}
	slices.SortFunc(v.Rows, func(a, b *QueueRow) int {
		return cmp.Or(cmp.Compare(b.trouble, a.trouble), cmp.Compare(a.rank, b.rank))
	})

	// A user who may not list nodes still sees them as members.
	v.columns = slices.AppendSeq(slices.AppendSeq(s.NodeNames(), maps.Keys(v.loads)), maps.Keys(v.homes))
	slices.SortFunc(v.columns, cluster.CompareNodes)
	v.columns = slices.Compact(v.columns)
	v.short = cluster.ShortNodes(v.columns)
	for i := range rows {
		rows[i].leader = int32(slices.Index(v.columns, rows[i].Leader))
	}
	return v
}

func (v *survey) count(row *QueueRow) {
	const busiest = 10
	v.kinds[kind(row.Queue)]++
	if !row.Replicated() && row.Leader != "" {
		v.homes[row.Leader]++
	}
	if !row.Messages.Known || row.Type == cluster.Stream {
		return
	}
	v.backlog = cluster.Known(v.backlog.Value + row.messages)
	if at, _ := slices.BinarySearchFunc(v.busiest, row, byBacklog); row.messages > 0 && at < busiest {
		v.busiest = slices.Insert(v.busiest[:min(len(v.busiest), busiest-1)], at, row)
	}
}

func kind(q *cluster.Queue) string {
	if q.Mirrored() {
		return "mirrored"
	}
	return string(q.Type)
}

func byBacklog(a, b *QueueRow) int { return cmp.Compare(b.messages, a.messages) }

// Short is the shortest name that tells a node from the others.
func (c *Cluster) Short(node string) string { return cmp.Or(c.short[node], node) }

// gridLabels heads the member grid within room cells: with short names, else
// with what is left of them after their common start, else with numbers.
func (c *Cluster) gridLabels(room int) (labels []string, numbered bool) {
	for _, node := range c.columns {
		labels = append(labels, c.Short(node))
	}
	fits := func() bool { return Text(strings.Join(labels, " ")).Width() <= room }
	if fits() || len(labels) == 0 {
		return labels, false
	}
	common := labels[0]
	for _, label := range labels {
		for common != "" && (!strings.HasPrefix(label, common) || label == common) {
			common = string([]rune(common)[:len([]rune(common))-1])
		}
	}
	for i := range labels {
		labels[i] = strings.TrimPrefix(labels[i], strings.TrimRight(common, "0123456789"))
	}
	if fits() {
		return labels, false
	}
	for i := range labels {
		labels[i] = strconv.Itoa(i + 1)
	}
	return labels, true
}

func severityTone(severity cluster.Severity) Tone {
	switch severity {
	case cluster.Critical:
		return Bad
	case cluster.Warning:
		return Warn
	default:
		return Dim
	}
}

// Unread says why parts of the cluster are not there to show, or nothing when they are.
func (c *Cluster) Unread(width int, parts ...cluster.Part) []Line {
	for _, part := range parts {
		switch reading := c.Readings[part]; {
		case c.Has(part):
		case reading.Error != "":
			return Hang(Bad.Text("✕ "), Textf("The %s could not be read: %s", part, reading.Error), width)
		default:
			return []Line{Dim.Textf("Reading the %s…", part)}
		}
	}
	return nil
}

// Load is how many replicated queues a node leads and holds.
func (c *Cluster) Load(node string) cluster.Load { return c.loads[node] }
