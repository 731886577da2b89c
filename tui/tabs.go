package tui

import (
	"slices"
	"strings"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	_ "github.com/warren/warren/ops/runbook" // it builds on package actions, which so cannot register it
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// tab is what a digit opens, with the screens that were pushed over it. Each tab keeps its place.
type tab struct {
	views.Tab
	// shows is the list or report of its screen. Cutover has two, of which other is not on show.
	shows []string
	stack []screen
	other screen
	// chosen is set once it is settled which of two to show.
	chosen bool
}

// newTabs makes the tabs anew for each cluster.
func (c *console) newTabs() []*tab {
	open := func(digit, title string, shows ...string) *tab {
		root := func(name string) screen { return &reading{name: title, request: plan.Request{Action: name}} }
		t := &tab{Tab: views.Tab{Digit: digit, Title: title}, shows: shows, stack: []screen{root(shows[0])}}
		if len(shows) > 1 {
			t.other = root(shows[1])
		}
		return t
	}
	return []*tab{
		{Tab: views.Tab{Digit: "1", Title: "Overview"}, stack: []screen{&overview{}}},
		open("2", "Queues", "queues"),
		open("3", "Nodes", "nodes"),
		open("4", "Policies", "policies"),
		open("5", "Audit", "audit"),
		open("6", "Cutover", "migrate status", "kafka status"),
		open("7", "DR", "dr status"),
		open("8", "Runbooks", "runbook list"),
		open("9", "Runs", "runs"),
		{Tab: views.Tab{Digit: "0", Title: "More"}, stack: []screen{&reading{name: "More", make: c.moreResources}}},
	}
}

// keep closes all but the first n screens, and lets go of what they hold.
func (t *tab) keep(n int) { t.stack = slices.Delete(t.stack, n, len(t.stack)) }

func (t *tab) swap() {
	t.stack[0], t.other, t.chosen = t.other, t.stack[0], true
	slices.Reverse(t.shows)
}

// underWay reports whether the cluster has something for a list to show.
func (c *console) underWay(name string) bool {
	spec, _ := actions.Find(name)
	return spec.Likely != nil && spec.Likely(c.cluster.Snapshot, resource.ClusterRef(c.cluster.Snapshot))
}

// settle shows the second of a tab's two screens if only that has something to show, until the operator chooses.
func (t *tab) settle(c *console) {
	if t.other != nil && !t.chosen && c.cluster.Has(cluster.PartRecords) {
		if t.chosen = true; !c.underWay(t.shows[0]) && c.underWay(t.shows[1]) {
			t.swap()
		}
	}
}

func (t *tab) keys(c *console) []key {
	if t.other == nil || len(t.stack) > 1 {
		return nil
	}
	hint := map[string]string{"migrate status": "migrations", "kafka status": "Kafka"}[t.shows[1]]
	if c.underWay(t.shows[1]) {
		hint += " (under way)"
	}
	return []key{{keymap.Command("kafka-moves"), hint, func() {
		t.swap()
		c.top().refresh(c)
	}}}
}

// tabShowing is the index of the tab that shows a list or report, or -1.
func (c *console) tabShowing(name string) int {
	return slices.IndexFunc(c.tabs, func(t *tab) bool { return slices.Contains(t.shows, name) })
}

// moreResources lists the lists and reports that have no digit.
func (c *console) moreResources() *resource.Report {
	specs := slice.Filter(c.catalogue, func(spec command.Spec) bool {
		return !spec.Writes && spec.Only != command.Console && c.tabShowing(spec.Name) < 0
	})
	slices.SortFunc(specs, func(a, b command.Spec) int { return strings.Compare(a.Name, b.Name) })
	return &resource.Report{About: resource.ClusterRef(c.cluster.Snapshot), List: resource.Table[command.Spec]{
		Ref: func(spec command.Spec) resource.Ref { return resource.Ref{Name: spec.Name} },
		Columns: []resource.Column[command.Spec]{
			resource.Name("COMMAND", func(spec command.Spec) string { return ":" + spec.Name }),
			resource.Text("SHOWS", text.Dim, func(spec command.Spec) string { return spec.Summary }).Shrinks(20),
		},
		Links: func(spec command.Spec) []resource.Link {
			return []resource.Link{{Key: resource.Open, Label: "open", Request: plan.Request{Action: spec.Name}}}
		},
		Details: func(spec command.Spec) *resource.Report {
			r := &resource.Report{Title: ":" + spec.Usage()}
			r.Say(text.Plain(strings.Join(strings.Fields(spec.Summary+". "+spec.Help), " "))).Section("")
			for _, p := range spec.Params {
				r.Flag(text.Accent, p.Label(), text.Normal.If(!p.Hidden, p.Help))
			}
			return r
		},
	}.Of(specs)}
}
