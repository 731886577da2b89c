package keymap

// The commands of every screen and dialog.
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
	Copy           Command = "copy"
	Reload         Command = "reload"
	CommandLine    Command = "command"
	Contexts       Command = "contexts"
	ShowRun        Command = "show-run"
	Stop           Command = "stop"
	NextPane       Command = "next-pane"
	PreviousPane   Command = "previous-pane"
	GroupBy        Command = "group-by"
	Help           Command = "help"
	Quit           Command = "quit"

	History       Command = "history"
	Pause         Command = "pause"
	StepBack      Command = "step-back"
	StepOn        Command = "step-on"
	PreviousEvent Command = "previous-event"
	NextEvent     Command = "next-event"
	GoToTime      Command = "go-to-time"
	ChartRange    Command = "chart-range"

	Confirm     Command = "confirm"
	Remedy      Command = "remedy"
	SaveFirst   Command = "save-first"
	Accept      Command = "accept"
	Edit        Command = "edit"
	Expand      Command = "expand"
	CopyCommand Command = "copy-command"
	Replan      Command = "replan"
	LookFirst   Command = "look-first"
)

// groups lists every binding. The moving keys come first. Those of a list or a report are named by its links.
func groups() []Group {
	return []Group{
		{Title: "Moving", Everywhere: true, Bindings: []Binding{
			bind(Up, "Up", "k", "up"),
			bind(Down, "Down", "j", "down"),
			bind(PageUp, "A page up", "pgup", "ctrl+u"),
			bind(PageDown, "A page down", "pgdown", "ctrl+d"),
			bind(Top, "To the top", "g", "home"),
			bind(Bottom, "To the bottom", "G", "end"),
			bind(Open, "Open the selection", "enter"),
			bind(Back, "Go back, cancel, or clear the filter and marks", "esc"),
		}},
		{Title: "On every screen", Everywhere: true, Bindings: []Binding{
			bind(NextScreen, "Next screen; a digit goes straight to one", "tab"),
			bind(PreviousScreen, "Previous screen", "shift+tab"),
			bind(Actions, "Actions for the selection; each opens a plan", "a"),
			bind(Filter, "Filter by words or as in backlog>1000; !word leaves out", "/"),
			bind(Sort, "Sort by the next column", "s"),
			bind(Reverse, "Reverse the order", "S"),
			bind(Mark, "Mark or unmark a row", "space"),
			yielding(bind(Copy, "Copy the selected name or body to your own clipboard", "y")),
			bind(Reload, "Read again now", "ctrl+r"),
			bind(CommandLine, "Type a command, such as drain mq2", ":"),
			bind(Contexts, "Switch to another cluster", "C"),
			bind(ShowRun, "Show the run in progress, or the last one", "R"),
			bind(Stop, "Stop the run on screen at its next safe point", "X"),
			bind(Help, "Help", "?"),
			bind(Quit, "Quit; so does ctrl+c", "q"),
		}},
		{Title: "History", Everywhere: true, Bindings: []Binding{
			yielding(bind(History, "What happened; enter goes to an event's moment", "H")),
			yielding(bind(Pause, "Pause, or return to the present", "z")),
			yielding(bind(StepBack, "Go back 10 seconds", "[")),
			yielding(bind(StepOn, "Go on 10 seconds", "]")),
			yielding(bind(PreviousEvent, "Go to the event before", "{")),
			yielding(bind(NextEvent, "Go to the next event", "}")),
			yielding(bind(GoToTime, "Go to a time, such as 03:12 or 20m ago", "@")),
			yielding(bind(ChartRange, "Have charts reach back 15m, 1h, 6h, a day or two", "Z")),
		}},
		{Title: "On an event", Bindings: []Binding{
			yielding(bind("event-end", "Go to the moment at which it ended", "e")),
		}},
		{Title: "On a risk", Bindings: []Binding{
			bind("risk-remedy", "Open the plan that would clear the selected risk", "r"),
		}},
		{Title: "First aid", Bindings: []Binding{
			bind("clients", "The clients of the selected queue or node", "c"),
			bind("close-connection", "Open the plan that closes the stuck or selected client", "x"),
			bind("logs", "Follow the log of the selected node", "l"),
			bind("advice", "What to do about alarms, a lost majority or a partition", "w"),
		}},
		{Title: "Messages", Bindings: []Binding{
			yielding(bind("messages", "Look at the selected queue's messages", "M", "m")),
			yielding(bind(PreviousPane, "Move between the groups and the messages", "left")),
			yielding(bind(GroupBy, "Group them by another field", "b")),
			yielding(bind("look-deeper", "Examine more of the queue", "+")),
			yielding(bind("edit-message", "Edit the selected one in $EDITOR, to replay it", "e")),
		}},
		{Title: "Routing", Bindings: []Binding{
			bind("path", "The selected queue's path, from publishers to dead letters", "P"),
			bind("dead-letters", "In a queue's details, go to its dead-letter queue", "d"),
			bind("route", "Try where a key would go from the selected exchange", "t"),
			bind("source-exchange", "The exchange of the selected binding", "e"),
		}},
		{Title: "Shovels and federation", Bindings: []Binding{
			bind("restart-shovel", "Open the plan that restarts a shovel that has given up", "r"),
			bind("link-source", "The queue or exchange that it reads from", "f"),
			bind("link-destination", "The queue or exchange that it delivers to", "t"),
		}},
		{Title: "Runbooks and Runs", Bindings: []Binding{
			bind("runbook-source", "Read the runbook's file", "v"),
			bind("resume-run", "See what is left of a run, to resume it", "r"),
			bind("roll-back-run", "Plan the undoing of a run", "u"),
			bind(NextPane, "Move to the next pane of a run on screen", "right"),
		}},
		{Title: "In a plan", Dialog: true, Bindings: []Binding{
			bind(Confirm, "Run the plan; a risky one asks for a name first", "y"),
			bind(Remedy, "Open the plan that would clear a check", "r"),
			bind(SaveFirst, "Open the plan that saves the messages to a file first", "s"),
			bind(Accept, "Accept a block, with a typed reason", "A"),
			bind(Edit, "Change the action's options", "e"),
			bind(Expand, "Show long lists in full", "v"),
			yielding(bind(CopyCommand, "Copy the \"Same as\" command", "c")),
			yielding(bind(LookFirst, "Look at the messages first, to count those that match", "l")),
			bind(Replan, "Look at the cluster and plan again", "ctrl+r"),
		}},
		{Title: "Audit", Bindings: []Binding{
			bind("audit-verdicts", "Each queue's verdict", "v"),
			bind("audit-report", "The whole report, with the route's steps", "o"),
			bind("audit-target", "Choose the version being moved to", "t"),
			bind("audit-all", "Move every durable classic queue, or only the mirrored ones", "m"),
		}},
		{Title: "Cutover", Bindings: []Binding{
			bind("cutover-next-step", "Carry on: open the plan of the next step", "c"),
			bind("cutover-rollback", "Open the plan that rolls the migration back", "b"),
			bind("cutover-new", "Begin a migration", "n"),
			bind("cutover-watch", "Watch a cutover that someone else is doing", "w"),
			bind("cutover-choose", "Show another migration", "m"),
			bind("cutover-full", "The full status, with every client", "o"),
		}},
		{Title: "Cutover to Kafka", Bindings: []Binding{
			bind("kafka-moves", "Switch between migrations and the move to Kafka", "K"),
			bind("kafka-plan", "The whole plan, with what needs a decision", "o"),
			bind("kafka-settings", "Set Kafka's brokers, its login and the map file", "b"),
		}},
		{Title: "DR", Bindings: []Binding{
			bind("dr-protect", "Protect queues on the standby", "p"),
			bind("dr-unprotect", "End the selected queue's protection", "u"),
			bind("dr-switchover", "Switch over: a planned change of roles", "w"),
			bind("dr-failover", "Fail over: the primary is lost", "f"),
			bind("dr-failback", "Fail back: make the old primary the standby", "b"),
			bind("dr-remedy", "Open the plan that clears the worst finding", "r"),
			bind("dr-next", "The next vhost or pair", "n"),
		}},
	}
}
