package keymap

// The commands of the Cutover screen.
const (
	CutoverNext     Command = "cutover-next-step"
	CutoverRollback Command = "cutover-rollback"
	CutoverNew      Command = "cutover-new"
	CutoverWatch    Command = "cutover-watch"
	CutoverChoose   Command = "cutover-choose"
	CutoverFull     Command = "cutover-full"
)

func cutoverScreen() Group {
	return Group{Title: "Cutover", Bindings: []Binding{
		{CutoverNext, []string{"c"}, "Carry on: open the plan of the next step"},
		{CutoverRollback, []string{"b"}, "Open the plan that rolls the migration back"},
		{CutoverNew, []string{"n"}, "Begin a migration"},
		{CutoverWatch, []string{"w"}, "Watch a cutover that someone else is doing"},
		{CutoverChoose, []string{"m"}, "Show another migration"},
		{CutoverFull, []string{"o"}, "The full status, with every client"},
	}}
}
