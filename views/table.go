package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/text"
)

// Column is one column of a Table.
type Column[R any] struct {
	Title string
	Cell  func(R) Line
	Right bool
	// Shrink is the width down to which the column may be cut; 0 keeps it whole.
	Shrink int
	// Name cuts in the middle, so that both ends of a name stay.
	Name bool
	// Drop orders the columns that go when room is short, highest first; 0 always stays.
	Drop int
}

// Order is one way to sort a Table. A nil Compare keeps the rows as given.
type Order[R any] struct {
	Name    string
	Compare func(a, b R) int
}

// Table is a list with a cursor, a filter, sort orders and marks. The cursor and
// marks follow a row's Key when rows reorder, and only visible rows are drawn.
type Table[R any, K comparable] struct {
	Columns []Column[R]
	Key     func(R) K
	// Search gives the text that the filter looks in. Without it, the cells are searched.
	Search func(R) string
	// Orders are cycled through by the sort key; the first is the default.
	Orders []Order[R]
	// Markable lets rows be marked.
	Markable bool
	// Dense lets columns stand one cell apart where that saves one from being dropped.
	Dense bool
	// Empty is shown when there are no rows.
	Empty string

	rows    []R
	sorted  []int32 // every row, in order
	shown   []int32 // those that pass the filter
	filter  string
	order   int
	reverse bool
	marks   map[K]bool

	cursor, top, height int
	widths              []int // they only grow, so that columns keep still
}

// SetRows replaces the rows, and keeps the cursor on the row that it was on.
func (t *Table[R, K]) SetRows(rows []R) {
	selected, had := t.Selected()
	t.rows = rows
	t.sort()
	t.sift()
	if had {
		t.find(t.Key(selected))
	}
	if len(t.marks) > 0 {
		kept := map[K]bool{}
		for _, row := range t.Marked() {
			kept[t.Key(row)] = true
		}
		t.marks = kept
	}
}

func (t *Table[R, K]) sort() {
	t.sorted = slices.Grow(t.sorted[:0], len(t.rows))
	for i := range t.rows {
		t.sorted = append(t.sorted, int32(i))
	}
	if len(t.Orders) > 0 && t.Orders[t.order].Compare != nil {
		compare := t.Orders[t.order].Compare
		slices.SortFunc(t.sorted, func(a, b int32) int {
			if order := compare(t.rows[a], t.rows[b]); order != 0 {
				return order
			}
			return cmp.Compare(a, b)
		})
	}
	if t.reverse {
		slices.Reverse(t.sorted)
	}
}

// sift keeps the rows that hold every word of the filter, in any case, and no word that follows a "!".
func (t *Table[R, K]) sift() {
	words := strings.Fields(strings.ToLower(t.filter))
	t.shown = append(t.shown[:0], t.sorted...)
	if len(words) > 0 {
		t.shown = slices.DeleteFunc(t.shown, func(i int32) bool {
			haystack := strings.ToLower(t.searched(t.rows[i]))
			return slices.ContainsFunc(words, func(word string) bool {
				word, inverted := strings.CutPrefix(word, "!")
				return word != "" && strings.Contains(haystack, word) == inverted
			})
		})
	}
	t.Move(0)
}

func (t *Table[R, K]) searched(row R) string {
	if t.Search != nil {
		return t.Search(row)
	}
	var cells Line
	for _, column := range t.Columns {
		cells = JoinWith(" ", cells, column.Cell(row))
	}
	return cells.String()
}

func (t *Table[R, K]) find(key K) bool {
	at := slices.IndexFunc(t.shown, func(i int32) bool { return t.Key(t.rows[i]) == key })
	if at >= 0 {
		t.cursor = at
	}
	return at >= 0
}

// Select puts the cursor on a row, clearing the filter if that hides it.
func (t *Table[R, K]) Select(key K) bool {
	if !t.find(key) {
		t.SetFilter("")
	}
	return t.find(key)
}

// Selected is the row under the cursor.
func (t *Table[R, K]) Selected() (row R, ok bool) {
	if len(t.shown) == 0 {
		return row, false
	}
	return t.rows[t.shown[t.cursor]], true
}

// Len is the number of rows that pass the filter.
func (t *Table[R, K]) Len() int { return len(t.shown) }

// Move moves the cursor by a number of rows.
func (t *Table[R, K]) Move(by int) { t.cursor = max(min(t.cursor+by, len(t.shown)-1), 0) }

// PageSize is how many rows were last shown.
func (t *Table[R, K]) PageSize() int { return t.height }

// Filter is the filter in force.
func (t *Table[R, K]) Filter() string { return t.filter }

// SetFilter narrows the rows, and puts the cursor on the first.
func (t *Table[R, K]) SetFilter(filter string) {
	t.filter, t.cursor = filter, 0
	t.sift()
}

// CanSort reports whether there is an order to choose.
func (t *Table[R, K]) CanSort() bool { return len(t.Orders) > 1 }

// Sort goes to the next order, or reverses the present one.
func (t *Table[R, K]) Sort(reverse bool) {
	if t.reverse = reverse && !t.reverse; !reverse && t.CanSort() {
		t.order = (t.order + 1) % len(t.Orders)
	}
	t.cursor = 0
	t.sort()
	t.sift()
}

// CanMark reports whether rows can be marked.
func (t *Table[R, K]) CanMark() bool { return t.Markable }

// Mark marks or unmarks the selected row, and moves down.
func (t *Table[R, K]) Mark() {
	row, ok := t.Selected()
	if !ok {
		return
	}
	if t.marks == nil {
		t.marks = map[K]bool{}
	}
	if key := t.Key(row); t.marks[key] {
		delete(t.marks, key)
	} else {
		t.marks[key] = true
	}
	t.Move(1)
}

// Marked lists the marked rows in order, those that the filter hides included.
func (t *Table[R, K]) Marked() []R {
	var marked []R
	for _, i := range t.sorted {
		if len(marked) == len(t.marks) {
			break
		}
		if t.marks[t.Key(t.rows[i])] {
			marked = append(marked, t.rows[i])
		}
	}
	return marked
}

// Clear drops the filter or, failing that, the marks. It reports whether there was either.
func (t *Table[R, K]) Clear() bool {
	if t.filter == "" {
		had := len(t.marks) > 0
		t.marks = nil
		return had
	}
	row, ok := t.Selected()
	if t.SetFilter(""); ok {
		t.find(t.Key(row))
	}
	return true
}

// Status is "3 of 214 · 2 marked · sorted by risk".
func (t *Table[R, K]) Status() Line {
	var count, marked, order Line
	switch {
	case t.filter != "":
		count = Dim.Textf("%s of %s", text.Number(len(t.shown)), text.Number(len(t.rows)))
	case len(t.rows) > 0:
		count = Dim.Textf("%s/%s", text.Number(t.cursor+1), text.Number(len(t.rows)))
	}
	if len(t.marks) > 0 {
		marked = Accent.Textf("%d marked", len(t.marks))
	}
	if t.CanSort() {
		order = Dim.Text("sorted by " + t.Orders[t.order].Name)
		if t.reverse {
			order = Join(order, Dim.Text(", reversed"))
		}
	}
	return JoinWith(" · ", count, marked, order)
}

// Chosen is the marked rows or, with none marked, the selected one.
func (t *Table[R, K]) Chosen() []R {
	if row, ok := t.Selected(); ok && len(t.marks) == 0 {
		return []R{row}
	}
	return t.Marked()
}
