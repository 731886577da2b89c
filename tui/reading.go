package tui

import (
	"cmp"
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// reading shows any list or report: as a browser if it has a list, and else as a page.
type reading struct {
	// name is a tab's title, which outranks the report's.
	name    string
	request plan.Request
	// build gives a report that needs no reading. It is asked again when parent, if any, has read another.
	build      func() *resource.Report
	built      *resource.Report
	parent     *reading
	main, lead *source
	// asked is set while a look that a key asked for may still open its plan. changes is the console's, as it began.
	asked   bool
	changes int

	// report is what is shown, and from what it was put together.
	report    *resource.Report
	from      parts
	list      views.List
	scroll    views.Scroll
	answering answering
	// named is the title of the last report, which stays while a look is made anew.
	named string
	// lines are kept between frames, since a report can have thousands.
	lines    []string
	linesFor views.Size
	chartsAt [2]int
}

type parts struct {
	main, lead       *resource.Report
	mainErr, leadErr string
}

func (s *reading) title() string {
	if s.report != nil {
		return cmp.Or(s.name, s.report.Title)
	}
	return cmp.Or(s.name, s.named, s.request.Action)
}

func (s *reading) refresh(c *console) {
	now := s.read(c)
	if s.parent != nil && s.parent.report == nil && c.top() == s { // its look is being made anew
		c.pop()
		return
	}
	s.offerPlan(c)
	if now == s.from && s.report != nil || now.main == nil {
		return
	}
	r := new(*now.main)
	if s.build != nil {
		s.built = cmp.Or(s.build(), s.built)
		r = new(*s.built)
	}
	first, rest := r.Sections[:min(len(r.Sections), 1)], r.Sections[min(len(r.Sections), 1):]
	r.Sections = nil
	r.Say(text.Bad.If(now.mainErr != "", "Stale, because "+now.mainErr))
	r.Sections = append(r.Sections, first...)
	if r.Section("").Flag(text.Bad, "✕", text.Plain(now.leadErr)); now.lead != nil {
		r.Sections, r.Links = append(r.Sections, now.lead.Sections...), slices.Concat(r.Links, now.lead.Links)
	}
	r.Sections = append(r.Sections, rest...)
	if s.report, s.named, s.from, s.lines = r, r.Title, now, nil; r.List != nil {
		s.list.Show(r.List)
	}
}

// release drops only a report that is made anew from each picture anyway.
func (s *reading) release() {
	if s.main == nil || s.main.once || s.main.wanted == nil || s.report == nil || s.report.Every > 0 {
		return
	}
	if s.main.loader.stop(); s.lead != nil {
		s.lead.loader.stop()
	}
	s.main, s.lead, s.report, s.from, s.lines = nil, nil, nil, parts{}, nil
	s.list.Release()
}

// read keeps the sources fresh, and gives what they have.
func (s *reading) read(c *console) (now parts) {
	switch {
	case s.parent != nil:
		s.parent.refresh(c)
		return parts{main: s.parent.report, mainErr: s.parent.from.mainErr}
	case s.build != nil:
		return parts{main: cmp.Or(s.from.main, &resource.Report{})}
	case s.main != nil && s.main.session != c.session: // nothing of another time may stay on screen
		s.main.loader.stop()
		s.lookAgain(c, s.request, false)
		s.lead = nil
		s.main.refresh(c, c.patience)
	case s.main == nil:
		s.main, s.asked, s.changes = c.newSource(s.request), true, c.changes
		s.main.refresh(c, c.patience)
	case s.isLook() && s.main.begun() && s.main.loader.reloads != c.reloads:
		s.lookAgain(c, s.request, false)
	}
	s.main.refresh(c, 0)
	if now.main = s.main.report; s.main.pending() == "" {
		now.mainErr = text.Error(s.main.err)
	}
	if now.main != nil && now.main.Lead != nil {
		if s.lead == nil {
			s.lead = c.newSource(*now.main.Lead)
		}
		s.lead.refresh(c, 0)
		if now.lead = s.lead.report; s.lead.pending() == "" {
			now.leadErr = text.Error(s.lead.err)
		}
	}
	return now
}

func (s *reading) want(c *console) (want cluster.Want) {
	if s.parent != nil {
		return s.parent.want(c)
	}
	if s.main != nil && s.main.wanted != nil {
		want = *s.main.wanted
	}
	want.Parts = slices.Concat(want.Parts, s.list.Needs())
	if row, ok := s.list.Selected(); ok && s.browsing() && s.report.List.Want != nil {
		rows := s.report.List.Want(row, s.list.Visible())
		want.Parts, want.Details, want.Rates = append(want.Parts, rows.Parts...), rows.Details, rows.Rates
	}
	return want
}

func (s *reading) browsing() bool { return s.report != nil && s.report.List != nil }

// cursor takes a filter that is typed before the rows are there.
func (s *reading) cursor() cursor {
	if s.browsing() || s.report == nil && !s.needsPlan() {
		return &s.list
	}
	return &s.scroll
}

func (s *reading) draw(c *console, size views.Size) []string {
	inner := views.Pane{}.Inner(size)
	switch {
	case s.browsing():
		s.answering.refresh(c, &s.list, s.report.List)
		return c.theme.Browser(s.title(), s.report, &s.list, size)
	case s.report != nil:
		if s.lines == nil || s.linesFor != inner || s.chartsAt != c.chartsVersion() {
			s.lines, s.linesFor, s.chartsAt = c.theme.Filling(s.report, inner), inner, c.chartsVersion()
		}
		return c.theme.Page(s.title(), s.lines, &s.scroll, size)
	case s.needsPlan():
		return c.theme.Page(s.title(), c.theme.Report(s.planNeeded(c), inner.Width), &s.scroll, size)
	case s.main.err == nil || s.main.pending() != "":
		waiting := cmp.Or(s.main.pending(), "Reading")
		return c.theme.Page(s.title(), []string{c.waiting(waiting)}, &s.scroll, size)
	}
	return c.theme.Page(s.title(), c.theme.Report(new(resource.Report).Problem(s.main.err), inner.Width), &s.scroll, size)
}

func (s *reading) selection(c *console) selection {
	if s.report == nil {
		return selection{}
	}
	s.answering.refresh(c, &s.list, s.report.List) // for a key that came with the filter
	return selectionOf(&s.list, s.report.List, s.report)
}

// keys has the details of a row that leads nowhere else.
func (s *reading) keys(c *console) []key {
	opens := func(k key) bool { return k.command == keymap.Open }
	selected, _ := c.selectionKeys(s.selection(c))
	switch {
	case s.needsPlan():
		return s.planKeys(c)
	case s.browsing() && s.report.List.Query != nil:
		keys := c.queryKeys(&s.list, s.report)
		return slices.Concat(slice.Filter(selected, opens), keys)
	}
	if _, ok := s.list.Selected(); !ok || !s.browsing() || s.report.List.Details == nil ||
		slices.ContainsFunc(selected, opens) {
		return nil
	}
	return []key{{keymap.Open, "details", func() {
		s.open(c, func(selection) *resource.Report {
			if row, ok := s.list.Selected(); ok && s.browsing() {
				return s.report.List.Details(row)
			}
			return nil
		})
	}}}
}

// open shows more of what this screen has read. That stays as fresh as this screen, while its row is there.
func (s *reading) open(c *console, more func(selection) *resource.Report) {
	opened := s.selection(c)
	c.push(&reading{parent: s, build: func() *resource.Report {
		if now := s.selection(c); now.at == opened.at {
			return more(now)
		}
		return nil
	}})
}

func (c *console) show(request plan.Request, inPlace bool) {
	top, ok := c.top().(*reading)
	if ok && inPlace && top.isLook() && top.request.Action == request.Action {
		top.lookAgain(c, request, true)
		top.refresh(c)
		return
	}
	if ok && inPlace {
		stack := c.tabs[c.active].stack
		stack[len(stack)-1] = &reading{name: top.name, request: request}
		c.top().refresh(c)
		return
	}
	c.push(&reading{request: request})
}
