package streams

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type readersRequest struct{ id cluster.QueueID }

func (r *readersRequest) Params() []command.Param { return command.QueueArg(&r.id) }

func (r *readersRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{Parts: parts}, cluster.PartStreams)
	if err != nil {
		return nil, err
	}
	q, ok := d.Queue(r.id)
	if !ok || q.Type != cluster.Stream {
		return nil, plan.BadInput("there is no stream %s; `warren streams` lists them", r.id)
	}
	stream := newRow(d, q)
	table := readerTable(r.id)
	table.Empty = stream.noReaders()
	report := &resource.Report{
		Title: r.id.String(), About: resource.QueueRef(r.id), List: table.Of(stream.Readers), JSON: stream.Readers,
	}
	return report.Say(stream.summary()), nil
}

type reader = cluster.StreamReader

func readerTable(id cluster.QueueID) resource.Table[reader] {
	return resource.Table[reader]{
		Title: "Readers", Order: "lag",
		Ref: func(r reader) resource.Ref {
			if r.Connection == "" {
				return resource.Ref{Kind: resource.Queue, Vhost: id.Vhost, Name: id.Name, Row: r.Channel + r.Tag}
			}
			return resource.Ref{Kind: resource.Connection, Vhost: id.Vhost, Name: r.Connection, Row: r.Channel + r.Tag}
		},
		Details: func(r reader) *resource.Report {
			report := (&resource.Report{Title: r.Who()}).
				Say(text.Facts(text.Normal.If(r.Lag.Value > 0, r.Behind()), progress(r)))
			report.Flag(text.Accent, "Remedy", text.Normal.If(r.Lagging, cluster.LagRemedy))
			return report.Field("Protocol", text.Plain(r.Protocol)).Field("On", text.Plain(cmp.Or(r.Channel, r.Connection)))
		},
		Columns: []resource.Column[reader]{
			resource.Name("READER", func(r reader) string { return r.Name }),
			resource.Text("PROTOCOL", text.Dim, func(r reader) string { return r.Protocol }).Drops(1),
			resource.Text("USER", text.Normal, func(r reader) string { return r.User }).Shrinks(8).Drops(2),
			resource.Text("HOST", text.Normal, func(r reader) string { return r.PeerHost }).Shrinks(9).Drops(3),
			resource.Figures("LAG", text.Number, func(r reader) cluster.Opt[int64] { return r.Lag }).Shows(lagCell),
			resource.Figures("READS", text.PerSecond, func(r reader) cluster.Opt[float64] { return r.Rate }),
			{Title: "STATE", Shrink: 14, Cell: progress},
		},
	}
}

func lagCell(r reader) text.Line {
	cell := text.Join(text.Normal.If(r.AtLeast, "≥"), resource.Figure(r.Lag, text.Number))
	switch {
	case r.Lagging:
		return cell.In(text.Warn)
	case r.Lag.Value == 0:
		return cell.In(text.Dim)
	}
	return cell
}

func progress(r reader) text.Line {
	switch {
	case r.Lagging && r.Rate == cluster.Known(0.0):
		return text.Warn.Text("▲ stalled")
	case r.Lagging:
		return text.Warn.Text("▲ not gaining")
	case r.CatchingUp:
		return text.Plain("catching up")
	case r.Standby:
		return text.Dim.Text("standing by")
	case !r.Lag.Known:
		return text.Facts(text.Warn.If(r.Stuck, "stalled"), text.Dim.Text("lag unknown: "+r.Note))
	case r.Lag.Value == 0:
		return text.Good.Text("● level")
	}
	return text.Plain("behind")
}
