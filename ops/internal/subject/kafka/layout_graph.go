package kafka

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// maxEdges is as many as Mermaid draws by default.
const maxEdges = 500

// graph draws exchanges to topics to groups, in Mermaid. Nodes are numbered, so no name becomes its syntax.
func (l *Layout) graph() []resource.Block {
	type node struct{ shape, name string }
	const hexagon, box, rounded = `{{"%s"}}`, `["%s"]`, `(["%s"])`
	ids, edges, lines := map[node]int{}, 0, []string{"flowchart LR"}
	draw := func(n node) string {
		if id, drawn := ids[n]; drawn {
			return fmt.Sprint("n", id)
		}
		ids[n] = len(ids)
		return fmt.Sprintf("n%d"+n.shape, ids[n], mermaid(n.name))
	}
	edge := func(from node, arrow string, to node) {
		if edges++; edges <= maxEdges {
			lines = append(lines, fmt.Sprintf("  %s %s %s", draw(from), arrow, draw(to)))
		}
	}
	for _, x := range l.Exchanges {
		for _, topic := range x.Topics {
			edge(node{hexagon, x.label()}, "-->", node{box, topic})
		}
	}
	for _, g := range l.readers() {
		for _, topic := range g.Topics {
			arrow := "-->"
			if g.Filters[topic] != nil {
				arrow = "-.->"
			}
			edge(node{box, topic}, arrow, node{rounded, g.Group})
		}
	}
	legend := "Exchanges are hexagons, topics boxes and groups rounded. A dotted line is a filtered read."
	if edges > maxEdges {
		legend += fmt.Sprintf(" The graph shows %d of %s links; plan one vhost at a time with --vhost to see more.",
			maxEdges, text.Number(edges))
	}
	return []resource.Block{resource.Paragraph(text.Plain(legend)), resource.PlainCode("mermaid", lines...)}
}

func mermaid(name string) string {
	return joined([]rune(text.Plain(name).String()), "", func(r rune) string {
		if legalRune(r) || strings.ContainsRune("/ ", r) {
			return string(r)
		}
		return fmt.Sprintf("#%d;", r)
	})
}
