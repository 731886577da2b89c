// Package tui is the console: it routes keys to screens and dialogs, and relays
// snapshots and the events of runs to them. What they look like is in views.
package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// console is all that is on screen. Only its own goroutine touches it; others post.
type console struct {
	// session and cluster are those of the time on screen, which is the present's or a moment's. Neither is nil.
	session *actions.Session
	cluster *cluster.Digest
	present present
	journey journey
	charts  charts
	watcher *actions.Watcher

	catalogue []command.Spec
	keymap    keymap.Map
	theme     views.Theme
	size      views.Size
	now       func() time.Time
	// patience is how long a new screen waits for its first report, so that keys typed ahead find its rows.
	patience time.Duration
	// terminal takes what is not part of a frame.
	terminal io.Writer
	spinner  spinner.Model
	spinning bool
	// skipFrame spares a frame between a new snapshot and the report that is being made from it.
	skipFrame bool

	tabs    []*tab
	active  int
	dialogs []dialog
	prompt  *prompt
	notice  notice
	jobs    []*job
	tips    []resource.Block
	// editing is set by a key, for the program to hand the terminal over.
	editing *editing

	// visit ends when the console leaves this cluster, and life when it closes.
	visit, life context.Context
	leave       context.CancelFunc
	reloads     int
	// changes counts the runs that have ended, but for looks.
	changes int
	running sync.WaitGroup
	// recording is the recorders, which write their last moment as the console leaves their clusters.
	recording sync.WaitGroup
	inbox     chan func()
	closed    chan struct{}
	quitting  bool
	quitNow   bool
}

// notice is a sentence that replaces the hints until the next key, or for a few seconds.
type notice struct {
	line  text.Line
	until time.Time
}

func newConsole(ctx context.Context, keys keymap.Map, theme views.Theme) *console {
	theme.Screen = true
	turning := spinner.Spinner{Frames: spinner.MiniDot.Frames, FPS: time.Second / 5}
	if theme.Charset != views.Unicode {
		turning.Frames = spinner.Line.Frames
	}
	return &console{
		life: ctx, keymap: keys, theme: theme, catalogue: actions.Commands(command.Console), now: time.Now,
		size: views.Size{Width: 80, Height: 24}, terminal: os.Stdout, spinner: spinner.New(spinner.WithSpinner(turning)),
		patience: 30 * time.Millisecond, inbox: make(chan func(), 16), closed: make(chan struct{}),
	}
}

func (c *console) take(digest *cluster.Digest) {
	outdated := c.cluster != nil && c.cluster.Survey != digest.Survey && len(c.cluster.Queues) >= manyQueues
	c.cluster = digest
	if c.refresh(); outdated {
		c.releaseHidden()
	}
}

func (c *console) refresh() {
	c.arrive()
	c.tabs[c.active].settle(c)
	c.top().refresh(c)
}

func (c *console) stale() bool {
	_, stale := c.cluster.Freshness(c.session.Moment().Or(c.now()))
	return stale && (c.inPast() || !c.session.Recorded())
}

// reload reads everything on screen again, loaders included.
func (c *console) reload() {
	c.reloads++
	c.watcher.Refresh()
	c.refresh()
}

func (c *console) say(line text.Line) {
	const shownFor = 8 * time.Second
	c.notice = notice{line, c.now().Add(shownFor)}
}

func (c *console) fail(err error) {
	if line := text.Error(err); len(line) <= c.size.Width-2 {
		c.say(text.Bad.Text(line))
		return
	}
	c.openDialog(&menu{title: "That did not work", intro: new(resource.Report).Problem(err)})
}

var betweenBreaks = regexp.MustCompile(`[^\t\r\n]+`)

// copy puts text on the clipboard of the operator's own machine (OSC 52), and spells out what a terminal would obey.
func (c *console) copy(content string) {
	fmt.Fprint(c.terminal, ansi.SetSystemClipboard(betweenBreaks.ReplaceAllStringFunc(content, text.Safe)))
}
