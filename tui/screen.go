package tui

import (
	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

// tab is a screen that a digit opens. It is made anew for each cluster.
type tab struct {
	digit string
	open  func() screen
}

func tabs() []tab {
	return []tab{
		{"1", newOverviewScreen},
		{"2", newQueuesScreen},
		{"3", newNodesScreen},
		{"4", newPoliciesScreen},
		{"5", newAuditScreen},
		{"6", newCutoverTab},
		{"7", newDRScreen},
		{"8", newRunbooksScreen},
		{"9", newRunsScreen},
	}
}

// screen is a tab, or a detail view pushed over one. Embed basic for the defaults.
// Every method runs on the console's own goroutine, and none may wait: use a loader.
type screen interface {
	title() string
	// view draws the body. What does not fit in size is cut off.
	view(c *console, size views.Size) []views.Line
	// refresh is called when the screen comes to the top and, while it is there,
	// for each new c.cluster, once a second, and when one of its loaders finishes.
	refresh(c *console)
	// want is what to poll besides what the watcher always reads, while the screen is on top.
	want(c *console) cluster.Want
	// cursor is what the moving keys move: a *views.Page, or a *views.Table, which can also be filtered, sorted and marked.
	cursor() cursor
	// keys are the screen's own. They come before the console's, and make the hints.
	keys(c *console) []key
	// selection is what the actions menu is about.
	selection(c *console) selection
}

// basic is a screen that does nothing but draw.
type basic struct{}

func (basic) refresh(*console)             {}
func (basic) want(*console) cluster.Want   { return cluster.Want{} }
func (basic) keys(*console) []key          { return nil }
func (basic) selection(*console) selection { return selection{} }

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

// list is what a views.Table can do, whatever its rows.
type list interface {
	cursor
	Filter() string
	SetFilter(string)
	CanSort() bool
	Sort(reverse bool)
	CanMark() bool
	Mark()
	Clear() bool
	Status() views.Line
}

// selection is what the operator points at. With nothing in it, that is the whole cluster.
type selection struct {
	queues []cluster.QueueID
	nodes  []string
	// items are the screen's own entries, which head the menu.
	items []item
	// about names what the screen's own entries are for, where that is no queue or node.
	about string
	// only leaves the catalogue's actions out.
	only bool
}

// textScreen is a detail view that only scrolls.
type textScreen struct {
	basic
	name  string
	lines func(width int) []views.Line
	page  views.Page
}

// pushText opens a detail view of lines, which is called for every frame.
func (c *console) pushText(title string, lines func(width int) []views.Line) {
	c.push(&textScreen{name: title, lines: lines})
}

func (s *textScreen) title() string  { return s.name }
func (s *textScreen) cursor() cursor { return &s.page }

func (s *textScreen) view(_ *console, size views.Size) []views.Line {
	return s.page.View(s.lines(size.Width), size.Height)
}
