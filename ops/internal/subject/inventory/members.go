package inventory

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// memberGrid shows a queue's member on each node, under the nodes' labels.
type memberGrid struct {
	d        *cluster.Digest
	labels   []string
	numbered bool
}

// newMemberGrid labels the nodes with their short names. If those are too wide for a screen,
// it takes what is left of them after their common start, and failing that numbers.
func newMemberGrid(d *cluster.Digest, onScreen bool) memberGrid {
	const room = 20
	g := memberGrid{d: d, labels: slice.Map(d.AllNodes, d.Short)}
	fits := func() bool { return !onScreen || utf8.RuneCountInString(strings.Join(g.labels, " ")) <= room }
	if fits() {
		return g
	}
	common := []rune(g.labels[0])
	for _, label := range g.labels {
		for len(common) > 0 && (!strings.HasPrefix(label, string(common)) || label == string(common)) {
			common = common[:len(common)-1]
		}
	}
	for i, label := range g.labels {
		g.labels[i] = strings.TrimPrefix(label, strings.TrimRight(string(common), "0123456789"))
	}
	g.numbered = !fits()
	for i := 0; g.numbered && i < len(g.labels); i++ {
		g.labels[i] = strconv.Itoa(i + 1)
	}
	return g
}

func (g memberGrid) cell(r queueRow) (line text.Line) {
	owed := 0
	for i, node := range g.d.AllNodes {
		spare := utf8.RuneCountInString(g.labels[i]) - 1
		line = append(line, text.Plain(strings.Repeat(" ", owed+spare/2))...)
		line, owed = append(line, memberGlyphs[g.d.MemberState(r.Queue, node)]...), spare-spare/2+1
	}
	return line
}

var memberGlyphs = [...]text.Line{
	cluster.NotMember: text.Dim.Text("·"), cluster.Leading: text.Accent.Text("L"), cluster.Following: text.Good.Text("●"),
	cluster.CatchingUp: text.Warn.Text("○"), cluster.Down: text.Bad.Text("✕"),
}

func (g memberGrid) legend() text.Line {
	explain := func(state cluster.MemberState, word string) text.Line {
		return text.Join(memberGlyphs[state], text.Dim.Text(" "+word))
	}
	return text.JoinWith("  ", explain(cluster.Leading, "leader"), explain(cluster.Following, "follower"),
		explain(cluster.CatchingUp, "catching up"), explain(cluster.Down, "down"),
		text.Dim.If(g.numbered, "nodes are numbered as on the Nodes screen"))
}
