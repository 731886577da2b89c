package main

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight, padding = 9, 19, 14
	background, foreground         = "#14161b", "#d8dee9"
	secondsAFrame                  = 5
)

// svg shows the frames in turn. A viewer that does not animate shows the first.
func svg(frames []string) string {
	var out strings.Builder
	width, height := columns*cellWidth+2*padding, rows*cellHeight+2*padding
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img">
<title>warren's console on the demo cluster, with a node down</title>
<style>text{font:15px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre}
@keyframes turn{0%%{opacity:1}%.2[3]f%%,100%%{opacity:0}}
@media (prefers-reduced-motion:no-preference){g{animation:turn %[4]ds step-end infinite}}</style>
<rect width="%[1]d" height="%[2]d" rx="8" fill="%[5]s"/>
`, width, height, 100/float64(len(frames)), secondsAFrame*len(frames), background)
	for i, frame := range frames {
		fmt.Fprintf(&out, "<g opacity=\"%d\" style=\"animation-delay:%ds\">\n", 1-min(i, 1), i*secondsAFrame)
		draw(&out, frame)
		out.WriteString("</g>\n")
	}
	return out.String() + "</svg>\n"
}

type style struct {
	fill, back string
	bold       bool
}

// piece is a style change, a line break, a run of one block or rule, spaces, or words.
var piece = regexp.MustCompile(`\x1b\[[0-9;]*m|\n|─+|[│▁-█]| +|[^\x1b\n─│▁-█ ]+(?: [^\x1b\n─│▁-█ ]+)*`)

// draw pins each piece to its cells, so that columns line up in any font.
func draw(out *strings.Builder, frame string) {
	now, column, row := style{fill: foreground}, 0, 0
	for _, p := range piece.FindAllString(frame, -1) {
		x, y, width := padding+column*cellWidth, padding+row*cellHeight, ansi.StringWidth(p)*cellWidth
		rect := func(x, y, width, height int, fill string) {
			fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`, x, y, width, height, fill)
		}
		if column += ansi.StringWidth(p); now.back != "" && width > 0 {
			rect(x, y, width, cellHeight, now.back)
		}
		switch first := []rune(p)[0]; {
		case first == '\n':
			column, row = 0, row+1
			out.WriteByte('\n')
		case first == '\x1b':
			now = now.after(strings.Split(p[2:len(p)-1], ";"))
		case first == '─':
			rect(x, y+cellHeight/2, width, 1, now.fill)
		case first == '│':
			rect(x+cellWidth/2, y, 1, cellHeight, now.fill)
		case first >= '▁' && first <= '█':
			height := int(first-'▁'+1) * cellHeight / 8
			rect(x, y+cellHeight-height, width, height, now.fill)
		case first != ' ':
			weight := map[bool]string{true: ` font-weight="bold"`}[now.bold]
			fmt.Fprintf(out, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`, x, y+cellHeight-5, width, now.fill, weight, html.EscapeString(p))
		}
	}
}

// after applies the SGR codes that the console's 256-colour theme uses.
func (s style) after(codes []string) style {
	for ; len(codes) > 0; codes = codes[1:] {
		switch code := codes[0]; {
		case code == "" || code == "0":
			s = style{fill: foreground}
		case code == "1":
			s.bold = true
		case code == "39":
			s.fill = foreground
		case code == "49":
			s.back = ""
		case slices.Contains([]string{"38", "48"}, code) && len(codes) >= 3:
			n, _ := strconv.Atoi(codes[2])
			r, g, b, _ := ansi.IndexedColor(n).RGBA()
			if color := fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8); code == "38" {
				s.fill = color
			} else {
				s.back = color
			}
			codes = codes[2:]
		}
	}
	return s
}
