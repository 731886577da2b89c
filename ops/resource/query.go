package resource

import (
	"context"

	"github.com/warren/warren/ops/text"
)

// Query is for a List whose rows are a sample, and are chosen as a command would choose them: by an expression.
// The browser shows their groups beside them.
type Query struct {
	// First is the filter to begin with. Example stands over one that is being typed.
	First, Example string
	// Fields are what the rows can usefully be grouped by, the best first. A Question may name others too.
	Fields []string
	// Check is asked while the operator types.
	Check func(Question) error
	// Answer may take long, and runs in the background. For one of Fields and no filter it is at hand.
	Answer func(context.Context, Question) (Found, error)
	Offer  func(Choice) Offer
}

// Question is a filter, which may be empty, and the field to group by.
type Question struct{ Filter, Field string }

// Found says of each row whether it passes the filter, and has the groups of all rows.
type Found struct {
	Passes []bool
	Groups []Group
}

// Group is the rows that agree in a field.
type Group struct {
	// Values has a cell for each part of the field.
	Values []text.Line
	Rows   []int
	// Where is the filter that keeps just these rows, if there is one.
	Where string
}

// Choice is all that the operator has done to point at some rows.
type Choice struct {
	// Shown pass the Filter and are in the Group, which is nil for all. Row is the selected one of them, if any.
	Shown  []int
	Row    int
	Filter string
	Group  *Group
	// OnGroups is true while the keys go to the groups, and not to the rows.
	OnGroups bool
	Marked   []int
}

// Offer is all that can be done with a selection. It takes the place of the commands that its Ref would have.
type Offer struct {
	// For ends the menu's title, "Actions for …".
	For   string
	Links []Link
	// Copy gives what the copy key takes, and a name for it.
	Copy func() (name, content string, err error)
}

// Draft is text that the operator changes in an editor, to complete a request.
type Draft struct {
	Text string
	// Extension tells the editor what the text is, as ".json" does.
	Extension string
	// Param is the parameter that takes the result, as TEXT and not as @FILE.
	Param string
}
