package views

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// filterTerm is one word of a filter. A row is shown if every term keeps it.
type filterTerm struct {
	keeps func(row int) bool
	needs cluster.Part
	// problem says why the word is no comparison, although it looks like one.
	problem string
}

var (
	comparison       = regexp.MustCompile(`^([^<>=!]+)(<=|>=|!=|==|=|<|>)(.*)$`)
	spacedComparison = regexp.MustCompile(`(\w) *(<=|>=|!=|==|=|<|>) *`)
	// signs are the results of cmp.Compare that satisfy each operator.
	signs = map[string][]int{"<": {-1}, "<=": {-1, 0}, "=": {0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
)

// parseFilter reads words to look for, in any case, and comparisons such as backlog>1000 or type=quorum.
// A "!" before either leaves those rows out.
func parseFilter(l *resource.List, filter string) (terms []filterTerm) {
	searched := searcher(l)
	for word := range strings.FieldsSeq(spacedComparison.ReplaceAllString(strings.ToLower(filter), "$1$2")) {
		word, inverted := strings.CutPrefix(word, "!")
		term := filterTerm{keeps: func(row int) bool { return strings.Contains(searched(row), word) }}
		if parts := comparison.FindStringSubmatch(word); parts != nil {
			term = compare(l, parts[1], signs[parts[2]], parts[3], term)
		}
		if keeps := term.keeps; inverted {
			term.keeps = func(row int) bool { return !keeps(row) }
		}
		if word != "" {
			terms = append(terms, term)
		}
	}
	return terms
}

// passing goes through the rows as they came, since that is how they lie in memory.
func passing(l *resource.List, terms []filterTerm) []bool {
	passes := make([]bool, l.Len)
	for row := range passes {
		passes[row] = !slices.ContainsFunc(terms, func(term filterTerm) bool { return !term.keeps(row) })
	}
	return passes
}

// searcher gives the text in which words are looked for. It keeps that of the last row, for the next word.
func searcher(l *resource.List) func(row int) string {
	last, words, cells := -1, "", []byte(nil)
	return func(row int) string {
		switch {
		case row == last:
		case l.Search != nil:
			words = l.Search(row)
		default:
			cells = cells[:0]
			for _, column := range l.Columns {
				cells = append(appendLower(cells, column.Cell(row)), ' ')
			}
			words = string(cells)
		}
		last = row
		return words
	}
}

func columnWord(c resource.Column[int]) string {
	return strings.ReplaceAll(strings.ToLower(cmp.Or(c.Word, c.Title)), " ", "-")
}

// compare falls back on the plain word, since names may hold such signs too. An unknown figure satisfies nothing.
func compare(l *resource.List, name string, signs []int, value string, word filterTerm) filterTerm {
	at := slices.IndexFunc(l.Columns, func(c resource.Column[int]) bool { return columnWord(c) == name })
	if at < 0 {
		names := slice.Map(slice.Filter(l.Columns, func(c resource.Column[int]) bool { return c.Title != "" }), columnWord)
		word.problem = "To compare, name one of the columns " + text.List(names, len(names)) + "."
		return word
	}
	column := l.Columns[at]
	term := filterTerm{needs: column.Needs}
	switch limit, err := parseFigure(value); {
	case value == "": // it is still being typed
		term.keeps = func(int) bool { return true }
	case column.Value == nil:
		var cell []byte
		term.keeps = func(row int) bool {
			cell = appendLower(cell[:0], column.Cell(row))
			return slices.Contains(signs, bytes.Compare(cell, []byte(value)))
		}
	case err != nil:
		word.problem = "Compare " + name + " with a number, such as 1000, 2.5k or 1gib."
		return word
	default:
		term.keeps = func(row int) bool {
			figure := column.Value(row)
			return figure.Known && slices.Contains(signs, cmp.Compare(figure.Value, limit))
		}
	}
	return term
}

// parseFigure takes a figure as a table shows it, or shorter: 1,000, 0.5/s, 2k, 1gib.
func parseFigure(value string) (float64, error) {
	value = strings.TrimSuffix(strings.TrimSuffix(value, "/s"), "%")
	if figure, err := strconv.ParseFloat(strings.ReplaceAll(value, ",", ""), 64); err == nil {
		return figure, nil
	}
	figure, err := humanize.ParseBytes(value)
	return float64(figure), err
}
