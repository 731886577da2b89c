package streams

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var parts = []cluster.Part{cluster.PartQueues, cluster.PartStreams, cluster.PartBacklog, cluster.PartPolicies}

func init() {
	catalogue.Report[listRequest](command.Spec{
		Name: "streams", Summary: "List the streams, what they keep, and how far behind their readers are",
		Help: "The exact lag of an AMQP reader takes a node command. When a reader is far behind, " +
			"this looks again after 6 s, to tell whether it is catching up.",
	})
	catalogue.Report[readersRequest](command.Spec{
		Name: "readers", Summary: "List a stream's readers, the furthest behind first",
		Takes:   []resource.Kind{resource.Queue},
		Example: "  warren readers order-history --vhost shop",
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if isStream(s, ref) {
				return ""
			}
			return "it is not a stream"
		},
		Likely: isStream,
	})
}

func isStream(s *cluster.Snapshot, ref resource.Ref) bool {
	q, ok := ref.Queue(s)
	return ok && q.Type == cluster.Stream
}

type row struct {
	cluster.QueueID
	State    string             `json:"state"`
	Messages cluster.Opt[int64] `json:"messages"`
	Segments cluster.Opt[int64] `json:"segments"`
	// Retention is unknown to a user who may not read policies.
	Retention cluster.Opt[cluster.Retention] `json:"retention"`
	// Lag is that of the reader that is furthest behind. Readers is null if they are not known, for the reason in Unread.
	Lag     cluster.Opt[int64]     `json:"lag"`
	Readers []cluster.StreamReader `json:"readers"`
	Unread  string                 `json:"unread,omitempty"`

	lagging bool
	search  string
}

func newRow(d *cluster.Digest, q *cluster.Queue) row {
	r := row{QueueID: q.QueueID, State: q.State, Messages: q.Messages, search: strings.ToLower(q.String())}
	if retention := d.PolicySet.Retention(q); d.Has(cluster.PartPolicies) || retention.Bounded() {
		r.Retention = cluster.Known(retention)
	}
	state, ok := cluster.FindByQueue(d.Streams, q.QueueID)
	if !ok {
		state = &cluster.StreamState{Unread: "the stream is down, or has just been declared"}
	}
	r.Messages, r.Segments = cmp.Or(r.Messages, state.Messages), state.Segments
	if r.Unread = state.Unread; r.Unread != "" {
		return r
	}
	r.Readers = append([]cluster.StreamReader{}, state.Readers...)
	for _, reader := range r.Readers {
		r.lagging, r.search = r.lagging || reader.Lagging, r.search+" "+strings.ToLower(reader.Name)
	}
	unknown := slices.ContainsFunc(r.Readers, func(reader cluster.StreamReader) bool { return !reader.Lag.Known })
	if len(r.Readers) > 0 && (r.Readers[0].Lag.Value > 0 || !unknown) {
		r.Lag = r.Readers[0].Lag
	}
	return r
}

type listRequest struct {
	vhost string
	catalogue.Memo
}

func (r *listRequest) Params() []command.Param { return []command.Param{command.VhostFilter(&r.vhost)} }

func (r *listRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	build := func(d *cluster.Digest) (*resource.Report, error) { return list(d), nil }
	return r.Look(ctx, env, cluster.Want{Parts: parts[:2], Vhost: r.vhost}, build, parts[2:]...)
}

func list(d *cluster.Digest) *resource.Report {
	rows := []row{}
	for i := range d.Queues {
		if q := &d.Queues[i]; q.Type == cluster.Stream {
			rows = append(rows, newRow(d, q))
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.Lag.Value, a.Lag.Value), a.Compare(b.QueueID))
	})
	return &resource.Report{List: streamTable.Of(rows), JSON: rows, About: resource.ClusterRef(d.Snapshot)}
}

var streamTable = resource.Table[row]{
	Ref: func(r row) resource.Ref { return resource.QueueRef(r.QueueID) }, Order: "lag",
	Empty:  "There are no streams here.",
	Search: func(r row) string { return r.search },
	Links: func(r row) []resource.Link {
		return []resource.Link{{
			Key: resource.Open, Label: "readers", Request: command.Request("readers", "queue", r.Name, "vhost", r.Vhost),
		}}
	},
	Details: func(r row) *resource.Report {
		report := (&resource.Report{Title: r.String()}).Say(r.summary())
		shown, more := resource.Fold(r.Readers, resource.Printed)
		report.Section("Readers").Add(resource.Rows(nil, slice.Map(shown, func(reader cluster.StreamReader) []text.Line {
			return []text.Line{text.Plain(reader.Name), lagCell(reader), progress(reader)}
		}))...).Add(more...).Say(text.Dim.If(len(shown) == 0, r.noReaders()))
		return r.retention(report.Section("Retention"))
	},
	Columns: []resource.Column[row]{
		resource.Text("VHOST", text.Dim, func(r row) string { return r.Vhost }).Shrinks(6),
		resource.Name("STREAM", func(r row) string { return r.Name }),
		resource.Figures("MESSAGES", text.Number, func(r row) cluster.Opt[int64] { return r.Messages }),
		resource.Figures("SEGMENTS", text.Number, func(r row) cluster.Opt[int64] { return r.Segments }).Drops(2),
		{Title: "KEEPS", Shrink: 10, Cell: row.keeps},
		resource.Figures("READERS", text.Number, func(r row) cluster.Opt[int] {
			return cluster.Opt[int]{Value: len(r.Readers), Known: r.Readers != nil}
		}),
		resource.Figures("LAG", text.Number, func(r row) cluster.Opt[int64] { return r.Lag }).Shows(func(r row) text.Line {
			if r.Lag.Known {
				return lagCell(r.Readers[0])
			}
			return text.Dim.If(r.Readers == nil || len(r.Readers) > 0, "?")
		}),
		{Title: "SLOWEST", Shrink: 12, Drop: 1, Cell: func(r row) text.Line {
			if r.Lag.Value == 0 {
				return nil
			}
			return text.Plain(r.Readers[0].Name)
		}},
	},
}

func (r row) keeps() text.Line {
	switch kept := r.Retention.Value; {
	case !r.Retention.Known:
		return text.Dim.Text("?")
	case !kept.Bounded():
		return text.Warn.Text("everything")
	default:
		return text.JoinWith(", ", text.Plain(kept.MaxAge),
			text.Normal.If(kept.MaxBytes.Known, text.Bytes(kept.MaxBytes.Value)))
	}
}

func (r row) summary() text.Line {
	return text.Facts(text.Warn.If(r.lagging, "▲ a reader lags"), resource.Count(r.Messages, "message"),
		text.Labelled("keeps", r.keeps()))
}

func (r row) noReaders() string {
	if r.Unread != "" {
		return "Its readers are not known: " + r.Unread + "."
	}
	return "Nothing reads it now."
}

func (r row) retention(report *resource.Report) *resource.Report {
	kept := r.Retention.Value
	if !r.Retention.Known {
		return report.Say(text.Dim.Text("Its arguments set none, and this user may not read policies."))
	}
	report.Field("Max age", text.Plain(kept.MaxAge).Or("none"))
	report.Field("Max size", text.Normal.If(kept.MaxBytes.Known, text.Bytes(kept.MaxBytes.Value)).Or("none"))
	report.Field("Policy", text.Plain(kept.Policy)).Field("Segment size", text.Plain(text.Bytes(kept.SegmentBytes)))
	// The broker reports no size in bytes.
	return report.Field("On disk", text.Normal.If(r.Segments.Known,
		text.Count(r.Segments.Value, "segment")+", so up to about "+text.Bytes(r.Segments.Value*kept.SegmentBytes)))
}
