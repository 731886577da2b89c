package resource

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Resource is a list that is made from a reading of the cluster. This one definition gives its
// screen, its command with --vhost and --json, its filter, sort orders, marks and completion.
type Resource[R any] struct {
	// Name is the command, and Summary its one line of help.
	Name, Summary string
	// Parts are what to observe, and Optional those that the list can do without.
	Parts, Optional []cluster.Part
	// Rows are also the JSON.
	Rows func(*cluster.Digest) []R
	Table[R]
}

// Table says how rows are shown. Only Columns is needed for a table inside a Report.
type Table[R any] struct {
	// Title heads the list's pane where the report has sections of its own.
	Title   string
	Columns []Column[R]
	// Ref identifies a row, so that the cursor and marks follow it when rows reorder.
	Ref   func(R) Ref
	Empty string
	// Order names the order in which the rows are given, such as "risk".
	Order string
	// Follows keeps the cursor on the last row while it is there, as rows are added.
	Follows bool
	// First picks the row on which the cursor starts, if not the top one.
	First func(R) bool
	// Dense closes the columns up on a narrow screen, to keep more of them.
	Dense bool
	// Search is the lower-case text in which the filter looks; by default every cell. It is asked of every row for
	// each key, so a long list works it out with its rows.
	Search func(R) string
	// Details are shown beside or under the list for the selected row, and in full on enter unless that leads elsewhere.
	// Put what matters most in their first two lines. They are made for each frame, so they must be cheap.
	Details func(R) *Report
	// Links are where the selected row leads.
	Links func(R) []Link
	// Together are the links for the marked rows or, with none marked, the selected one.
	Together func([]R) []Link
	// Want is what to poll besides, while these rows are on screen.
	Want func(selected R, visible []R) cluster.Want
}

// Column is one column of a Table. Every column can be sorted and filtered by.
type Column[R any] struct {
	Title string
	// Word names the column in a filter and in the sort order, where its Title would not do.
	Word string
	// Cell is asked of every row for a sort by the column, unless that has a Value or a Rank.
	Cell func(R) text.Line
	// Value makes it a column of figures: on the right, sorted largest first, and compared by a filter such as in>5.
	Value func(R) cluster.Opt[float64]
	// Rank sorts the column in place of its Value or its cell, lowest first.
	Rank func(R) int
	// Name outranks the other columns, and is shortened by what it shares with its neighbours.
	Name bool
	// Shrink is the width down to which the column may be cut; 0 keeps it whole.
	Shrink int
	// Drop orders the columns that go when room is short, highest first; 0 always stays.
	Drop int
	// Legend explains the glyphs in its cells.
	Legend text.Line
	// Needs is what must be read of all rows while the list is sorted or filtered by this column.
	Needs cluster.Part
}

func Text[R any](title string, tone text.Tone, value func(R) string) Column[R] {
	return Column[R]{Title: title, Cell: func(row R) text.Line { return tone.Text(value(row)) }}
}

func Name[R any](title string, value func(R) string) Column[R] {
	column := Text(title, text.Normal, value)
	column.Name = true
	return column
}

// Figures makes a column of figures, such as Figures("IN", text.PerSecond, rateIn). Zero and unknown are dim.
func Figures[R any, N int | int64 | float64](title string, word func(N) string, of func(R) cluster.Opt[N]) Column[R] {
	return Column[R]{
		Title: title,
		Cell: func(row R) text.Line {
			value := of(row)
			if value.Value == 0 {
				return Figure(value, word).In(text.Dim)
			}
			return Figure(value, word)
		},
		Value: func(row R) cluster.Opt[float64] {
			value := of(row)
			return cluster.Opt[float64]{Value: float64(value.Value), Known: value.Known}
		},
	}
}

func (c Column[R]) Shrinks(width int) Column[R] {
	c.Shrink = width
	return c
}

func (c Column[R]) Drops(order int) Column[R] {
	c.Drop = order
	return c
}

func (c Column[R]) Shows(cell func(R) text.Line) Column[R] {
	c.Cell = cell
	return c
}

// List is a Table with its rows, which it knows by their index, so that one browser shows any.
type List struct {
	Table[int]
	Len int
	// Stamp, if set, is equal for two Lists that sort and filter alike, which spares the browser doing so again.
	Stamp any
	Query *Query
}

func (t Table[R]) Of(rows []R) *List {
	pick := func(indexes []int) []R { return slice.Map(indexes, func(i int) R { return rows[i] }) }
	l := &List{Len: len(rows), Table: Table[int]{
		Title: t.Title, Empty: t.Empty, Order: t.Order, Dense: t.Dense, Follows: t.Follows,
		Ref: at(rows, t.Ref), Search: at(rows, t.Search), Details: at(rows, t.Details), Links: at(rows, t.Links),
		First: at(rows, t.First),
	}}
	for _, c := range t.Columns {
		l.Columns = append(l.Columns, Column[int]{
			Title: c.Title, Word: c.Word, Name: c.Name, Shrink: c.Shrink, Drop: c.Drop, Needs: c.Needs,
			Legend: c.Legend, Cell: at(rows, c.Cell), Value: at(rows, c.Value), Rank: at(rows, c.Rank),
		})
	}
	if t.Together != nil {
		l.Together = func(chosen []int) []Link { return t.Together(pick(chosen)) }
	}
	if t.Want != nil {
		l.Want = func(selected int, visible []int) cluster.Want { return t.Want(rows[selected], pick(visible)) }
	}
	return l
}

// at turns a function of a row, which may be nil, into one of its index.
func at[R, T any](rows []R, of func(R) T) func(int) T {
	if of == nil {
		return nil
	}
	return func(i int) T { return of(rows[i]) }
}
