package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// safeSize is the smallest group that survives the loss of a node.
	safeSize = 3
	// assumedMessageSize weighs a backlog whose bytes were not read.
	assumedMessageSize = 16 << 10
)

// changes gathers the member changes of one plan, queue by queue.
type changes struct {
	plan.Side
	plan       plan.Plan
	lanes      []plan.Lane
	objections map[objection][]plan.Object
	// before and after count members by node.
	before, after map[string]int
}

// begin starts a plan, and reports whether the cluster can take member changes at all.
func begin(side plan.Side, title string) (*changes, bool) {
	c := &changes{Side: side, plan: plan.Plan{Title: title}, objections: map[objection][]plan.Object{}, before: map[string]int{}, after: map[string]int{}}
	for node, load := range side.Loads(isQuorum) {
		c.before[node], c.after[node] = load.Members, load.Members
	}
	if reason := Unsupported(side.Snapshot); reason != "" {
		c.plan.Check(plan.Check{ID: "unsupported-version", Verdict: plan.Block, Final: true, Summary: reason, Remedy: "upgrade the broker, or use rabbitmq-queues on a node"})
		return c, false
	}
	return c, c.plan.Require(side.Snapshot, cluster.PartOverview, cluster.PartNodes, cluster.PartQueues)
}

// Unsupported says why the cluster's version cannot change members, or "".
func Unsupported(s *cluster.Snapshot) string {
	if v := s.Overview.Version; v.Known() && !v.AtLeast(3, 12, 1) {
		return "RabbitMQ " + v.String() + " cannot change members over its API; that came with 3.12.1"
	}
	return ""
}

func isQuorum(q *cluster.Queue) bool { return q.Type == cluster.Quorum }

func (c *changes) object(o objection, q *cluster.Queue, format string, args ...any) {
	about := plan.About(q.QueueID, format, args...)
	if listed := c.objections[o]; len(listed) == 0 || listed[len(listed)-1].String() != about.String() {
		c.objections[o] = append(listed, about)
	}
}

// lane is the changes to one queue, in order.
type lane struct {
	*changes
	queue   *cluster.Queue
	group   group
	steps   []plan.Step
	leftOut bool
	copies  bool
}

func (c *changes) lane(q *cluster.Queue) *lane {
	return &lane{changes: c, queue: q, group: groupOf(c.Snapshot, q)}
}

// allows records an objection, and reports whether the queue still gets its steps.
func (l *lane) allows(o objection, detail string) bool {
	if o != none && !l.leftOut {
		l.object(o, l.queue, "%s", detail)
		l.leftOut = o.wording().leavesOut
	}
	return !l.leftOut
}

func (l *lane) add(node string) {
	if !l.allows(l.group.objectToAdd(l.Overview.Version)) {
		return
	}
	if l.group.blind {
		l.object(catchUpUnseen, l.queue, "%s", l.group)
	}
	if len(l.group.members) == 1 && l.queue.Messages.Value > 0 && !l.Overview.Version.AtLeast(4, 0, 0) {
		l.object(pairStalls, l.queue, "%s", text.Count(l.queue.Messages.Value, "message"))
	}
	l.steps = append(l.steps, addStep(l.queue.QueueID, node).UndoneBy(removeStep(l.queue.QueueID, node, len(l.group.members))))
	l.group, l.copies = l.group.with(node), true
}

func (l *lane) remove(node string) {
	if !l.allows(l.group.objectToRemove(node)) {
		return
	}
	l.group = l.group.without(node)
	l.steps = append(l.steps, removeStep(l.queue.QueueID, node, len(l.group.members)).UndoneBy(addStep(l.queue.QueueID, node)))
	rest := cluster.Queue{Members: l.group.members} // without a dead member, the others can be read again
	l.group.blind = l.group.blind && !RaftReadable(l.Snapshot, &rest)
}

// finish puts the lane into the plan.
func (l *lane) finish() {
	if l.leftOut || len(l.steps) == 0 {
		return
	}
	was, now := len(l.queue.Members), len(l.group.members)
	if now < was && now < safeSize {
		l.object(tooSmall, l.queue, "%s → %d", text.Count(was, "member"), now)
	} else if now > was && now%2 == 0 {
		l.object(evenSize, l.queue, "%s → %d", text.Count(was, "member"), now)
	}
	for _, node := range l.queue.Members {
		l.after[node]--
	}
	for _, node := range l.group.members {
		l.after[node]++
	}
	l.plan.Changes = append(l.plan.Changes, plan.Change{Subject: l.queue.String(), Before: l.short(l.queue.Members), After: l.short(l.group.members)})
	l.lanes = append(l.lanes, plan.Lane{Subject: l.queue.String(), Bytes: l.bytes(), Steps: l.steps})
}

func (l *lane) bytes() int64 {
	if !l.copies {
		return 0
	}
	if detail, ok := l.Detail(l.queue.QueueID); ok && detail.Bytes.Known {
		return detail.Bytes.Value
	}
	return l.queue.Messages.Value * assumedMessageSize
}

func (c *changes) short(nodes []string) string {
	names := cluster.ShortNodes(c.NodeNames())
	shown := slices.SortedFunc(slices.Values(nodes), cluster.CompareNodes)
	for i, node := range shown {
		shown[i] = cmp.Or(names[node], node)
	}
	return strings.Join(shown, " ")
}

// end completes the plan. With skippable set, a queue that cannot be changed may be accepted and so left out.
func (c *changes) end(stage string, skippable bool) plan.Plan {
	p := &c.plan
	for _, w := range wordings {
		if objects := c.objections[w.id]; len(objects) > 0 {
			p.Check(c.check(w, objects, skippable))
		}
	}
	if len(c.lanes) == 0 {
		return *p
	}
	if len(c.objections[losesMajority]) == 0 && len(c.objections[stallsConfirms]) == 0 {
		p.Pass(string(losesMajority), "%s %s a majority at every step", text.Count(len(c.lanes), "queue"), text.Agree(len(c.lanes), "keeps", "keep"))
	}
	CheckAlarms(p, c.Snapshot)
	limit := 0
	if len(c.Absent()) > 0 {
		limit = 1
	}
	p.Add(stage, limit, c.lanes...)
	if len(c.lanes) > 1 {
		p.Bars = []plan.Bars{bars("Members", c.NodeNames(), c.before, c.after)}
	}
	var bytes int64
	for _, l := range c.lanes {
		bytes += l.Bytes
	}
	if bytes > 0 {
		p.Note("New members copy about %s of backlog.", text.Bytes(bytes))
	}
	return *p
}

func (c *changes) check(w wording, objects []plan.Object, skippable bool) plan.Check {
	check := plan.Check{ID: string(w.id), Verdict: w.verdict, Summary: w.id.sentence(len(objects)), Objects: objects, Remedy: w.remedy}
	check.Final = w.id == losesMajority || w.leavesOut && !skippable
	if w.leavesOut && !check.Final {
		check.Remedy += "; to accept this is to leave " + text.Agree(len(objects), "it", "them") + " out"
	}
	check.Transient = w.id == noLeader || w.id == noMajority
	if absent := c.Absent(); len(absent) > 0 && slices.Contains([]objection{losesMajority, noMajority, stallsConfirms, catchUpUnknown}, w.id) {
		check.Summary += ", because " + Because(absent)
		if w.id != noMajority {
			check.Fix = Remedy(absent[0])
		}
	}
	return check
}

// Because words the state of nodes that do not serve: "mq3 is down and mq4 is drained".
func Because(absent []cluster.Node) string {
	states := make([]string, len(absent))
	for i, node := range absent {
		states[i] = node.Name + " is " + node.State()
	}
	return text.List(states, 3)
}

// Remedy is the action that gives queues back the member that they lack on an absent node.
func Remedy(absent cluster.Node) *plan.Request {
	if absent.Running {
		return &plan.Request{Action: "revive", Args: map[string][]string{"node": {absent.Name}}}
	}
	return &plan.Request{Action: "shrink", Args: map[string][]string{"node": {absent.Name}, "replace": {"true"}}}
}

// CheckAlarms blocks on a partition, in which each side has its own picture, and warns of resource alarms.
func CheckAlarms(p *plan.Plan, s *cluster.Snapshot) {
	var split, alarmed []plan.Object
	for _, node := range s.Nodes {
		if len(node.Partitions) > 0 {
			split = append(split, plan.Object{Name: node.Name, Detail: "cut off from " + text.List(node.Partitions, 4)})
		}
		if node.MemoryAlarm {
			alarmed = append(alarmed, plan.Object{Name: node.Name, Detail: "memory"})
		}
		if node.DiskAlarm {
			alarmed = append(alarmed, plan.Object{Name: node.Name, Detail: "disk"})
		}
	}
	if len(split) > 0 {
		p.Check(plan.Check{ID: "partition", Verdict: plan.Block, Transient: true, Summary: "The cluster is partitioned", Objects: split, Remedy: "heal the partition first"})
	}
	if len(alarmed) > 0 {
		p.Check(plan.Check{ID: "alarms", Verdict: plan.Warn, Summary: fmt.Sprintf("%s %s publishers", text.Count(len(alarmed), "alarm"), text.Agree(len(alarmed), "blocks", "block")), Objects: alarmed})
	}
	if len(split)+len(alarmed) == 0 {
		p.Pass("alarms", "No alarms, no partitions")
	}
}

func bars(label string, nodes []string, before, after map[string]int) plan.Bars {
	b := plan.Bars{Label: label}
	for _, node := range nodes {
		b.Rows = append(b.Rows, plan.Bar{Node: node, Before: before[node], After: after[node]})
	}
	return b
}

// canReceive blocks the plan unless node can take new members.
func (c *changes) canReceive(node cluster.Node) bool {
	check := plan.Check{ID: "target-node", Verdict: plan.Block, Final: true, Transient: true, Summary: node.Name + " is " + node.State() + ", so it cannot take members"}
	switch {
	case !node.Running:
		check.Remedy = "start it, or choose another node"
	case node.Drained:
		check.Remedy, check.Fix = "revive it, or choose another node", Remedy(node)
	case node.DiskAlarm || node.MemoryAlarm:
		check.Final, check.Summary, check.Remedy = false, node.Name+" is short of memory or disk, and new members need more", "clear the alarm, or choose another node"
	default:
		return true
	}
	c.plan.Check(check)
	return !check.Final
}

// emptiest lists the nodes that could join g, those with the fewest members first.
func (c *changes) emptiest(g group) []string {
	var nodes []string
	for _, node := range c.Nodes {
		if node.Serving() && !node.DiskAlarm && !node.MemoryAlarm && !g.has(node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(c.after[a], c.after[b]) })
	return nodes
}
