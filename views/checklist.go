package views

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const keptOutput = 200

// Checklist gathers the events of a runbook's run into its steps, and what the current one has to say.
type Checklist struct {
	// Checks are the latest of the current step.
	Checks []plan.Check

	items   []checkItem
	current int
	doing   Line
	output  []Line
}

type checkItem struct {
	*plan.Step
	state          plan.EventKind // its last, and empty until it is reached
	started, ended time.Time
}

// Begin lists the steps of an outline, and marks what earlier attempts did.
func (l *Checklist) Begin(outline *plan.Plan, earlier []plan.Event) {
	*l = Checklist{}
	for step := range outline.Steps() {
		l.items = append(l.items, checkItem{Step: step})
	}
	for _, e := range earlier {
		l.Apply(e)
	}
}

// Apply takes in one event, of a step or of the action that it runs.
func (l *Checklist) Apply(e plan.Event) {
	at := slices.IndexFunc(l.items, func(item checkItem) bool { return item.ID == e.Step })
	if at >= 0 {
		e.Subject = ""
	}
	switch {
	case e.Kind == plan.Saved:
	case e.Kind == plan.Progressed, e.Kind == plan.StepStarted && at < 0:
		l.doing = Text(about(e.Subject, e.Text))
		if e.Progress != nil {
			l.doing = JoinWith("  ", l.doing, Progress(*e.Progress))
		}
	case at >= 0 && e.Kind == plan.StepStarted:
		if l.items[at].state != plan.StepStarted { // a resumed step has been under way since its first start
			l.items[at].started = e.At
		}
		l.items[at].state = e.Kind
		l.current, l.Checks, l.doing, l.output = at, nil, nil, nil
	case at >= 0 && e.Kind == plan.Noted:
		l.items[at].state = plan.StepStarted
		tone := Dim
		if strings.HasPrefix(e.Text, "By hand") {
			tone = Accent
		}
		l.say(tone.Text(e.Text))
	case at >= 0:
		l.items[at].state, l.items[at].ended, l.doing = e.Kind, e.At, nil
		if e.Kind != plan.StepDone {
			l.say(Event(e))
		}
	default:
		l.say(Event(e))
	}
}

func (l *Checklist) say(line Line) {
	l.output = append(l.output[max(len(l.output)-keptOutput, 0):], line)
}

// steps draws the steps as a list, with the current one kept in view, moved by the given number of lines.
func (l *Checklist) steps(c *Cluster, now time.Time, size Size, scrolled int) []Line {
	first := max(min(l.current-size.Height/2+scrolled, len(l.items)-size.Height), 0)
	var lines []Line
	for _, item := range l.items[first:min(first+max(size.Height, 0), len(l.items))] {
		summary := c.shortenNodes(item.Summary)
		mark, title, note := Dim.Text("·"), Text(summary), Line(nil)
		switch item.state {
		case plan.StepDone:
			mark, title, note = Good.Text("✓"), Dim.Text(summary), Dim.Text(text.Duration(item.ended.Sub(item.started)))
		case plan.StepSkipped:
			mark, title, note = Warn.Text("–"), Dim.Text(summary), Warn.Text("skipped")
		case plan.StepStarted:
			mark, title, note = Accent.Text("▶"), Strong.Text(summary), Accent.Text(text.Duration(now.Sub(item.started).Truncate(time.Second)))
		case plan.Warned:
			mark, title, note = Warn.Text("■"), Strong.Text(summary), Warn.Text("paused")
		case plan.StepFailed, plan.StepUnknown:
			mark, title, note = Bad.Text("✕"), Strong.Text(summary), Bad.Text(string(item.state))
		default:
			if item.Irreversible {
				note = Warn.Text("no undo")
			}
		}
		lines = append(lines, Join(JoinWith(" ", mark, title).Cut(size.Width-9).Pad(size.Width-8), note.PadLeft(8)))
	}
	return lines
}

// shortenNodes gives the nodes that a sentence names their short names.
func (c *Cluster) shortenNodes(sentence string) string {
	words := strings.Split(sentence, " ")
	for i, word := range words {
		if _, ok := c.Node(word); ok {
			words[i] = c.Short(word)
		}
	}
	return strings.Join(words, " ")
}

// Scroll keeps an offset from the current step within the list.
func (l *Checklist) Scroll(offset int) int {
	return max(min(offset, len(l.items)-l.current), -l.current)
}

func (l *Checklist) ended() (n int) {
	for _, item := range l.items {
		if item.state == plan.StepDone || item.state == plan.StepSkipped {
			n++
		}
	}
	return n
}

// Brief is the run's progress in a few cells: "4/15".
func (l *Checklist) Brief() string {
	if len(l.items) == 0 {
		return ""
	}
	return text.Number(l.ended()) + "/" + text.Number(len(l.items))
}

// step shows the current step in at most height lines. What it is doing and its newest output come before its checks.
func (l *Checklist) step(width, height int) []Line {
	var said []Line
	for _, line := range l.output {
		said = append(said, line.Wrap(width)...)
	}
	if l.doing != nil {
		said = append(said, Hang(Accent.Text("▶ "), l.doing, width)...)
	}
	checks := Checks(l.Checks, width)
	said = said[max(len(said)-max(height-len(checks), height/2), 0):]
	return append(checks[:max(min(len(checks), height-len(said)), 0)], said...)
}

// View draws the checklist beside the cluster's health and, below them, the current step or else the given ending.
func (l *Checklist) View(c *Cluster, now time.Time, size Size, scrolled int, ending []Line) []Line {
	aside := min(max(size.Width/3, 26), 50)
	left := size.Width - aside - 2
	top := min(max(len(l.items), len(c.Nodes)+4)+1, size.Height*3/5)
	list := append([]Line{Heading("Steps "+l.Brief(), left)}, l.steps(c, now, Size{Width: left, Height: top - 1}, scrolled)...)
	upper := Beside(Fit(list, top), Fit(append([]Line{Heading("Cluster", aside)}, clusterHealth(c, aside)...), top), left+2)
	if ending != nil || len(l.items) == 0 {
		return Stack(upper, ending)
	}
	return slices.Concat(upper, []Line{Heading(l.items[l.current].Summary, size.Width)}, l.step(size.Width, size.Height-top-1))
}

// clusterHealth is each node's state and what is at risk, in a narrow column.
func clusterHealth(c *Cluster, width int) []Line {
	var rows [][]Line
	for _, node := range c.Nodes {
		state := Good.Text("● running")
		switch {
		case !node.Running:
			state = Bad.Text("✕ down")
		case node.Drained:
			state = Warn.Text("○ drained")
		}
		rows = append(rows, []Line{Text(c.Short(node.Name)).Cut(width - 12), state, Dim.Textf("%d led", c.loads[node.Name].Leaders)})
	}
	var lines, risks []Line
	for _, line := range Grid(rows...) {
		lines = append(lines, line.Cut(width))
	}
	var told []string
	for _, risk := range c.Risks {
		if tone, grave := map[cluster.Severity]Tone{cluster.Critical: Bad, cluster.Warning: Warn}[risk.Severity]; grave && !slices.Contains(told, risk.Kind) {
			told, risks = append(told, risk.Kind), append(risks, tone.Text(risk.Headline).Wrap(width)...)
		}
	}
	if risks == nil && c.Has(cluster.PartQueues) {
		risks = []Line{Good.Text("Nothing is at risk")}
	}
	return Stack(lines, risks)
}
