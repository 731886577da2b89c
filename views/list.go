package views

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// List is a resource.List with a cursor, a filter, a sort order and marks. The cursor and the
// marks follow a row's Ref when rows reorder, and only the visible rows are drawn. The zero List is empty.
type List struct {
	rows    *resource.List
	sorted  []int32 // every row, in order
	shown   []int32 // those that pass the filter
	filter  string
	sortBy  string // the title of a column, or "" for the order in which the rows come
	reverse bool
	marks   map[resource.Ref]int
	groups  *groups
	// left is the row that was selected when the rows were released.
	left *resource.Ref

	cursor, top, height int
	legend              text.Line      // of the columns that were last drawn
	widths              map[string]int // by title; they only grow, so that columns keep still
}

// Show replaces the rows, and keeps the cursor on the row that it was on.
func (l *List) Show(rows *resource.List) {
	old := l.rows
	selected, had := l.Selected()
	atEnd := l.cursor >= len(l.shown)-1
	if l.rows = rows; old == rows || old != nil && rows.Stamp != nil && old.Stamp == rows.Stamp && len(l.Needs()) == 0 {
		return
	}
	l.regroup()
	l.sort()
	if rows.Follows && atEnd {
		l.step(len(l.shown))
	} else if had && old.Ref != nil {
		l.Select(old.Ref(selected))
	} else if old == nil && l.left != nil {
		l.Select(*l.left)
	} else if old == nil && rows.First != nil {
		l.step(slices.IndexFunc(l.shown, func(i int32) bool { return rows.First(int(i)) }))
	}
	marks := map[resource.Ref]int{}
	for i := 0; i < rows.Len && len(marks) < len(l.marks); i++ {
		if _, marked := l.marks[rows.Ref(i)]; marked {
			marks[rows.Ref(i)] = i
		}
	}
	l.marks = marks
}

// Release lets go of the rows. Those that are shown next get the cursor, the filter, the order and the marks.
func (l *List) Release() {
	if row, ok := l.Selected(); ok && l.rows.Ref != nil {
		l.left = new(l.rows.Ref(row))
	}
	l.rows, l.sorted, l.shown = nil, nil, nil
}

func (l *List) column(title string) (resource.Column[int], bool) {
	i := slices.IndexFunc(l.rows.Columns, func(c resource.Column[int]) bool { return c.Title == title && title != "" })
	if i < 0 {
		return resource.Column[int]{}, false
	}
	return l.rows.Columns[i], true
}

func (l *List) sort() {
	l.sorted = slices.Grow(l.sorted[:0], l.rows.Len)
	for i := range l.rows.Len {
		l.sorted = append(l.sorted, int32(i))
	}
	if column, ok := l.column(l.sortBy); ok {
		sortByColumn(l.sorted, column)
	}
	if l.reverse {
		slices.Reverse(l.sorted)
	}
	l.sift()
}

func (l *List) sift() {
	if l.groups != nil {
		l.siftGroups()
		l.step(0)
		return
	}
	l.shown = append(l.shown[:0], l.sorted...)
	if terms := parseFilter(l.rows, l.filter); len(terms) > 0 {
		passes := passing(l.rows, terms)
		l.shown = slices.DeleteFunc(l.shown, func(row int32) bool { return !passes[row] })
	}
	l.step(0)
}

// Needs is what must be read of all rows, for the order and the filter in force.
func (l *List) Needs() (parts []cluster.Part) {
	if l.rows == nil || l.rows.Query != nil {
		return nil
	}
	sorted, _ := l.column(l.sortBy)
	for _, term := range append(parseFilter(l.rows, l.filter), filterTerm{needs: sorted.Needs}) {
		if term.needs != "" {
			parts = append(parts, term.needs)
		}
	}
	return parts
}

// Select puts the cursor on a row, and reports whether that is shown.
func (l *List) Select(ref resource.Ref) bool {
	at := slices.IndexFunc(l.shown, func(i int32) bool { return l.rows.Ref(int(i)) == ref })
	if at >= 0 {
		l.cursor = at
	}
	return at >= 0
}

// Selected is the index of the row under the cursor.
func (l *List) Selected() (row int, ok bool) {
	if len(l.shown) == 0 {
		return 0, false
	}
	return int(l.shown[l.cursor]), true
}

// Visible are the indexes of the rows on screen.
func (l *List) Visible() (rows []int) {
	l.top = max(min(l.top, l.cursor, len(l.shown)-l.height), l.cursor-l.height+1, 0)
	for _, row := range l.shown[min(l.top, len(l.shown)):min(l.top+l.height, len(l.shown))] {
		rows = append(rows, int(row))
	}
	return rows
}

// Len is the number of rows that pass the filter.
func (l *List) Len() int { return len(l.shown) }

func (l *List) Move(by int) {
	if !l.OnGroups() {
		l.step(by)
		return
	}
	l.groups.list.Move(by)
	l.narrow()
	l.cursor = 0
}

func (l *List) step(by int) { l.cursor = max(min(l.cursor+by, len(l.shown)-1), 0) }

func (l *List) AtTop() bool { return l.cursor == 0 }

// PageSize is how many rows were last shown.
func (l *List) PageSize() int {
	if l.OnGroups() {
		return l.groups.list.height
	}
	return l.height
}

func (l *List) Filter() string { return l.filter }

// SetFilter refuses a filter that the list's Query cannot read, and keeps the one before.
func (l *List) SetFilter(filter string) error {
	if l.rows != nil && l.rows.Query != nil {
		if err := l.rows.Query.Check(resource.Question{Filter: filter, Field: l.groups.field}); err != nil {
			return err
		}
	}
	l.setFilter(filter)
	return nil
}

func (l *List) setFilter(filter string) {
	l.filter, l.cursor, l.widths = filter, 0, nil
	if l.rows != nil {
		l.sift()
	}
	if l.rows != nil && l.rows.Follows {
		l.step(len(l.shown))
	}
}

// Orders are the titles of the columns to sort by, in the order in which the sort key takes them: figures first.
func (l *List) Orders() []string {
	if l.rows == nil {
		return nil
	}
	var figures, others []string
	for _, column := range l.rows.Columns {
		if column.Value != nil && column.Rank == nil && column.Title != "" {
			figures = append(figures, column.Title)
		} else if column.Title != "" {
			others = append(others, column.Title)
		}
	}
	return append(figures, others...)
}

// Sort goes to the next order, or reverses the present one.
func (l *List) Sort(reverse bool) {
	if l.reverse = reverse && !l.reverse; !reverse {
		orders := append(l.Orders(), "")
		l.sortBy = orders[(slices.Index(orders, l.sortBy)+1)%len(orders)]
	}
	l.cursor = 0
	l.sort()
}

func (l *List) Mark() {
	if row, ok := l.Selected(); ok {
		ref := l.rows.Ref(row)
		if _, marked := l.marks[ref]; marked {
			delete(l.marks, ref)
		} else {
			l.marks[ref] = row
		}
		l.step(1)
	}
}

// Chosen is the marked rows, those that the filter hides included, or with none marked the selected one.
func (l *List) Chosen() []int {
	if row, ok := l.Selected(); ok && len(l.marks) == 0 {
		return []int{row}
	}
	return slices.Sorted(maps.Values(l.marks))
}

// Clear drops the filter or, failing that, the marks. It reports whether there was either.
func (l *List) Clear() bool {
	if l.filter == "" {
		return l.Unmark()
	}
	row, ok := l.Selected()
	following := l.rows != nil && l.rows.Follows && l.cursor == len(l.shown)-1
	if l.setFilter(""); ok && !following {
		l.cursor = max(slices.Index(l.shown, int32(row)), 0)
	}
	return true
}

// Unmark drops the marks, and reports whether there were any.
func (l *List) Unmark() bool {
	had := len(l.marks) > 0
	clear(l.marks)
	return had
}

func (l *List) filterTitle() text.Line { return text.Accent.If(l.filter != "", "/"+l.filter) }

// Status is "sorted by risk · 2 marked · 3/214".
func (l *List) Status() text.Line {
	if l.rows == nil || l.rows.Len == 0 {
		return nil
	}
	count := text.Number(l.cursor+1) + "/" + text.Number(len(l.shown))
	if l.filter != "" {
		count = text.Number(len(l.shown)) + " of " + text.Number(l.rows.Len)
	}
	order := text.Dim.If(l.rows.Order != "", "sorted by "+l.rows.Order)
	if column, ok := l.column(l.sortBy); ok {
		order = text.Dim.Text("sorted by " + strings.ToLower(cmp.Or(column.Word, column.Title)))
	}
	return text.Facts(
		text.JoinWith(", ", order, text.Dim.If(l.reverse, "reversed")),
		text.Good.If(l.rows.Follows && l.cursor >= len(l.shown)-1, "following"),
		text.Warn.If(l.rows.Follows && l.cursor < len(l.shown)-1, "the last row follows"),
		text.Accent.If(len(l.marks) > 0, text.Number(len(l.marks))+" marked"),
		text.Dim.Text(count),
	)
}
