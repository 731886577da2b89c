package views

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/migrate"
	"github.com/warren/warren/ops/text"
)

// cutoverHead is the phase, what it waits for, and the next step.
func cutoverHead(s *migrate.Status, width int, aside Line) []Line {
	title := Strong.Text(CutoverTitle(s.Migration))
	if s.Operator != "" {
		aside = JoinWith(" · ", Dim.Textf("%s, %s", s.Operator, Ago(s.Started, s.At)), aside)
	}
	if title.Width()+aside.Width()+2 <= width {
		title = Spread(title, aside, min(width, max(title.Width()+aside.Width()+2, 120)))
	}
	fields := []Field{{"Phase", cutoverPhases(s)}, {"Problem", Bad.Text(s.Problem)}}
	for i, what := range s.WaitsFor {
		fields = append(fields, Field{map[bool]string{true: "Waits for"}[i == 0], Text(what)})
	}
	fields = append(fields, Field{"Next", Text(s.Next)}, Field{"Command", Accent.Text(s.Command)}, Field{"Delayed", cutoverDelayed(s)}, Field{"Follower", cutoverFollower(s)})
	return append(title.Wrap(width), Fields(width, fields...)...)
}

// cutoverPhases marks the stage on the way from first to last, or names one that is off that way.
func cutoverPhases(s *migrate.Status) Line {
	stages := []string{"preparing", "moving consumers", "moving publishers", "draining", "in retention", "ready to retire"}
	words := []string{"prepare", "consumers", "publishers", "drain", "keep", "retire"}
	at := slices.Index(stages, s.Stage)
	if at < 0 || s.Phase == migrate.Watched || s.Route == migrate.InPlace {
		if s.Back() {
			return Warn.Text(s.Stage)
		}
		return Accent.Text(s.Stage)
	}
	var line Line
	for i, word := range words {
		stage := Dim.Text(word)
		if i < at {
			stage = Good.Text("✓ " + word)
		} else if i == at {
			stage = Accent.Text("▶ " + strings.ToUpper(word))
		}
		line = JoinWith("  ", line, stage)
	}
	return line
}

func cutoverDelayed(s *migrate.Status) (line Line) {
	for side, tasks := range []*cluster.Opt[int64]{s.OldDelayed, s.NewDelayed} {
		if tasks != nil {
			count := Figure(*tasks, func(n int64) string { return text.Count(n, "task") })
			line = JoinWith("; ", line, Join(count, Textf(" in the %s side's delay levels", []string{"old", "new"}[side])))
		}
	}
	return line
}

func cutoverFollower(s *migrate.Status) Line {
	switch f := s.Follower; {
	case f == nil:
		return nil
	case !f.Alive(s.At):
		return Warn.Textf("%s has stopped following; last heard %s", f.Operator, Ago(f.Beat, s.At))
	case f.Waiting != "":
		return Warn.Textf("%s is held up: %s", f.Operator, f.Waiting)
	default:
		return Good.Textf("%s is following the backlog across", f.Operator)
	}
}

func cutoverClients(s *migrate.Status, width int) []Line {
	if len(s.Queues) == 0 && len(s.Clients) == 0 || s.Phase == migrate.Converted {
		return nil
	}
	var rows [][]Line
	for _, c := range s.Clients {
		doing := c.Doing()
		if s.From.Queue != "" && c.Consumes == nil {
			doing += " somewhere in the vhost"
		}
		rows = append(rows, []Line{Text(c.Label()), Dim.Text(doing)})
	}
	body := Indent(2, Grid(rows...))
	if s.Publishers != "" {
		body = append(body, Hang(Dim.Text("  Publishers: "), Text(s.Publishers), width)...)
	} else if len(rows) == 0 {
		body = []Line{Good.Text("  No application is connected.")}
	}
	side := "old"
	if s.Back() {
		side = "new"
	}
	return append([]Line{Strong.Text("Clients still on the " + side + " side")}, body...)
}

// NoCutover is the Cutover screen of a cluster that has no migration.
func NoCutover(width int, newKey, watchKey string) []Line {
	return Stack(
		[]Line{Strong.Text("No migration is under way on this cluster.")},
		Fields(width,
			Field{"Press " + newKey, Text("to migrate a queue, a vhost or the cluster to quorum queues. Each shows its plan first.")},
			Field{"Press " + watchKey, Text("to watch two queues, vhosts or clusters whose cutover someone else is doing.")}),
		Dim.Text("The Audit screen says which route suits this cluster.").Wrap(width))
}
