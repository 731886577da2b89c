package tui

import (
	"slices"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	_ "github.com/warren/warren/ops/runbook" // it builds on package actions, which so cannot register it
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
		{Tab: views.Tab{Digit: "0", Title: "More"}, stack: []screen{&reading{name: "More", build: c.moreResources}}},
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
	return []key{{"kafka-moves", hint, func() {
		t.swap()
		c.top().refresh(c)
	}}}
}

// tabShowing is the index of the tab that shows a list or report, or -1.
func (c *console) tabShowing(name string) int {
	return slices.IndexFunc(c.tabs, func(t *tab) bool { return slices.Contains(t.shows, name) })
}

func (c *console) top() screen {
	stack := c.tabs[c.active].stack
	return stack[len(stack)-1]
}

// push opens a detail view; the back key closes it.
func (c *console) push(s screen) {
	c.tabs[c.active].stack = append(c.tabs[c.active].stack, s)
	s.refresh(c)
}

func (c *console) pop() {
	if t := c.tabs[c.active]; len(t.stack) > 1 {
		if left, ok := c.top().(*reading); ok {
			left.leave()
		}
		t.keep(len(t.stack) - 1)
		c.top().refresh(c)
	}
}

// goTo shows a tab where it was left, or its list if it is showing already.
func (c *console) goTo(index int) {
	if index == c.active {
		c.tabs[index].keep(1)
	}
	c.active = index
	c.refresh()
}

// manyQueues is from how many it costs too much memory for each screen to keep the picture that it last showed.
const manyQueues = 5000

func (c *console) releaseHidden() {
	for _, t := range c.tabs {
		for i, s := range t.stack {
			above, _ := t.stack[min(i+1, len(t.stack)-1)].(*reading)
			if isParent := above != nil && above.parent == s; s != c.top() && !isParent {
				s.release()
			}
		}
		if t.other != nil {
			t.other.release()
		}
	}
}
