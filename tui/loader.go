package tui

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"
)

// spawn runs work in the background. A panic there is raised again on the
// console's goroutine, from where the terminal is restored.
func (c *console) spawn(work func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				c.post(func() { panic(report) })
			}
		}()
		work()
	}()
}

// post runs change on the console's goroutine. Call it from any other.
func (c *console) post(change func()) {
	select {
	case c.inbox <- change:
	case <-c.closed:
	}
}

// loader holds a value that is fetched in the background. The zero loader is ready for use.
// A fetch runs on another goroutine: give it copies, and keep it away from the console.
type loader[T any] struct {
	value T     // of the last success
	err   error // of the last attempt
	// version counts successes, for a screen to see that there is something new.
	version int
	taken   int // the version that arrived last reported

	ended   time.Time
	reloads int
	cancel  context.CancelFunc // set while a fetch is under way
}

// load starts a fetch, and abandons any that is under way. When it ends, the screen on top is refreshed.
func (l *loader[T]) load(c *console, fetch func(context.Context) (T, error)) {
	l.stop()
	ctx, cancel := context.WithCancel(c.visit)
	l.cancel, l.reloads = cancel, c.reloads
	c.spawn(func() {
		value, err := fetch(ctx)
		c.post(func() {
			if ctx.Err() != nil {
				return
			}
			l.stop()
			if l.err, l.ended = err, c.now(); err == nil {
				l.value = value
				l.version++
			}
			c.refresh()
		})
	})
}

// arrived reports each new value once, so it serves one reader only.
func (l *loader[T]) arrived() bool {
	fresh := l.taken != l.version
	l.taken = l.version
	return fresh
}

func (l *loader[T]) busy() bool { return l.cancel != nil }

func (l *loader[T]) stop() {
	if l.busy() {
		l.cancel()
		l.cancel = nil
	}
}
