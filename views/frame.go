package views

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Header is the console's first line.
type Header struct {
	Cluster   *Cluster
	Recording bool
	ReadOnly  bool
	Now       time.Time
}

// View names the cluster, the worst that is wrong with it, and the age of what is shown.
func (h Header) View(width int) Line {
	c := h.Cluster
	var release, mode Line
	if c.Overview.Version.Known() {
		release = Dim.Text(c.Overview.Version.String())
	}
	if h.ReadOnly && !h.Recording {
		mode = Accent.Text("read-only")
	}
	program := Accent.Text("warren")
	if width < 70 { // the room goes to what is wrong
		program, release = nil, nil
	}
	name := JoinWith(" · ", program, Strong.Text(c.Context).cutMiddle(width/4), release, mode)
	age, current := h.age(width)
	room := width - name.Width() - age.Width() - 5
	return Spread(Join(name, Space(3), h.headlines(room, current)), age, width)
}

func (h Header) headlines(room int, current bool) (line Line) {
	var said []string
	for _, risk := range h.Cluster.Risks {
		if risk.Severity == cluster.Notice || risk.Kind == "unreachable" || slices.Contains(said, risk.Headline) {
			continue
		}
		said = append(said, risk.Headline)
		longer := JoinWith(" · ", line, severityTone(risk.Severity).Text(risk.Headline))
		if longer.Width() > room && len(line) > 0 {
			return Join(line, Dim.Text(" …"))
		}
		line = longer
	}
	if len(line) == 0 && current && h.Cluster.Has(cluster.PartQueues) {
		return Good.Text("healthy")
	}
	return line
}

func (h Header) age(width int) (line Line, current bool) {
	c := h.Cluster
	if h.Recording {
		return Alert.Text(" RECORDING " + c.TakenAt.Local().Format("Jan 2 15:04") + " "), true
	}
	oldest, stale := c.freshness(h.Now)
	switch {
	case !c.Reachable() && oldest.At.IsZero():
		return Alert.Text(" UNREACHABLE "), false
	case !c.Reachable():
		return Join(Alert.Text(" UNREACHABLE "), Warn.Text(" stale, "+Ago(oldest.At, h.Now))), false
	case oldest.At.IsZero():
		return Dim.Text("connecting…"), false
	case stale:
		return Warn.Text("stale, " + Ago(oldest.At, h.Now)), false
	case width >= 100 && oldest.Every > 0:
		return Dim.Text(Ago(oldest.At, h.Now) + " · every " + text.Duration(oldest.Every)), true
	}
	return Dim.Text(Ago(oldest.At, h.Now)), true
}

// freshness goes by the parts on which the risks rest.
func (c *Cluster) freshness(now time.Time) (oldest cluster.Reading, stale bool) {
	for _, part := range []cluster.Part{cluster.PartNodes, cluster.PartQueues} {
		const slack = 5 * time.Second
		if reading := c.Readings[part]; !reading.At.IsZero() {
			stale = stale || reading.Error != "" || now.Sub(reading.At) > reading.Every+reading.Took+slack
			if oldest.At.IsZero() || reading.At.Before(oldest.At) {
				oldest = reading
			}
		}
	}
	return oldest, stale || !c.Reachable()
}

// Stale reports whether nodes or queues are overdue, so that nothing may be called safe or healthy.
func (c *Cluster) Stale(now time.Time) bool {
	_, stale := c.freshness(now)
	return stale
}

// Tab is a screen and the digit that opens it.
type Tab struct{ Digit, Title string }

// Tabs lists the screens with the active one in brackets, as tightly as width demands.
func Tabs(tabs []Tab, active, width int) Line {
	draw := func(gap int, titled bool) (line Line) {
		for i, tab := range tabs {
			label := Join(Accent.Text(tab.Digit), Dim.Text(" "+tab.Title))
			switch {
			case i == active:
				label = Selected.Text("[" + tab.Digit + " " + tab.Title + "]")
			case !titled:
				label = label[:1]
			}
			if i > 0 && (i == active || i == active+1) {
				line = Join(line, Space(gap-1))
			} else if i > 0 {
				line = Join(line, Space(gap))
			}
			line = Join(line, label)
		}
		return line
	}
	for _, line := range []Line{Join(Space(min(active, 1)), draw(3, true)), Join(Space(min(active, 1)), draw(2, true)), draw(1, true)} {
		if line.Width() <= width {
			return line
		}
	}
	return draw(2, false)
}
