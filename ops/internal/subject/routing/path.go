package routing

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[path](command.Spec{
		Name: "path", Summary: "Draw what feeds a queue, and where its messages go",
		Takes: []resource.Kind{resource.Queue}, Key: "path", Hint: "path", Example: "  warren path payments --vhost shop",
	})
}

type path struct {
	catalogue.Memo
	id  cluster.QueueID
	all bool
}

func (r *path) Params() []command.Param {
	return command.QueueArg(&r.id, command.Param{Name: "all", Into: &r.all, Help: "fold nothing; --json never does"})
}

// onPath are the parts without which a path is still drawn, and says so.
var onPath = []cluster.Part{
	cluster.PartPolicies, cluster.PartShovelLinks, cluster.PartFederation, cluster.PartPublishers, cluster.PartDetails,
}

func (r *path) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	want := cluster.Want{
		Parts: []cluster.Part{cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings},
		Vhost: r.id.Vhost, Details: []cluster.QueueID{r.id},
	}
	build := func(d *cluster.Digest) (*resource.Report, error) { return r.report(ctx, env, newTopology(d)) }
	return r.Look(ctx, env, want, build, append(slices.Clip(onPath),
		cluster.PartBacklog, cluster.PartShownRates, cluster.PartUnroutable, cluster.PartOverview)...)
}

func (r *path) report(ctx context.Context, env *catalogue.Env, t *topology) (*resource.Report, error) {
	if err := t.checkVisible(r.id.Vhost); err != nil {
		return nil, err
	}
	q, exists := t.Queue(r.id)
	if !exists {
		return nil, plan.BadInput("there is no queue %s; `warren queues` lists them, and --vhost names its vhost", r.id)
	}
	root, stops := t.trace(q)
	rows := draw(root, r.all)
	if env.Format != resource.AsJSON {
		stops = slice.Map(rows, func(row pathRow) *stop { return row.stop })
	}
	queues := slice.Filter(stops, func(s *stop) bool { return s.ref.Kind == resource.Queue })
	err := t.withRates(ctx, env, r.id.Vhost, slice.Map(queues, func(s *stop) cluster.QueueID { return s.ref.QueueID() }))
	if err != nil {
		return nil, err
	}
	report := &resource.Report{Title: "Path of " + r.id.String(), About: resource.QueueRef(r.id)}
	unread := []string{}
	for _, part := range onPath {
		if problem := t.Readings[part].Error; problem != "" {
			unread = append(unread, string(part))
			report.Say(text.Warn.Textf("The %s could not be read: %s", part, problem))
		}
	}
	if t.Overview.StatisticsOff {
		unread = append(unread, string(cluster.PartConsumers))
		report.Say(text.Warn.Text("The broker's statistics are off, so consumers and rates are unknown."))
	}
	if env.Format != resource.AsJSON {
		report.List = r.list(t, rows)
		return report, nil
	}
	for _, s := range stops {
		if s.ref.Kind == resource.Queue || s.ref.Kind == resource.Exchange {
			s.figures = new(t.figures(s.ref))
		}
	}
	report.JSON = struct {
		Vhost string `json:"vhost"`
		*stop
		Unread []string `json:"unread"`
	}{r.id.Vhost, root, unread}
	return report, nil
}

// pathRow is a stop as it is drawn, or what stands for some that are folded.
type pathRow struct {
	*stop
	lines string
	// place tells it from the other rows about the same thing.
	place string
	// folded is how many stops it stands for, which is 0 for a stop of its own.
	folded int
}

// side is one of the two trees that hang from the queue.
type side struct {
	branches     func(*stop) []*stop
	middle, last string
}

var (
	before = side{func(s *stop) []*stop { return s.From }, "├◀ ", "╭◀ "}
	after  = side{func(s *stop) []*stop { return s.To }, "├▶ ", "╰▶ "}
)

// draw puts what feeds the queue above it, and what it feeds below. Each side is folded until it fits half a screen.
func draw(root *stop, all bool) []pathRow {
	const fitting, endless = 10, 1 << 30
	fit := func(s side) (rows []pathRow) {
		if all {
			return s.rows(root, "", "", endless, endless)
		}
		for _, limits := range [][2]int{{8, 8}, {4, 6}, {2, 6}, {2, 3}, {2, 2}, {3, 1}} {
			if rows = s.rows(root, "", "", limits[0], limits[1]); len(rows) <= fitting {
				break
			}
		}
		return rows
	}
	above := fit(before)
	slices.Reverse(above)
	return slices.Concat(above, []pathRow{{stop: root}}, fit(after))
}

// rows lists a stop's branches from the nearest: width of each kind, to a depth.
func (s side) rows(of *stop, indent, place string, width, depth int) (rows []pathRow) {
	const deepest = 24 // runes of indent, past which nothing would be left for names
	var branches []pathRow
	for kind, stops := range byKind(s.branches(of)) {
		kept, _ := resource.Fold(stops, width)
		if depth <= 0 {
			kept = nil
		}
		for _, next := range kept {
			branches = append(branches, pathRow{stop: next})
		}
		if n := len(stops) - len(kept); n > 0 {
			branches = append(branches, pathRow{stop: &stop{Kind: kind}, folded: n})
		}
	}
	for i, row := range branches {
		joint, through := s.middle, "│ "
		if i == len(branches)-1 {
			joint, through = s.last, "  "
		}
		if len([]rune(indent)) >= deepest {
			through = ""
		}
		row.lines, row.place = indent+joint, place+strconv.Itoa(i)+s.middle
		rows = append(append(rows, row), s.rows(row.stop, indent+through, row.place, width, depth-1)...)
	}
	return rows
}

// byKind gives each run of stops of one kind.
func byKind(stops []*stop) iter.Seq2[string, []*stop] {
	return func(yield func(string, []*stop) bool) {
		for rest := stops; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Kind == rest[0].Kind {
				n++
			}
			if !yield(rest[0].Kind, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func (row pathRow) kind() string { return strings.TrimSuffix(row.Kind, "-link") }

func (row pathRow) name() text.Line {
	switch {
	case row.folded > 0:
		return text.Dim.Textf("… %s more", text.Number(row.folded))
	case row.lines == "":
		return text.Join(text.Accent.Text("● "), text.Strong.Text(row.Name))
	}
	return text.Plain(shown(row.Name))
}

func (t *topology) remarks(row pathRow) text.Line {
	var leak text.Line
	if row.ref.Kind == resource.Exchange && row.By != byDeadLetter {
		leak = t.leak(row.ref.Vhost, row.Name, " unroutable")
	}
	return text.Facts(text.Bad.Text(row.Problem), text.Accent.If(row.Cycle, "cycle"),
		text.Dim.If(row.Repeated, "repeated"), leak, row.via)
}

func (r *path) list(t *topology, rows []pathRow) *resource.List {
	id := r.id
	list := t.addFigures(resource.Table[pathRow]{
		Title: "Path", Details: t.stopDetails,
		Search: func(row pathRow) string { return strings.ToLower(row.Kind + " " + row.Name) },
		Ref: func(row pathRow) resource.Ref {
			at := row.ref
			at.Row = row.place
			return at
		},
		Links: func(row pathRow) []resource.Link {
			switch {
			case row.folded > 0:
				all := command.Request("path", "queue", id.Name, "vhost", id.Vhost, "all", "true")
				return []resource.Link{{Key: resource.Open, Label: "unfold", Request: all, InPlace: true}}
			case row.ref.Kind == resource.Exchange:
				return []resource.Link{tryKey(id.Vhost, row.Name)}
			case row.ref.Kind == resource.Queue && row.Name != id.Name:
				its := command.Request("path", "queue", row.Name, "vhost", id.Vhost)
				return []resource.Link{{Key: "path", Label: "its path", Request: its}}
			}
			return nil
		},
		Columns: []resource.Column[pathRow]{
			resource.Text("KIND", text.Dim, pathRow.kind),
			{
				Title: "PATH", Shrink: 28, Legend: text.Dim.Text("messages flow from top to bottom"),
				Cell: func(row pathRow) text.Line { return text.Join(text.Dim.Text(row.lines), row.name()) },
			},
			{Title: "BY", Shrink: 20, Cell: t.remarks},
		},
	}.Of(rows))
	rates := list.Want
	list.Want = func(selected int, visible []int) cluster.Want {
		want := rates(selected, visible)
		want.Details = []cluster.QueueID{id}
		return want
	}
	return list
}

func (t *topology) stopDetails(row pathRow) *resource.Report {
	r := &resource.Report{Title: fmt.Sprint(row.kind(), " ", shown(row.Name))}
	if row.folded > 0 {
		r.Title = text.Count(row.folded, "more "+row.kind())
		return r.Say(text.Dim.Text("They are folded, to keep the path in view."))
	}
	if x, ok := t.exchangeAt(row.ref); ok {
		r.Say(text.Facts(t.exchange(x).summary(), t.remarks(row)), text.Dim.If(t.Overview.RatesMode != "detailed",
			"The broker names publishers only with management.rates_mode = detailed."))
		return t.exchange(x).addBindings(r.Section("Bindings"))
	}
	if q, ok := row.ref.Queue(t.Snapshot); ok {
		r.Say(text.Facts(text.Plain(q.Kind()), resource.Count(q.Messages, "message"),
			resource.Count(t.Rates[q.QueueID].Consumers, "consumer"), t.remarks(row)))
		return r.Field("Arguments", resource.Pairs(q.Arguments)).
			Field("Policy", resource.Pairs(t.PolicySet.ForQueue(q.QueueID, q.Type).Definition))
	}
	return r.Say(text.Facts(row.about, t.remarks(row)), text.Labelled("connection", text.Plain(row.Connection)))
}
