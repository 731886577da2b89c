package views

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Markdown is a report for a ticket, with its list.
func (t Theme) Markdown(r *resource.Report) string {
	parts := [][]string{{"# " + text.Markdown(r.Title)}}
	for _, group := range underTitles(new(resource.Report).Append(r).Sections) {
		if title := group[0].Title; title != "" {
			parts = append(parts, []string{"## " + text.Markdown(title)})
		}
		for _, section := range group {
			parts = append(parts, t.markdownBlocks(section.Blocks))
		}
	}
	return strings.Join(Paragraphs(parts...), "\n") + "\n"
}

var codeSpan = regexp.MustCompile("^`[^`|]+`$")

// markdown escapes all but the commands of a text.Prose, in which nothing is markup.
func markdown(line text.Line) (out string) {
	var plain string
	flush := func() {
		words := strings.TrimLeft(plain, " ")
		out, plain = out+plain[:len(plain)-len(words)]+text.Markdown(words), ""
	}
	for tone, s := range line.Spans() {
		if tone != text.Accent || !codeSpan.MatchString(s) || out != "" && plain == "" {
			plain += s
			continue
		}
		flush()
		out += s
	}
	flush()
	return strings.TrimSpace(out)
}

func (t Theme) markdownBlocks(blocks []resource.Block) (lines []string) {
	for i, block := range blocks {
		switch block := block.(type) {
		case resource.Paragraph:
			lines = Paragraphs(lines, []string{markdown(text.Line(block))})
		case resource.Field:
			if _, listing := blocks[max(i-1, 0)].(resource.Field); !listing {
				lines = append(lines, "")
			}
			label := markdown(block.Label)
			if label != "" {
				label = "**" + label + "** "
			}
			lines = append(lines, "- "+label+markdown(block.Value))
			if below := t.markdownBlocks(block.Below); len(below) > 0 {
				for _, line := range append([]string{""}, below...) {
					lines = append(lines, strings.TrimRight("  "+line, " "))
				}
			}
		case resource.Grid:
			lines = Paragraphs(lines, markdownTable(block.List))
		case resource.Chart:
			lines = Paragraphs(lines, fenced(resource.PlainCode("", Theme{}.Blocks([]resource.Block{block}, 80)...)))
		case resource.Code:
			lines = Paragraphs(lines, fenced(block))
		case resource.Command:
			lines = Paragraphs(lines, fenced(resource.PlainCode("sh", t.CommandLine(plan.Request(block)))))
		}
	}
	return lines
}

func markdownTable(l *resource.List) []string {
	if l.Len == 0 {
		return []string{text.Markdown(l.Empty)}
	}
	row := func(cell func(resource.Column[int]) string) string {
		return "| " + strings.Join(slice.Map(l.Columns, cell), " | ") + " |"
	}
	lines := []string{
		row(func(c resource.Column[int]) string { return text.Markdown(c.Title) }),
		row(func(c resource.Column[int]) string {
			if c.Value != nil {
				return "--:"
			}
			return "---"
		}),
	}
	for i := range l.Len {
		lines = append(lines, row(func(c resource.Column[int]) string { return markdown(c.Cell(i)) }))
	}
	return lines
}

// fenced uses a fence that no line of the code can close.
func fenced(code resource.Code) []string {
	fence, lines := "```", make([]string, len(code.Lines))
	for i, line := range code.Lines {
		for lines[i] = line.String(); strings.Contains(lines[i], fence); {
			fence += "`"
		}
	}
	return slices.Concat([]string{fence + code.Language}, lines, []string{fence})
}
