package views

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type Job struct {
	*Run
	// State is drawn already, and heads a run that goes on. Result takes its place when the run has ended.
	State  string
	Result *resource.Report
	// Cluster and Board are its health, which stands beside the steps.
	Cluster *cluster.Digest
	Board   resource.Dashboard
	Stale   bool
	Now     time.Time
}

// The panes of the job screen that scroll, in the order in which they take the focus.
const (
	stepsPane = iota
	logPane
	headPane
	jobPanes
)

// JobPanes is which pane of the job screen has the focus, and how far each is scrolled.
type JobPanes struct {
	focus     int
	ended     bool
	head, log Scroll
	// offset moves the steps away from the current one.
	offset, height int
}

func (p *JobPanes) Next() { p.focus = (p.focus + 1) % jobPanes }

// PageSize is how many lines the focused pane last showed.
func (p *JobPanes) PageSize() int {
	return [...]int{stepsPane: p.height, logPane: p.log.PageSize(), headPane: p.head.PageSize()}[p.focus]
}

func (p *JobPanes) Move(by int) {
	switch p.focus {
	case stepsPane:
		p.offset += by
	case logPane:
		p.log.Move(by)
	default:
		p.head.Move(by)
	}
}

// Job draws the job screen: how the run stands, over its steps and its log. The cluster's health stands beside them.
func (t Theme) Job(j Job, p *JobPanes, size Size) []string {
	const leastPane = 4 // with its borders
	title := "Progress"
	if j.Result != nil {
		if title = "Result"; !p.ended {
			p.ended, p.focus = true, headPane
		}
	}
	scrolling := func(pane int, title string, scroll *Scroll, lines []string, size Size) []string {
		return t.scrolling(Pane{Title: text.Strong.Text(title), Focused: p.focus == pane}, lines, scroll, size)
	}
	head := t.jobHead(j, Size{size.Width - 4, size.Height / 4})
	top := min(len(head)+2, max(size.Height/2, size.Height-3*leastPane))
	if size.Height-top < 2*leastPane {
		return scrolling(headPane, title, &p.head, head, size)
	}
	head = scrolling(headPane, title, &p.head, head, Size{size.Width, top})
	rest, left := size.Height-top, size.Width*3/5
	right, health := size.Width-left, j.health()
	healthHeight := len(t.Report(health, right-4)) + 2
	middle := min(max(len(j.steps)+2, healthHeight), rest*3/5, rest-leastPane)
	steps := t.jobSteps(j, p, Size{left, middle})
	p.log.follow = true
	log := func(width int) []string {
		return scrolling(logPane, "Log", &p.log, t.jobLog(j, width-4), Size{width, rest - middle})
	}
	if healthHeight = min(healthHeight, middle); size.Width < wide || rest-healthHeight < 4*leastPane {
		return slices.Concat(head, beside(steps, t.reportPane(health, Size{right, middle})), log(size.Width))
	}
	traffic, chart := Pane{Title: text.Plain("Traffic")}, Size{right, (rest - healthHeight) / 2}
	backlogs := (&resource.Report{Title: "Largest backlogs"}).Add(resource.Grid{List: j.Board.Backlogs})
	return append(head, beside(append(steps, log(left)...), slices.Concat(
		t.reportPane(health, Size{right, healthHeight}),
		t.Pane(traffic, chart, t.Chart(j.Board.Traffic, traffic.Inner(chart))),
		t.reportPane(backlogs, Size{right, rest - healthHeight - chart.Height})))...)
}

// jobHead is the result or else the whole run's bar, what to do by hand, some steps under way, and their checks.
func (t Theme) jobHead(j Job, room Size) []string {
	if j.Result != nil {
		return t.Report(j.Result, room.Width)
	}
	whole, failed := j.whole(j.Now)
	barWidth, state := min(room.Width/5, 40), j.State
	if whole.Total > 1 {
		state += "  " + t.progress(whole, barWidth)
	}
	elapsed := text.Dim.Text(text.Duration(j.Now.Sub(j.Started).Truncate(time.Second)))
	failures := text.Bad.If(failed > 0, text.Number(failed)+" failed")
	lines := []string{spread(state, t.Line(text.Facts(failures, elapsed)), room.Width)}
	if j.instruction.ByHand {
		lines = append(lines, t.Wrap(text.Accent.Text(j.instruction.Text), room.Width)...)
	}
	active, more := resource.Fold(j.active, room.Height)
	for _, e := range active {
		said := text.Plain(j.shortened(resource.About(e.Subject, e.Text)))
		lines = append(lines, hang(t.Line(text.Accent.Text("▶ ")), t.Wrap(said, room.Width-2))...)
		if e.Progress != nil {
			lines = append(lines, "  "+t.progress(*e.Progress, barWidth))
		}
	}
	return append(lines, t.Report(new(resource.Report).Add(more...).Checks(j.Checks, resource.Printed), room.Width)...)
}

// jobSteps draws the steps as a checklist, with the current one kept in view.
func (t Theme) jobSteps(j Job, p *JobPanes, size Size) []string {
	pane := Pane{Title: text.Strong.Text("Steps"), Status: text.Dim.Text(j.Brief()), Focused: p.focus == stepsPane}
	inner := pane.Inner(size)
	within := func(first int) int { return max(min(first, len(j.steps)-inner.Height), 0) }
	centred := within(j.current - inner.Height/2)
	first := within(centred + p.offset)
	p.offset, p.height = first-centred, inner.Height
	var lines []string
	for _, step := range j.steps[first:min(first+inner.Height, len(j.steps))] {
		was, summary := j.history[step.ID], step.Summary
		if !j.runbook {
			summary = resource.About(step.subject, summary)
		}
		tone, mark, title, note := text.Warn, "■", text.Strong, "paused"
		switch {
		case was.State == "":
			mark, title, note = "·", text.Normal, ""
			if step.Irreversible {
				note = "no undo"
			} else {
				tone = text.Dim
			}
		case was.State == plan.StepDone:
			tone, mark, title, note = text.Good, "✓", text.Dim, text.Duration(was.Took())
		case was.State == plan.StepSkipped:
			mark, title, note = "–", text.Dim, "skipped"
		case was.Failed():
			tone, mark, note = text.Bad, "✕", string(was.State)
		case was.Paused:
		case j.Result != nil:
			note = "stopped"
		default:
			tone, mark, note = text.Accent, "▶", text.Duration(j.Now.Sub(was.Started).Truncate(time.Second))
		}
		line := text.JoinWith(" ", tone.Text(mark), title.Text(j.shortened(summary)))
		lines = append(lines, spread(t.Line(line), t.Line(tone.Text(note)), inner.Width))
	}
	return t.Pane(pane, size, lines)
}

// jobLog is what has happened, oldest first. Why a run has ended badly is left to its result.
func (t Theme) jobLog(j Job, width int) []string {
	var blocks []resource.Block
	for _, entry := range j.log {
		if j.Result == nil || entry.troubled == "" || j.history[entry.troubled].Finished() {
			blocks = append(blocks, entry.Block)
		}
	}
	return t.Blocks(blocks, width)
}

// health is each node's state and what is at risk, for a narrow column.
func (j Job) health() *resource.Report {
	rows := slice.Map(j.Cluster.Nodes, func(node cluster.Node) []text.Line {
		led := text.Dim.Text("leads " + text.Number(j.Cluster.Load[node.Name].Leaders))
		return []text.Line{text.Plain(j.Cluster.Short(node.Name)), resource.NodeState(node), led}
	})
	title, risks := "Cluster", Health(j.Cluster.Risks, j.Cluster.Judged(), Unbounded)
	if j.Stale {
		title, risks = "Cluster, as last seen", text.Warn.Text("Its state now is unknown.")
	}
	return (&resource.Report{Title: title}).Add(resource.Rows(nil, rows)...).Say(risks)
}

// shortened gives the nodes that a sentence names their short names.
func (j Job) shortened(sentence string) string {
	words := strings.Split(sentence, " ")
	for i, word := range words {
		if _, ok := j.Cluster.Node(word); ok {
			words[i] = j.Cluster.Short(word)
		}
	}
	return strings.Join(words, " ")
}
