package tui

import (
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/views"
)

// screen is a tab's own, or one pushed over it: the Overview, a list or report, or a job.
// Every method runs on the console's own goroutine, and none may wait: use a loader.
type screen interface {
	title() string
	// draw fills size with panes.
	draw(c *console, size views.Size) []string
	// refresh is called when the screen comes to the top and, while it is there,
	// for each new c.cluster, once a second, and when one of its loaders finishes.
	refresh(c *console)
	// release lets go of an earlier picture of the cluster, while the screen is out of sight.
	release()
	// want is what to poll besides what the watcher always reads, while the screen is on top.
	want(c *console) cluster.Want
	// cursor is what the moving keys move: a *views.Scroll, or a *views.List, which can also be
	// filtered, sorted and marked.
	cursor() cursor
	// keys are the screen's own. They come before those of its selection and the console's, and make the hints.
	keys(c *console) []key
	// selection is what the actions menu is about.
	selection(c *console) selection
}

// key is something that a key does now. One without a hint works, and is not shown.
type key struct {
	command keymap.Command
	hint    string
	do      func()
}

type cursor interface {
	Move(by int)
	PageSize() int
}

// selection is what the operator points at, and where that leads.
type selection struct {
	// at is under the cursor. chosen is what is marked, or else the same. within is what the whole screen is about.
	at, within resource.Ref
	chosen     []resource.Ref
	links      []resource.Link
	offer      *resource.Offer
}

// selectionOf gives the selection in a list, which may be empty, of a report.
func selectionOf(l *views.List, rows *resource.List, r *resource.Report) selection {
	s := selection{at: r.About, within: r.About, chosen: []resource.Ref{r.About}}
	if row, ok := l.Selected(); ok && rows != nil {
		if rows.Ref != nil {
			s.at, s.chosen = rows.Ref(row), slice.Map(l.Chosen(), rows.Ref)
		}
		if rows.Links != nil {
			s.links = rows.Links(row)
		}
		if rows.Together != nil {
			s.links = append(slices.Clip(s.links), rows.Together(l.Chosen())...)
		}
	}
	if s.offer = r.Offer; rows != nil && rows.Query != nil {
		s.offer = new(rows.Query.Offer(l.Choice()))
	}
	if s.offer != nil {
		s.links = s.offer.Links
	}
	s.links = append(slices.Clip(s.links), r.Links...)
	return s
}
