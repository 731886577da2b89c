// Package tui is the console: it routes keys to screens and dialogs, and relays
// snapshots and the events of runs to them. What they look like is in views.
package tui

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/ops/watch"
	"github.com/warren/warren/views"
)

// console is all that is on screen. Only its own goroutine touches it; others post.
type console struct {
	session *actions.Session
	watcher *watch.Watcher
	// cluster is the newest picture, and never nil.
	cluster *views.Cluster
	causes  triage
	keymap  keymap.Map
	size    views.Size
	now     func() time.Time

	tabs    []openTab
	active  int
	dialogs []dialog
	prompt  *prompt
	notice  notice
	jobs    []*job
	tips    []views.Field

	// visit ends when the console leaves this cluster, and life when it closes.
	visit, life context.Context
	leave       context.CancelFunc
	reloads     int
	running     sync.WaitGroup
	inbox       chan func()
	closed      chan struct{}
	quitting    bool
	quitNow     bool
}

// openTab is a tab with the detail views over it. Each tab keeps its place.
type openTab struct {
	digit string
	stack []screen
}

// notice is a sentence that replaces the hints until the next key, or for a few seconds.
type notice struct {
	line  views.Line
	until time.Time
}

func newConsole(ctx context.Context, keys keymap.Map) *console {
	return &console{life: ctx, keymap: keys, now: time.Now, size: views.Size{Width: 80, Height: 24}, inbox: make(chan func(), 16), closed: make(chan struct{})}
}

// relay digests each snapshot away from the console's goroutine, so that keys never wait for it.
func (c *console) relay(visit context.Context, last *views.Cluster, snapshots <-chan *cluster.Snapshot) {
	for {
		select {
		case <-visit.Done():
			return
		case snapshot := <-snapshots:
			if snapshot == last.Snapshot {
				continue
			}
			digest := last.Next(snapshot)
			last = digest
			c.post(func() {
				if visit.Err() == nil {
					c.show(digest)
				}
			})
		}
	}
}

func (c *console) show(digest *views.Cluster) {
	c.cluster = digest
	c.causes.refresh(c)
	c.top().refresh(c)
}

func (c *console) stale() bool { return !c.session.Recorded() && c.cluster.Stale(c.now()) }

// reload reads everything on screen again, loaders included.
func (c *console) reload() {
	c.reloads++
	c.watcher.Refresh()
	c.top().refresh(c)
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
	if t := &c.tabs[c.active]; len(t.stack) > 1 {
		t.stack = t.stack[:len(t.stack)-1]
		c.top().refresh(c)
	}
}

// goTo shows a tab where it was left, or its list if it is showing already.
func (c *console) goTo(index int) {
	if index == c.active {
		c.tabs[index].stack = c.tabs[index].stack[:1]
	}
	c.active = index
	c.top().refresh(c)
}

// say shows a sentence in place of the hints.
func (c *console) say(tone views.Tone, format string, args ...any) {
	const shownFor = 8 * time.Second
	c.notice = notice{tone.Text(fmt.Sprintf(format, args...)), c.now().Add(shownFor)}
}

// fail shows an error, in a dialog if it is too long for a line.
func (c *console) fail(err error) {
	if line := text.Error(err); len(line) <= c.size.Width-2 {
		c.say(views.Bad, "%s", line)
		return
	}
	c.openDialog(&menu{title: "That did not work", intro: func(width int) []views.Line { return views.Problem(err, width) }})
}
