package views

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// View draws the job screen: head and progress, the steps beside the cluster's health, and the log.
func (r *Run) View(c *Cluster, head []Line, ended bool, now time.Time, size Size) []Line {
	if !ended {
		head = slices.Concat(head, r.progress(now, size.Width, size.Height/4), Checks(r.Checks, size.Width))
	}
	aside := min(max(size.Width/3, 26), 50)
	left := size.Width - aside - 2
	height := min(max(len(r.steps), len(c.Nodes)+2), size.Height/3)
	steps := Section("Steps "+r.Brief(), left, r.checklist(c, now, Size{Width: left, Height: height})...)
	health := Section("Cluster", aside, Fit(clusterHealth(c, aside), height)...)
	return Stack(head, Beside(steps, health, left+2), Section("Log, newest first", size.Width, r.logLines(ended, size.Width)...))
}

// progress shows the whole run's bar, then at most limit of the steps under way.
func (r *Run) progress(now time.Time, width, limit int) []Line {
	whole, failures := r.whole(now)
	var summary, failed Line
	if whole.Total > 1 {
		summary = Progress(whole)
	}
	if failures > 0 {
		failed = Bad.Textf("%d failed", failures)
	}
	elapsed := Dim.Text("running for " + text.Duration(now.Sub(r.Started).Truncate(time.Second)))
	lines := JoinWith(" · ", summary, failed, elapsed).Wrap(width)
	active, more := fold(r.active, limit)
	for _, e := range active {
		lines = append(lines, Hang(Accent.Text("▶ "), Text(about(e.Subject, e.Text)), width)...)
		if e.Progress != nil {
			lines = append(lines, Join(Space(2), Progress(*e.Progress)))
		}
	}
	return append(lines, more...)
}

// logLines shows what has happened, newest first. Once the run has ended, its result says why it failed.
func (r *Run) logLines(ended bool, width int) (lines []Line) {
	for _, e := range slices.Backward(r.log) {
		switch {
		case e.Kind == "":
			lines = append(lines, Strong.Text(e.Text).Wrap(width)...)
		case !ended || !e.Failure():
			lines = append(lines, hangEvent(Dim.Text(e.At.Format("15:04:05 ")), e, width)...)
		}
	}
	return lines
}

// checklist draws the steps as a list, with the current one kept in view.
func (r *Run) checklist(c *Cluster, now time.Time, size Size) (lines []Line) {
	first := max(min(r.current-size.Height/2, len(r.steps)-size.Height), 0)
	for _, step := range r.steps[first:min(first+max(size.Height, 0), len(r.steps))] {
		was, summary := r.history[step.ID], shortenNodes(c, step.Summary)
		mark, title, note := Dim.Text("·"), Text(summary), Line(nil)
		switch was.State {
		case plan.StepDone:
			mark, title, note = Good.Text("✓"), Dim.Text(summary), Dim.Text(text.Duration(was.Took()))
		case plan.StepSkipped:
			mark, title, note = Warn.Text("–"), Dim.Text(summary), Warn.Text("skipped")
		case plan.StepStarted:
			elapsed := now.Sub(was.Started).Truncate(time.Second)
			mark, title, note = Accent.Text("▶"), Strong.Text(summary), Accent.Text(text.Duration(elapsed))
		case plan.Warned:
			mark, title, note = Warn.Text("■"), Strong.Text(summary), Warn.Text("paused")
		case plan.StepFailed, plan.StepUnknown:
			mark, title, note = Bad.Text("✕"), Strong.Text(summary), Bad.Text(string(was.State))
		default:
			if step.Irreversible {
				note = Warn.Text("no undo")
			}
		}
		lines = append(lines, Join(JoinWith(" ", mark, title).Cut(size.Width-9).Pad(size.Width-8), note.PadLeft(8)))
	}
	return lines
}

// shortenNodes gives the nodes that a sentence names their short names.
func shortenNodes(c *Cluster, sentence string) string {
	words := strings.Split(sentence, " ")
	for i, word := range words {
		if _, ok := c.Node(word); ok {
			words[i] = c.Short(word)
		}
	}
	return strings.Join(words, " ")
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
		rows = append(rows, []Line{Text(c.Short(node.Name)).Cut(width - 12), state, Dim.Textf("%d led", c.Load[node.Name].Leaders)})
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
