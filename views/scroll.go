package views

import (
	"strings"

	"github.com/charmbracelet/bubbles/viewport"

	"github.com/warren/warren/ops/text"
)

// Scroll shows lines that may be taller than their area.
type Scroll struct {
	viewport viewport.Model
	content  string
	// follow keeps the end in view from the start, as for a log.
	follow bool
}

func (s *Scroll) Move(by int) { s.viewport.SetYOffset(s.viewport.YOffset + by) }

// PageSize is how many lines were last shown.
func (s *Scroll) PageSize() int { return s.viewport.Height }

// View returns at most size.Height of the lines. Scrolled to the end, it stays there as they grow.
func (s *Scroll) View(lines []string, size Size) []string {
	following := s.viewport.AtBottom() && (s.follow || !s.viewport.AtTop())
	s.viewport.Width, s.viewport.Height = size.Width, max(min(size.Height, len(lines)), 1)
	if content := strings.Join(lines, "\n"); content != s.content {
		s.content = content
		s.viewport.SetContent(content)
	}
	if s.Move(0); following {
		s.viewport.GotoBottom()
	}
	return lines[s.viewport.YOffset:min(s.viewport.YOffset+s.viewport.Height, len(lines))]
}

// Status says how much there is below what was last shown.
func (s *Scroll) Status() text.Line {
	below := s.viewport.TotalLineCount() - s.viewport.YOffset - s.viewport.Height
	return text.Accent.If(below > 0, "↓ "+text.Count(below, "more line"))
}

func (t Theme) Page(title string, lines []string, scroll *Scroll, size Size) []string {
	return t.scrolling(Pane{Title: text.Strong.Text(title), Focused: true}, lines, scroll, size)
}

func (t Theme) scrolling(pane Pane, lines []string, scroll *Scroll, size Size) []string {
	lines = scroll.View(lines, pane.Inner(size))
	pane.Status = scroll.Status()
	return t.Pane(pane, size, lines)
}
