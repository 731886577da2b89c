package timeline

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// News sums up what began while the operator was away, from looked to back. They never looked if that is zero.
func News(events cluster.Timeline, looked, back time.Time) text.Line {
	var critical, warnings, changes int
	var first time.Time
	unrecorded := false
	for _, e := range events {
		// What the first reading finds changed is news too, unlike the risks that are on screen anyway.
		found := e.StartUnseen && e.Risk == "" && e.Start.Sub(back) < time.Minute
		switch {
		case e.Kind == cluster.Gap:
			unrecorded = unrecorded || e.End.Or(back).After(looked) && e.Start.Before(back)
		case !e.Start.After(looked) || e.Start.After(back) && !found:
		case e.Risk == "":
			changes++
		case e.Severity == cluster.Critical:
			if critical++; first.IsZero() {
				first = e.Start
			}
		case e.Severity == cluster.Warning:
			warnings++
		}
	}
	news := text.JoinWith(", ",
		text.Bad.If(critical > 0, text.Number(critical)+" critical from "+text.Minute(first, back)),
		text.Warn.If(warnings > 0, text.Count(warnings, "warning")),
		text.Normal.If(changes > 0, text.Count(changes, "change")), text.Dim.If(unrecorded, "not all recorded"))
	switch away := back.Sub(looked); {
	case len(news) == 0 && (looked.IsZero() || away < time.Minute):
		return nil
	case looked.IsZero():
		return text.Join(text.Accent.Text("Before you came: "), news)
	}
	return text.Join(text.Accent.Text("Since you looked at "+text.Minute(looked, back)+": "), news.Or("nothing"))
}
