package tui

import (
	"context"
	"strings"
	"time"

	bindings "github.com/charmbracelet/bubbles/key"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/text"
)

// stepLength is how far a step through the history goes.
const stepLength = 10 * time.Second

// present is the cluster as it is watched and recorded, which goes on while the console shows its past.
type present struct {
	session  *actions.Session
	cluster  *cluster.Digest
	recorder *actions.Recorder // nil for a file
	// opened is when the console came to this cluster.
	opened time.Time
}

// journey is the way to a moment that is being opened.
type journey struct {
	loader[moment]
	// to is where it leads, so that steps that are taken quickly add up.
	to time.Time
}

type moment struct {
	session *actions.Session
	cluster *cluster.Digest
	remark  text.Line
	err     error
}

func (c *console) inPast() bool { return c.session.Moment().Known }

// enter shows another time on the same screens.
func (c *console) enter(session *actions.Session, digest *cluster.Digest) {
	c.session, c.charts = session, charts{span: c.charts.span}
	c.take(digest)
}

func (c *console) goLive() {
	c.journey.stop()
	c.enter(c.present.session, c.present.cluster)
}

func (c *console) pause() {
	if c.inPast() || c.journey.busy() {
		c.goLive()
	} else if c.cluster.Judged() && !c.session.Recorded() {
		paused := c.session.Paused(c.cluster.Snapshot)
		c.enter(paused, c.cluster.Next(paused.Recording()))
	} else {
		c.say(text.Warn.Textf("There is no live picture to pause. Press %s for the history.", c.keymap.Key(keymap.History)))
	}
}

// shown is the time on screen, or the one that is on its way there.
func (c *console) shown() time.Time {
	if c.journey.busy() {
		return c.journey.to
	}
	return c.session.Moment().Or(c.now())
}

// travel opens the recorded moment that is nearest to a time. It crosses a gap in the direction that it goes.
func (c *console) travel(to time.Time) {
	session, from, now, liveKey := c.present.session, c.shown(), c.now(), c.keymap.Key(keymap.Pause)
	showing := c.session.Moment().Value
	archive, err := session.Archive()
	if err != nil {
		c.fail(err)
		return
	}
	c.journey.to = to
	c.journey.load(c, func(ctx context.Context) (m moment, _ error) {
		at, err := archive.Nearest(ctx, to, from)
		if err == nil {
			m.session, err = session.At(ctx, at)
		}
		if m.err = err; err != nil {
			return m, nil
		}
		switch m.cluster = cluster.NewDigest(m.session.Recording()); {
		case to.After(from) && !at.After(showing):
			m.remark = text.Warn.Textf("This is the newest moment. Press %s for the present.", liveKey)
		case at.After(to) && !to.After(from):
			m.remark = text.Warn.Text("The history begins here.")
		case at.Sub(to).Abs() <= stepLength:
			m.remark = m.session.Caveats()
		default:
			m.remark = text.Warn.Textf("Nothing was recorded at %s, so this is %s.", text.Clock(to, now), text.Clock(at, now))
		}
		return m, nil
	})
}

// arrive shows a moment once it is open, unless a dialog about the time on screen was opened meanwhile.
func (c *console) arrive() {
	if !c.journey.arrived() {
		return
	}
	m := c.journey.value
	if c.journey.value = (moment{}); m.err != nil {
		c.fail(m.err)
		return
	} else if c.dialog() != nil {
		return
	}
	if c.enter(m.session, m.cluster); len(m.remark) > 0 {
		c.say(m.remark)
	}
}

func (c *console) step(by time.Duration) {
	if by > 0 && !c.inPast() && !c.journey.busy() {
		c.say(text.Dim.Text("This is the present."))
		return
	}
	c.travel(c.shown().Add(by))
}

// jump goes to the nearest time, in one direction, at which an event began or a trouble ended, and says which.
func (c *console) jump(forwards bool) {
	from := c.shown()
	var to time.Time
	var said text.Line
	consider := func(at time.Time, words text.Line) {
		ahead := at.After(from) && (to.IsZero() || at.Before(to))
		if forwards && ahead || !forwards && at.Before(from) && at.After(to) {
			to, said = at, words
		}
	}
	for _, e := range c.present.cluster.Timeline {
		if e.Kind == cluster.Gap || e.Kind == cluster.Run { // neither begins at a recorded moment
			continue
		}
		consider(e.Start, text.Plain(e.Summary))
		if e.Trouble() && e.End.Known {
			consider(e.End.Value, text.Join(text.Good.Text("Over: "), text.Plain(e.Summary)))
		}
	}
	switch {
	case !to.IsZero():
		c.travel(to)
		c.say(said)
	case forwards:
		c.say(text.Dim.Text("Nothing has happened since."))
	default:
		c.say(text.Dim.Text("No earlier event is recorded."))
	}
}

// goToMoment leaves the list of events for the screen from which it was opened, or the Overview.
func (c *console) goToMoment(at time.Time) {
	if _, err := c.present.session.Archive(); err == nil {
		c.pop()
		if under, ok := c.top().(*reading); ok && under.build != nil && under.parent == nil {
			c.goTo(0)
		}
	}
	c.travel(at)
}

func (c *console) askForTime() {
	c.prompt = &prompt{
		sign: "go to 03:12, or 20m ago: ", field: newField(""), cancel: func() {}, submit: c.goToTyped,
	}
}

func (c *console) goToTyped(typed string) error {
	at, err := text.ParseTime(typed, c.now())
	if err == nil {
		c.travel(at)
	}
	return err
}

func (c *console) openHistory() {
	if top, ok := c.top().(*reading); !ok || top.request.Action != "history" {
		c.open(command.Request("history"), false)
	}
}

func (c *console) timeKeys() []key {
	return []key{
		{keymap.Pause, "", c.pause},
		{keymap.StepBack, "", func() { c.step(-stepLength) }},
		{keymap.StepOn, "", func() { c.step(stepLength) }},
		{keymap.PreviousEvent, "", func() { c.jump(false) }},
		{keymap.NextEvent, "", func() { c.jump(true) }},
		{keymap.History, "", c.openHistory},
		{keymap.GoToTime, "", c.askForTime},
		{keymap.ChartRange, "", c.widenCharts},
	}
}

// pastBar stands under the header for as long as the past is on screen.
func (c *console) pastBar(width int) string {
	both := func(a, b keymap.Command) string { return strings.TrimSpace(c.keymap.Key(a) + " " + c.keymap.Key(b)) }
	return c.theme.PastBar(c.session.Moment().Value, c.now(), width, []bindings.Binding{
		c.keymap.Hint(keymap.Pause, "live"), keymap.Hint(both(keymap.StepBack, keymap.StepOn), "step"),
		keymap.Hint(both(keymap.PreviousEvent, keymap.NextEvent), "event"), c.keymap.Hint(keymap.History, "history"),
		c.keymap.Hint(keymap.GoToTime, "go to"),
	})
}
