package views

import (
	"strings"

	"github.com/warren/warren/keymap"
)

// Help lists the keys in force, in two columns where there is room.
func Help(keys keymap.Map, width int) []Line {
	intro := Text("No key changes a cluster. An action opens a plan that shows what would happen, and cancel is the default.").Wrap(width)
	if width < twoColumns || width >= Unbounded {
		return Stack(intro, keyGroups(keys.Groups, width))
	}
	half := (width - 3) / 2
	return Stack(intro, Beside(keyGroups(keys.Groups[:2], half), keyGroups(keys.Groups[2:], half), half+3))
}

func keyGroups(groups []keymap.Group, width int) (lines []Line) {
	for _, group := range groups {
		var rows []Line
		for _, binding := range group.Bindings {
			rows = append(rows, Hang(Accent.Text(strings.Join(binding.Keys, " ")).Pad(16), Text(binding.Help), width)...)
		}
		lines = Stack(lines, Section(group.Title, width, rows...))
	}
	return lines
}
