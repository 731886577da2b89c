package migrate

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// printAll is for a command: the open migrations in full, and a row for each that is over.
func printAll(r *resource.Report, statuses []Status) {
	var over [][]text.Line
	for i := range statuses {
		s := &statuses[i]
		if s.Problem != "" {
			r.Answer = resource.Incomplete
		}
		if s.Phase.Open() || len(statuses) == 1 {
			r.Append(fullReport(s))
		} else {
			over = append(over, []text.Line{
				text.Plain(title(s.Migration)), text.Plain(s.Stage), byWhom(s.ChangedBy, s.Changed, s.At),
			})
		}
	}
	r.Section("").Add(resource.Rows(nil, over)...)
	r.Say(text.Normal.If(len(statuses) == 0 && r.Answer == resource.Yes,
		"No migration is recorded on this cluster. One to another cluster is recorded on the old one."))
}

func title(m Migration) string { return m.Source() + " → " + m.Destination() }

func byWhom(operator string, at, now time.Time) text.Line {
	return text.Dim.If(operator != "", operator+", "+text.Duration(max(now.Sub(at), 0))+" ago")
}

func fullReport(s *Status) *resource.Report {
	r := &resource.Report{Title: "Full status"}
	addStage(r.Section(title(s.Migration)), s, len(s.WaitsFor), true)
	if r.Field("Begun by", byWhom(s.Operator, s.Started, s.At)); len(s.Queues) > 0 {
		r.Section("").Add(resource.Grid{List: queueList(s, nil)})
	}
	addClients(r, s, len(s.Clients))
	return r.Section("").Field("Left behind", text.Plain(text.List(slice.Map(s.Behind, cluster.QueueID.String), 8)))
}

// showScreen is the Cutover screen of one migration among all.
func showScreen(r *resource.Report, s *Status, all []Migration, trends map[string]sideTrends) {
	const mostWaits, mostClients = 2, 3
	r.Title = text.Facts(text.Plain(title(s.Migration)), byWhom(s.Operator, s.Started, s.At)).String()
	r.About = resource.Ref{Kind: refKind, Name: s.Source()}
	addStage(r, s, mostWaits, false)
	if addClients(r, s, mostClients); len(s.Queues) > 0 {
		r.List = queueList(s, trends)
	}
	if s.Phase != Watched && s.Phase != Retired {
		r.Links = append(r.Links,
			resource.Link{Label: "carry on", Help: "Take this migration further", Request: s.CarryOn()},
			resource.Link{Label: "follow", Help: "Carry on, and keep following the backlog while clients move",
				Request: command.With(s.CarryOn(), "wait", "1h")},
			resource.Link{Key: "cutover-rollback", Label: "roll back", Request: s.Rollback()},
			resource.Link{Label: "retire", Request: s.Retire()})
	}
	if len(all) > 1 {
		others := resource.Link{Key: "cutover-choose", Label: text.Count(len(all)-1, "other"), Help: "Migrations"}
		for _, m := range all {
			others.Choices = append(others.Choices, resource.Link{
				Label: title(m), Help: string(m.Phase), Request: m.Name().request("migrate status"), InPlace: true,
			})
		}
		r.Links = append(r.Links, others)
	}
	r.Links = append(r.Links, resource.Link{
		Key: "cutover-full", Label: "full", Help: "The full status, with every client",
		Report: func() *resource.Report { return fullReport(s) },
	})
	addStartLinks(r)
}

func showNoMigration(r *resource.Report, env *catalogue.Env) {
	r.About = resource.Ref{Kind: refKind, Name: env.Watched.Context}
	r.Say(text.Strong.Text("No migration is under way on this cluster.")).Section("")
	r.Field("Press "+env.KeyFor("cutover-new"),
		text.Plain("to migrate a queue, a vhost or the cluster to quorum queues. Each shows its plan first."))
	r.Field("Press "+env.KeyFor("cutover-watch"),
		text.Plain("to watch two queues, vhosts or clusters whose cutover someone else is doing."))
	addStartLinks(r.Section("").Say(text.Dim.Text("The Audit screen says which route suits this cluster.")))
}

func addStartLinks(r *resource.Report) {
	begin := resource.Link{Key: "cutover-new", Label: "new", Help: "Begin a migration"}
	for _, name := range []string{"migrate queue", "migrate vhost", "migrate cluster"} {
		begin.Choices = append(begin.Choices, resource.Link{Label: name, Request: command.Request(name), Ask: true})
	}
	r.Links = append(r.Links, begin, resource.Link{
		Key: "cutover-watch", Label: "watch", Help: "Watch a cutover that someone else is doing",
		Request: command.Request("migrate status"), Ask: true,
	})
}

func addStage(r *resource.Report, s *Status, mostWaits int, withCommand bool) {
	r.Field("Phase", stageLine(s)).Flag(text.Bad, "Problem", text.Bad.Text(s.Problem))
	for i, what := range s.WaitsFor[:min(len(s.WaitsFor), mostWaits)] {
		r.Add(resource.Field{Label: text.Dim.If(i == 0, "Waits for"), Value: text.Plain(what)})
	}
	var below []resource.Block
	if s.Request != nil {
		r.Links = append(r.Links, resource.Link{Key: "cutover-next-step", Label: "next step", Request: *s.Request})
		if withCommand {
			below = append(below, resource.Command(*s.Request))
		}
	}
	delayed := func(tasks *cluster.Opt[int64], side string) text.Line {
		if tasks == nil {
			return nil
		}
		return text.Join(resource.Count(*tasks, "task"), text.Plain(" in the "+side+" side's delay levels"))
	}
	r.Flag(text.Accent, "Next", text.Plain(s.Next), below...)
	r.Field("Delayed", text.JoinWith("; ", delayed(s.OldDelayed, "old"), delayed(s.NewDelayed, "new")))
	switch f := s.Follower; {
	case f == nil:
	case !f.Alive(s.At):
		r.Field("Follower", text.Join(text.Warn.Text("stopped; last heard from "), byWhom(f.Operator, f.Beat, s.At)))
	case f.Waiting != "":
		r.Field("Follower", text.Warn.Textf("%s is held up: %s", f.Operator, f.Waiting))
	default:
		r.Field("Follower", text.Good.Textf("%s is following the backlog across", f.Operator))
	}
}

// stageLine marks the stage on the way from first to last, or names one that is off that way.
func stageLine(s *Status) (line text.Line) {
	stages := []string{string(Preparing), stageConsumers, stagePublishers, stageDraining, stageRetention, stageRetire}
	at := slices.Index(stages, s.Stage)
	if s.Back() {
		return text.Warn.Text(s.Stage)
	} else if at < 0 || s.Phase == Watched || s.Route == InPlace {
		return text.Accent.Text(s.Stage)
	}
	for i, word := range []string{"prepare", "consumers", "publishers", "drain", "keep", "retire"} {
		line = text.JoinWith("  ", line,
			text.Good.If(i < at, "✓ "+word), text.Accent.If(i == at, "▶ "+strings.ToUpper(word)), text.Dim.If(i > at, word))
	}
	return line
}

func addClients(r *resource.Report, s *Status, most int) {
	if len(s.Queues) == 0 && len(s.Clients) == 0 || s.Phase == Converted {
		return
	}
	heading := "Clients still on the old side"
	if s.Back() {
		heading = "Clients still on the new side"
	}
	clients, more := resource.Fold(s.Clients, most)
	r.Section(heading).Add(resource.Rows(nil, slice.Map(clients, func(c Client) []text.Line {
		where := text.Dim.If(s.From.Queue != "" && c.Consumes == nil, " somewhere in the vhost")
		return []text.Line{text.Plain(c.Label()), text.Join(text.Dim.Text(c.Doing()), where)}
	}))...).Add(more...)
	r.Field("Publishers", text.Plain(s.Publishers))
	r.Say(text.Good.If(s.Publishers == "" && len(s.Clients) == 0, "No application is connected."))
}
