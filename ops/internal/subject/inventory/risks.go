package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// riskRow is a risk, or one of its queues.
type riskRow struct {
	*cluster.Risk
	queue *cluster.QueueRisk
}

func (r riskRow) ref(s *cluster.Snapshot) resource.Ref {
	ref := resource.ClusterRef(s)
	switch {
	case r.queue != nil:
		ref = resource.QueueRef(r.queue.QueueID)
	case r.Subject.Kind != "":
		ref = resource.Ref{Kind: resource.Kind(r.Subject.Kind), Vhost: r.Subject.Vhost, Name: r.Subject.Name}
	case len(r.Queues) == 1:
		ref = resource.QueueRef(r.Queues[0].QueueID)
	case r.Node != "":
		ref = resource.NodeRef(r.Node)
	}
	if ref.Row = r.Kind; r.queue == nil {
		ref.Row += " " + cmp.Or(r.Node, r.Remedy)
	}
	return ref
}

// own is the risk of the row's queue by itself, where several of one kind were folded.
func (r riskRow) own(s *cluster.Snapshot) *cluster.Risk {
	if r.queue != nil {
		if verdict := s.Verdict(r.queue.QueueID); verdict.Risk.Kind == r.Kind && !verdict.Secondary {
			return &verdict.Risk
		}
	}
	return r.Risk
}

// since is zero where the history does not tell. A queue has its own only if it came later than the first.
func (r riskRow) since(s *cluster.Snapshot) (at time.Time, unseen bool) {
	if r.queue == nil {
		return r.Since, r.SinceUnseen
	} else if e := s.Timeline.Began(r.Key(), r.queue.QueueID); e != nil && !e.Start.Equal(r.Since) {
		return e.Start, e.StartUnseen
	}
	return at, false
}

func (r riskRow) began(s *cluster.Snapshot) text.Line {
	since, unseen := r.since(s)
	if unseen {
		return text.Dim.Text("seen " + text.Minute(since, s.TakenAt))
	}
	return text.Dim.If(!since.IsZero(), "since "+text.Minute(since, s.TakenAt))
}

// age has a plus if the risk is older than the recording.
func (r riskRow) age(s *cluster.Snapshot) text.Line {
	since, unseen := r.since(s)
	age := max(s.TakenAt.Sub(since), 0).Truncate(time.Second)
	if age > time.Minute {
		age = age.Truncate(time.Minute)
	}
	return text.Join(text.Dim.If(!since.IsZero(), text.Duration(age)), text.Dim.If(unseen, "+"))
}

func riskList(d *cluster.Digest) *resource.List {
	const shown, indent = 3, "          "
	risks := d.Risks
	var rows []riskRow
	for i := range risks {
		rows = append(rows, riskRow{Risk: &risks[i]})
		for q := range min(len(risks[i].Queues), shown) {
			rows = append(rows, riskRow{&risks[i], &risks[i].Queues[q]})
		}
	}
	columns := []resource.Column[riskRow]{{Shrink: 20, Cell: func(r riskRow) text.Line {
		if r.queue != nil {
			return text.Join(text.Plain(indent+"  "+r.queue.String()+"  "), text.Dim.Text(r.queue.Detail))
		}
		severity := resource.SeverityTone(r.Severity).Textf("%-*s", len(indent), strings.ToUpper(string(r.Severity)))
		return text.Join(severity, text.Plain(r.Summary))
	}}}
	if slices.ContainsFunc(risks, func(r cluster.Risk) bool { return !r.Since.IsZero() }) {
		columns[0].Shrink = 64
		columns = append(columns,
			resource.Column[riskRow]{Drop: 1, Cell: func(r riskRow) text.Line { return r.began(d.Snapshot) }},
			resource.Column[riskRow]{Cell: func(r riskRow) text.Line { return r.age(d.Snapshot) }})
	}
	return resource.Table[riskRow]{
		Ref:     func(r riskRow) resource.Ref { return r.ref(d.Snapshot) },
		Links:   func(r riskRow) []resource.Link { return r.links(d.Snapshot) },
		Columns: columns,
		Details: func(r riskRow) *resource.Report {
			remedy := r.own(d.Snapshot).Remedy
			if r.Kind == cluster.Unreachable {
				remedy = strings.TrimSuffix(remedy, ".") + ". The DR screen shows whether another cluster has taken over, or can."
			}
			return (&resource.Report{Title: "Remedy"}).Say(text.Plain(remedy))
		},
	}.Of(rows)
}

func (r riskRow) links(s *cluster.Snapshot) (links []resource.Link) {
	ref, own := r.ref(s), r.own(s)
	if ref.Kind == resource.Cluster && len(r.Queues) > 0 {
		links = append(links, resource.Link{
			Key: resource.Open, Label: "queues", Request: command.Request("queues", "risk", r.Kind),
		})
	}
	if ref.Kind == cluster.DRPair {
		links = append(links, resource.Link{
			Key: resource.Open, Label: "DR", Request: command.Request("dr status", "vhost", ref.Vhost),
		})
	}
	if request, ok := remedyOf(own, ref); ok {
		links = append(links, firstaid.RemedyLink(request))
	}
	advised := []string{"memory", "disk", "partition", cluster.NoMajority.String()}
	if slices.ContainsFunc(advised, func(kind string) bool { return strings.HasPrefix(r.Kind, kind) }) {
		links = append(links, adviceLink)
	}
	return links
}

// remedyOf is the action that a risk offers, filled in from what it is about.
func remedyOf(risk *cluster.Risk, about resource.Ref) (plan.Request, bool) {
	entry, ok := catalogue.Find(risk.Action)
	if !ok {
		return plan.Request{}, false
	}
	request := plan.Request{Action: risk.Action, Args: entry.For(about)[0]}
	maps.Copy(request.Args, risk.Args)
	return request, true
}

func addRisk(r *resource.Report, risk cluster.Risk, now time.Time) {
	queues, more := resource.Fold(risk.Queues, resource.Printed)
	below := slice.Map(queues, func(q cluster.QueueRisk) resource.Block {
		return resource.Field{Label: text.Plain(q.String()), Value: text.Dim.Text(q.Detail)}
	})
	below = append(append(below, more...), resource.Remedy(risk.Remedy))
	if request, ok := remedyOf(&risk, riskRow{Risk: &risk}.ref(&cluster.Snapshot{})); ok && risk.Args != nil {
		below = append(below, resource.Command(request))
	}
	since := text.Join(text.Dim.If(!risk.Since.IsZero(), "since "+text.Clock(risk.Since, now)),
		text.Dim.If(risk.SinceUnseen, " or earlier"))
	if risk.Kind == cluster.Unreachable { // its summary says so
		since = nil
	}
	r.Flag(resource.SeverityTone(risk.Severity), strings.ToUpper(string(risk.Severity)),
		text.Facts(text.Plain(risk.Summary), since), below...)
}
