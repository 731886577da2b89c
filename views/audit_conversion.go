package views

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/definitions"
	"github.com/warren/warren/ops/text"
)

// ConversionText lists what a conversion did, ending with what it could not keep,
// since the end is what stays on screen. With brief, each change names only a few of its objects.
func ConversionText(c *definitions.Conversion, target cluster.Version, width int, brief bool) []Line {
	outcome := Good.Textf("%s converted for RabbitMQ %s, in %s. Every queue keeps its TTL, limits and dead-lettering.",
		text.Count(c.Converted, "queue"), audit.Series(target), text.Count(len(c.Changes), "change"))
	switch {
	case len(c.Losses) > 0:
		outcome = Bad.Textf("%s converted for RabbitMQ %s, but %s not be kept. Read that list before you import.",
			text.Count(c.Converted, "queue"), audit.Series(target), text.Count(len(c.Losses), "setting")+" could")
	case len(c.Changes) == 0:
		outcome = Good.Textf("Nothing to change for RabbitMQ %s.", audit.Series(target))
	}
	return Stack(
		Section("Changes", width, changeLines(c.Changes, width, brief)...),
		Section("Worth knowing", width, changeLines(c.Notes, width, brief)...),
		Section("Not kept", width, changeLines(c.Losses, width, brief)...),
		outcome.Wrap(width),
	)
}

// changeLines gives each distinct change a line, with its objects under it.
func changeLines(changes []definitions.Change, width int, brief bool) (lines []Line) {
	type alike struct{ kind, text string }
	var order []alike
	names := map[alike][]string{}
	for _, change := range changes {
		key := alike{change.Kind, change.Text}
		if names[key] == nil {
			order = append(order, key)
		}
		names[key] = append(names[key], cluster.QueueID{Vhost: change.Vhost, Name: change.Name}.String())
	}
	for _, key := range order {
		all := names[key]
		if len(all) == 1 {
			lines = append(lines, Hang(Space(2), Join(Strong.Textf("%s %s: ", key.kind, all[0]), Text(key.text)), width)...)
			continue
		}
		lines = append(lines, Hang(Space(2), Join(Strong.Textf("%s: ", text.Count(len(all), key.kind)), Text(key.text)), width)...)
		if brief && len(all) > shownFindings {
			all = append(all[:shownFindings], fmt.Sprintf("and %s more", text.Number(len(all)-shownFindings)))
		}
		for _, row := range pack(all, min(width, 120)-6) {
			lines = append(lines, Hang(Space(6), Dim.Text(row), width)...)
		}
	}
	return lines
}

// pack joins names into rows of about width bytes. Wrap would take quadratic time over 100,000 of them.
func pack(names []string, width int) (rows []string) {
	for len(names) > 0 {
		n, size := 1, len(names[0])+1
		for ; n < len(names) && size+len(names[n])+2 <= width; n++ {
			size += len(names[n]) + 2
		}
		row := strings.Join(names[:n], ", ")
		if names = names[n:]; len(names) > 0 {
			row += ","
		}
		rows = append(rows, row)
	}
	return rows
}
