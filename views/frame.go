package views

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/help"
	"github.com/charmbracelet/bubbles/key"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Header is the console's first line.
type Header struct {
	Cluster   *cluster.Snapshot
	Risks     []cluster.Risk
	Recording bool
	// Past is set for a moment of the history, which the PastBar names.
	Past     bool
	ReadOnly bool
	Now      time.Time
}

// Header names the cluster in its colour, the worst that is wrong with it, and the age of what is shown.
func (t Theme) Header(h Header, width int) string {
	version, roomy := h.Cluster.Overview.Version, width >= 100 // on less, the room goes to what is wrong
	context := shortNames([]string{text.Plain(h.Cluster.Context).String()}, max(width/4, shortestName))[0]
	name := t.Line(text.Accent.If(roomy, " warren ")) + t.palette().badge.Render(" "+context+" ") + t.Line(text.Join(
		text.Dim.If(version.Known() && width >= 70, " "+version.String()),
		text.Accent.If(h.ReadOnly && !h.Recording, " read-only")))
	age, current := h.age(roomy)
	room := width - widthOf(name) - cellWidth(age) - 5
	health := Health(h.Risks, current && h.Cluster.Judged(), room)
	return spread(name+"  "+t.Line(health), t.Line(age), width-1)
}

// Health is the headlines of the risks that fit in room. Without any, a cluster is healthy if all is known.
func Health(risks []cluster.Risk, known bool, room int) (line text.Line) {
	var said []string
	for _, risk := range risks {
		minor := risk.Severity == cluster.Notice && !risk.Incomplete
		if minor || risk.Kind == cluster.Unreachable || slices.Contains(said, risk.Headline) {
			continue
		}
		tone := resource.SeverityTone(risk.Severity)
		longer := text.Facts(line, text.Join(tone.If(said == nil, "▲ "), tone.Text(risk.Headline)))
		if cellWidth(longer) > room && said != nil {
			return text.Join(line, text.Dim.Text(" …"))
		}
		line, said = longer, append(said, risk.Headline)
	}
	if slices.ContainsFunc(risks, cluster.Risk.Unseen) {
		return text.Join(line, text.Dim.If(said == nil && known, "no risk in what can be read"))
	}
	return text.Join(line, text.Good.If(said == nil && known, "✓ healthy"))
}

func (h Header) age(roomy bool) (line text.Line, current bool) {
	if h.Past {
		_, stale := h.Cluster.Freshness(h.Cluster.TakenAt)
		return text.Join(text.Bad.If(!h.Cluster.Reachable(), "unreachable "), text.Warn.If(stale, "stale "),
			text.Warn.Text("as it was")), !stale
	} else if h.Recording {
		return text.Alert.Text(" RECORDING " + h.Cluster.TakenAt.Local().Format("Jan 2 15:04") + " "), true
	}
	oldest, stale := h.Cluster.Freshness(h.Now)
	switch ago := text.Ago(oldest.At, h.Now); {
	case !h.Cluster.Reachable():
		return text.Join(text.Alert.Text(" UNREACHABLE "), text.Warn.If(!oldest.At.IsZero(), " stale, "+ago)), false
	case oldest.At.IsZero():
		return text.Dim.Text("connecting…"), false
	case stale:
		return text.Warn.Text("stale, " + ago), false
	default:
		every := text.Dim.If(roomy && oldest.Every > 0, "every "+text.Duration(oldest.Every))
		return text.Facts(text.Dim.Text(ago), every), true
	}
}

// PastBar says that what is on screen is not the present, and how to move through time.
func (t Theme) PastBar(moment, now time.Time, width int, hints []key.Binding) string {
	badge := t.Line(text.Alert.Text(" PAST " + text.Clock(moment, now) + " · " + text.Ago(moment, now) + " "))
	return cut(badge+" "+t.Hints(width-widthOf(badge)-1, hints), width)
}

type Tab struct{ Digit, Title string }

// Tabs lists the screens with the active one in brackets, as tightly as width demands.
func (t Theme) Tabs(tabs []Tab, active, width int) (line string) {
	for _, style := range []struct{ between, after string }{{"   ", " "}, {"  ", " "}, {" ", ""}, {"  ", "-"}} {
		labels := slice.Map(tabs, func(tab Tab) string {
			return t.Line(text.Join(text.Accent.Text(tab.Digit), text.Dim.If(style.after != "-", style.after+tab.Title)))
		})
		labels[active] = t.palette().focus.Bold(true).Render("[" + tabs[active].Digit + " " + tabs[active].Title + "]")
		if line = " " + strings.Join(labels, style.between); widthOf(line) <= width {
			break
		}
	}
	return cut(line, width)
}

// Crumbs show the way back from a screen, which is the last of titles. The first give way when room is short.
func (t Theme) Crumbs(titles []string, status text.Line, width int) string {
	if len(status) > 0 {
		right := cut(t.Line(status), width*2/3) + " "
		return spread(t.Crumbs(titles, nil, width-widthOf(right)-2), right, width)
	}
	line := text.Strong.Text(titles[len(titles)-1])
	for _, title := range slices.Backward(titles[:len(titles)-1]) {
		longer := text.JoinWith(" › ", text.Dim.Text(title), line)
		if cellWidth(longer) > width-5 {
			return cut(" "+t.Line(text.Join(text.Dim.Text("… › "), line)), width)
		}
		line = longer
	}
	return " " + t.Line(line)
}

// Hints shows as many of the hints as fit, and then the ways out.
func (t Theme) Hints(width int, hints []key.Binding, waysOut ...key.Binding) string {
	colors := t.palette()
	view := help.Model{ShortSeparator: "  ", Styles: help.Styles{
		ShortKey: colors.tones[text.Accent], ShortDesc: colors.tones[text.Dim], ShortSeparator: colors.plain,
	}}
	size := func(bindings []key.Binding) (cells int) {
		for _, b := range bindings {
			cells += widthOf(b.Help().Key+b.Help().Desc) + 3
		}
		return cells
	}
	for len(hints) > 0 && size(hints)+size(waysOut)-2 > width {
		hints = hints[:len(hints)-1]
	}
	return view.ShortHelpView(slices.Concat(hints, waysOut))
}

func Help(keys keymap.Map, tips []resource.Block) *resource.Report {
	r := &resource.Report{Title: "Help"}
	r.Section("What to try").Add(tips...).Section("").Say(text.Plain(
		"No key changes a cluster. An action opens a plan that shows what would happen, and cancel is the default."))
	if tips == nil {
		r.Sections = r.Sections[1:]
	}
	for _, group := range keys.Groups {
		r.Section(group.Title)
		for _, binding := range group.Bindings {
			r.Flag(text.Accent, strings.Join(binding.Keys(), " "), text.Plain(binding.Help().Desc))
		}
	}
	return r
}
