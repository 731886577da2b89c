package keymap

// The commands of every screen and dialog. A screen's own are in a file named after it.
const (
	Up       Command = "up"
	Down     Command = "down"
	PageUp   Command = "page-up"
	PageDown Command = "page-down"
	Top      Command = "top"
	Bottom   Command = "bottom"
	Open     Command = "open"
	Back     Command = "back"

	NextScreen     Command = "next-screen"
	PreviousScreen Command = "previous-screen"
	Actions        Command = "actions"
	Filter         Command = "filter"
	Sort           Command = "sort"
	Reverse        Command = "reverse"
	Mark           Command = "mark"
	Reload         Command = "reload"
	CommandLine    Command = "command"
	Contexts       Command = "contexts"
	ShowRun        Command = "show-run"
	Stop           Command = "stop"
	Help           Command = "help"
	Quit           Command = "quit"

	RiskRemedy Command = "risk-remedy"

	Confirm Command = "confirm"
	Remedy  Command = "remedy"
	Accept  Command = "accept"
	Edit    Command = "edit"
	Expand  Command = "expand"
	Replan  Command = "replan"
)

// groups lists every binding. The moving keys come first.
func groups() []Group {
	return []Group{
		moving(),
		everywhere(),
		overview(),
		firstAid(),
		runbookScreens(),
		planDialog(),
		auditScreen(),
		cutoverScreen(),
		kafkaScreen(),
		drScreen(),
	}
}

func moving() Group {
	return Group{Title: "Moving", Everywhere: true, Bindings: []Binding{
		{Up, []string{"k", "up"}, "Up"},
		{Down, []string{"j", "down"}, "Down"},
		{PageUp, []string{"pgup", "ctrl+u"}, "A page up"},
		{PageDown, []string{"pgdown", "ctrl+d"}, "A page down"},
		{Top, []string{"g", "home"}, "To the top"},
		{Bottom, []string{"G", "end"}, "To the bottom"},
		{Open, []string{"enter"}, "Open the selection"},
		{Back, []string{"esc"}, "Go back, cancel, or clear the filter and marks"},
	}}
}

func everywhere() Group {
	return Group{Title: "On every screen", Everywhere: true, Bindings: []Binding{
		{NextScreen, []string{"tab"}, "Next screen; a digit goes straight to one"},
		{PreviousScreen, []string{"shift+tab"}, "Previous screen"},
		{Actions, []string{"a"}, "Actions for the selection; each opens a plan"},
		{Filter, []string{"/"}, "Filter by words; !word leaves out"},
		{Sort, []string{"s"}, "Next sort order"},
		{Reverse, []string{"S"}, "Reverse the order"},
		{Mark, []string{"space"}, "Mark or unmark a row"},
		{Reload, []string{"ctrl+r"}, "Read again now"},
		{CommandLine, []string{":"}, "Type a command, such as drain mq2"},
		{Contexts, []string{"C"}, "Switch to another cluster"},
		{ShowRun, []string{"R"}, "Show the run in progress, or the last one"},
		{Stop, []string{"X"}, "Stop the run on screen at its next safe point"},
		{Help, []string{"?"}, "Help"},
		{Quit, []string{"q"}, "Quit; so does ctrl+c"},
	}}
}

func overview() Group {
	return Group{Title: "On the Overview", Bindings: []Binding{
		{RiskRemedy, []string{"r"}, "Open the plan that would clear the selected risk"},
	}}
}

func planDialog() Group {
	return Group{Title: "In a plan", Dialog: true, Bindings: []Binding{
		{Confirm, []string{"y"}, "Run the plan; a risky one asks for a name first"},
		{Remedy, []string{"r"}, "Open the plan that would clear a check"},
		{Accept, []string{"A"}, "Accept a block, with a typed reason"},
		{Edit, []string{"e"}, "Change the action's options"},
		{Expand, []string{"v"}, "Show long lists in full"},
		{Replan, []string{"ctrl+r"}, "Look at the cluster and plan again"},
	}}
}
