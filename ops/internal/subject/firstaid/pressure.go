package firstaid

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Pressure is one node's memory or disk against its alarm.
type Pressure struct {
	Node     string `json:"node"`
	Resource string `json:"resource"` // Memory or Disk
	Alarm    bool   `json:"alarm"`
	// Level is the memory used or the disk free, in bytes, and Rate its change a second.
	Level cluster.Opt[int64]   `json:"level"`
	Limit cluster.Opt[int64]   `json:"limit"`
	Rate  cluster.Opt[float64] `json:"rate"`
	// Seconds is the time until the level crosses the limit at that rate: until the alarm, or until it clears.
	Seconds cluster.Opt[int64] `json:"seconds"`
	// Over is how far the level is past the limit; it is negative short of it.
	Over cluster.Opt[int64] `json:"over"`
	// Uses are the broker's breakdown of the memory.
	Uses []cluster.MemoryUse `json:"uses"`
	// Held is the most that emptying every queue on the node would free, and Queues are those that hold the most.
	Held   cluster.Opt[int64] `json:"held"`
	Queues []Usage            `json:"queues"`
	Remedy string             `json:"remedy"`
	// Fix moves the limit for a while, where that is sound.
	Fix *plan.Request `json:"fix,omitempty"`

	// streams is set where Held lacks theirs, since the broker does not report a stream's size.
	streams bool
}

const (
	Memory = "memory"
	Disk   = "disk"
)

// Usage is a queue's share of a resource: its leader's memory, or the size of its messages.
type Usage struct {
	cluster.QueueID
	Bytes    int64              `json:"bytes"`
	Messages cluster.Opt[int64] `json:"messages"`
}

func pressures(s *cluster.Snapshot) []Pressure {
	const horizon = 6 * time.Hour
	found := []Pressure{}
	for _, n := range s.Nodes {
		memory := Pressure{Node: n.Name, Resource: Memory, Alarm: n.MemoryAlarm, Level: n.MemoryUsed, Limit: n.MemoryLimit}
		disk := Pressure{Node: n.Name, Resource: Disk, Alarm: n.DiskAlarm, Level: n.DiskFree, Limit: n.DiskLimit}
		memory.project(n.MemoryTrend)
		disk.project(n.DiskTrend)
		memory.Over, disk.Over = n.MemoryOver(), n.DiskOver()
		near := map[string]bool{Memory: n.NearMemoryLimit(), Disk: n.NearDiskLimit()}
		for _, p := range []Pressure{memory, disk} {
			if p.Alarm || near[p.Resource] || p.Seconds.Known && p.Seconds.Value < int64(horizon.Seconds()) {
				p.weigh(s)
				if args, sound := n.MoreRoom(p.Resource); sound {
					p.Fix = new(command.With(plan.Request{Action: cluster.SetLimit, Args: args}, "node", n.Name))
				}
				p.Remedy = p.remedy()
				found = append(found, p)
			}
		}
	}
	urgency := func(p Pressure) int64 {
		if p.Alarm {
			return -1
		}
		return p.Seconds.Or(int64(horizon.Seconds()))
	}
	slices.SortStableFunc(found, func(a, b Pressure) int { return cmp.Compare(urgency(a), urgency(b)) })
	return found
}

func (p *Pressure) project(trend cluster.Trend) {
	p.Rate = trend.Rate()
	if until := trend.Heading(p.Limit); until.Known {
		p.Seconds = cluster.Known(int64(until.Value.Seconds()))
	}
}

// weigh works out what the queues hold. Most messages are on disk only, so of memory that is
// no more than the node uses for queues and bodies at all.
func (p *Pressure) weigh(s *cluster.Snapshot) {
	const most = 5
	p.Queues, p.Uses, p.Held.Known = []Usage{}, []cluster.MemoryUse{}, s.Has(cluster.PartQueueStats)
	for i := range s.Queues {
		q := &s.Queues[i]
		if !q.HasMember(p.Node) {
			continue
		}
		p.streams = p.streams || q.Type == cluster.Stream
		d, ok := s.Detail(q.QueueID)
		if q.Type == cluster.Stream || !q.Reports() || q.Messages == cluster.Known[int64](0) {
			continue
		} else if !ok || !d.Bytes.Known {
			p.Held.Known = false
			continue
		}
		usage := Usage{d.QueueID, d.Bytes.Value, d.Messages}
		if p.Held.Value += d.Bytes.Value; p.Resource == Memory {
			usage.Bytes, p.Held.Value = d.Memory.Value, p.Held.Value+d.Memory.Value
		}
		if usage.Bytes > 0 {
			p.Queues = append(p.Queues, usage)
		}
	}
	slices.SortStableFunc(p.Queues, func(a, b Usage) int { return cmp.Compare(b.Bytes, a.Bytes) })
	p.Queues = slices.Clip(p.Queues[:min(len(p.Queues), most)])
	detail, _ := s.NodeDetail(p.Node)
	if p.Resource == Memory && len(detail.Memory) > 0 {
		var ofQueues int64
		for _, u := range detail.Memory {
			if u.Use == cluster.ForQuorumQueues || u.Use == cluster.ForClassicQueues || u.Use == cluster.ForBinaries {
				ofQueues += u.Bytes
			}
		}
		p.Uses, p.Held.Value = detail.Memory, min(p.Held.Value, ofQueues)
	}
}

// queuesHelp reports whether emptying the queues that were counted could clear the alarm or, short of one, gain a tenth
// of the limit.
func (p Pressure) queuesHelp() bool {
	needed := p.Over.Value
	if !p.Alarm {
		needed = p.Limit.Value / 10
	}
	return p.Over.Known && p.Held.Value > max(needed, 0)
}

// easing is what lessens each use of memory, other than that of the queues' messages.
var easing = map[string]string{
	cluster.ForConnections: "Close idle or leaked connections and channels.",
	cluster.ForStatistics:  "Keep fewer statistics: set management.rates_mode to basic or none.",
	cluster.ForQuorumQueues: "Quorum queues keep recent writes in memory, up to raft.wal_max_size_bytes, and each has " +
		"a cost.",
	cluster.ForClassicQueues: "Each queue has a cost, even an empty one.",
	cluster.ForBinaries:      "rabbitmqctl force_gc frees the buffers that nothing needs any more.",
	cluster.ForNothing:       "rabbitmqctl force_gc may give back that reserve; a restart of the node does.",
	cluster.ForOthers:        "rabbitmq-diagnostics observer lists the processes by their memory.",
	cluster.ForPlugins:       "Look at the shovels, federation links and other plugins.",
}

// remedy names purging only where it would help, and after all that destroys nothing.
func (p Pressure) remedy() string {
	var ways []string
	say := func(when bool, sentence string) {
		if when && sentence != "" {
			ways = append(ways, sentence)
		}
	}
	helps, memory := p.queuesHelp(), p.Resource == Memory
	say(!memory, "Free or add disk.")
	say(helps, "Have these queues consumed faster, or slow their publishers.")
	say(helps && !memory, "A quorum queue frees disk only behind its oldest unacknowledged message.")
	say(!helps && p.Held.Known && p.Over.Known, "The queues' messages take at most "+text.Bytes(p.Held.Value)+
		", so emptying them would not be enough.")
	say(!helps && (!p.Held.Known || !p.Over.Known),
		"Without statistics warren cannot tell whether emptying queues would help.")
	if !helps && len(p.Uses) > 0 {
		tooLow := slices.ContainsFunc(p.Uses, func(u cluster.MemoryUse) bool {
			return u.Use == cluster.ForRuntime && 2*u.Bytes > p.Limit.Value && p.Limit.Known
		})
		say(true, "The largest use is "+p.Uses[0].Use+".")
		say(tooLow, "The limit is too low even for an idle broker.")
		say(!tooLow, easing[p.Uses[0].Use])
	}
	say(!helps && !memory, "Look for logs and other files on that disk, and for a quorum queue with an old "+
		"unacknowledged message, behind which its whole log is kept.")
	say(!memory && p.streams, "Streams are not counted here: check their retention.")
	say(memory, "To gain time, raise the limit with set-limit, if the host has memory to spare.")
	say(p.Fix != nil && !memory, "To gain time, lower the limit.")
	say(helps && p.Alarm, "Only if none of that can be done, purge them, which destroys their messages.")
	return strings.Join(ways, " ")
}

func (p Pressure) addTo(r *resource.Report, onScreen bool) {
	title, level, past, measure := " limit of ", " used", " over it", "Memory of the leader, by queue"
	if p.Resource == Disk {
		level, past, measure = " free", " short of it", "Size of messages, by queue"
	}
	if p.Alarm {
		title = " alarm on "
	}
	r.Section("The "+p.Resource+title+p.Node).Field("Now", text.Facts(
		text.Join(resource.Figure(p.Level, text.Bytes), text.Plain(level)),
		text.Join(text.Plain("the limit is "), resource.Figure(p.Limit, text.Bytes)),
		text.Bad.If(p.Over.Value > 0, text.Bytes(p.Over.Value)+past),
		text.Normal.If(p.Rate.Known, drift(p.Rate.Value))), resource.Paragraph(p.outlook()))
	addRemedy(r, p.Remedy, p.Fix, onScreen)
	uses := resource.MemoryUses(p.Uses[:min(len(p.Uses), 6)])
	r.Field("Used for", text.Dim.If(len(uses) > 0, "By the broker's own count"), uses...)
	rows := slice.Map(p.Queues, func(q Usage) []text.Line {
		return []text.Line{text.Plain(q.String()), text.Plain(text.Bytes(q.Bytes)), resource.Count(q.Messages, "message")}
	})
	r.Field("Largest", text.Dim.If(len(rows) > 0 && p.queuesHelp(), measure), resource.Rows(nil, rows)...)
}

func (p Pressure) outlook() text.Line {
	switch left := text.Duration(time.Duration(p.Seconds.Value) * time.Second); {
	case p.Alarm && p.Seconds.Known:
		return text.Plain("At this rate the alarm clears in " + left + ".")
	case !p.Rate.Known:
		return nil
	case p.Alarm:
		return text.Bad.Text("At this rate the alarm does not clear by itself.")
	case p.Seconds.Known:
		return text.Warn.Text("At this rate it reaches the limit in " + left + ", and blocks every publisher.")
	}
	return text.Plain("It is not heading for the limit now.")
}

func drift(rate float64) string {
	switch {
	case rate >= 1:
		return "up " + text.Bytes(int64(rate)) + "/s"
	case rate <= -1:
		return "down " + text.Bytes(int64(-rate)) + "/s"
	}
	return "level"
}
