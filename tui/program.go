package tui

import (
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/tui/internal/quietstart"
	"github.com/warren/warren/views"
)

func init() { quietstart.Restore() }

// program fits the console to bubbletea.
type program struct {
	*console
	// turning is set while a tick of the spinner is on its way.
	turning bool
	drawn   string
	exec    func(tea.ExecCommand, tea.ExecCallback) tea.Cmd
}

type (
	posted func()
	tick   struct{}
)

func (p *program) Init() tea.Cmd { return tea.Batch(p.listen, nextTick()) }

func (p *program) listen() tea.Msg {
	select {
	case change := <-p.inbox:
		return posted(change)
	case <-p.closed:
		return nil
	}
}

func nextTick() tea.Cmd { return tea.Every(time.Second, func(time.Time) tea.Msg { return tick{} }) }

func (p *program) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	p.skipFrame = false
	switch msg := msg.(type) {
	case tea.KeyMsg:
		p.input(msg)
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 { // a serial line reports no size
			p.size = views.Size{Width: msg.Width, Height: msg.Height}
		}
	case tick:
		p.refresh()
		next = nextTick()
	case spinner.TickMsg:
		if p.turning = p.spinning; p.turning {
			p.spinner, next = p.spinner.Update(msg)
		}
	case posted:
		msg()
		next = p.listen
	case edited:
		p.afterEditing(msg)
	}
	if e := p.editing; e != nil {
		p.editing, next = nil, tea.Batch(next, p.exec(e, e.done))
	}
	if p.spinning && !p.turning {
		p.turning, next = true, tea.Batch(next, p.spinner.Tick)
	}
	p.raiseQuestion()
	if p.inPast() {
		p.watcher.Focus(cluster.Want{})
	} else {
		p.watcher.Focus(p.top().want(p.console))
	}
	if p.finished() {
		return p, tea.Quit
	}
	return p, next
}

func (p *program) View() string {
	if !p.skipFrame || p.drawn == "" {
		p.drawn = p.theme.Spell(strings.Join(p.frame(), "\n"))
	}
	return p.drawn
}
