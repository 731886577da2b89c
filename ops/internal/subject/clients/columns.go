package clients

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// owned is a row that belongs to a connection.
type owned interface{ owner() *cluster.Connection }

// words is a column of text, with a dash for none.
func words[R any](title string, tone text.Tone, value func(R) string) resource.Column[R] {
	return resource.Column[R]{Title: title, Cell: func(row R) text.Line { return tone.Text(value(row)).Or("-") }}
}

func ownerColumn[R owned](title string, tone text.Tone, of func(*cluster.Connection) string) resource.Column[R] {
	return words(title, tone, func(row R) string { return of(row.owner()) })
}

// figures has a dash for an unknown one, since most are those that the row's protocol lacks.
func figures[R any, N int64 | float64](title string, word func(N) string,
	of func(R) cluster.Opt[N]) resource.Column[R] {
	column := resource.Figures(title, word, of)
	return column.Shows(func(row R) text.Line {
		if !of(row).Known {
			return text.Dim.Text("-")
		}
		return column.Cell(row)
	})
}

func bytesPerSecond(rate float64) string { return text.Bytes(int64(rate)) + "/s" }

// known words a figure after its label, or is blank.
func known[T any](label string, value cluster.Opt[T], word func(T) string) text.Line {
	return text.Labelled(label, text.Normal.If(value.Known, word(value.Value)))
}
