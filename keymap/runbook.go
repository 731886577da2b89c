package keymap

// The commands of the Runbooks and Runs screens.
const (
	RunbookSource Command = "runbook-source"
	ResumeRun     Command = "resume-run"
	RollBackRun   Command = "roll-back-run"
)

func runbookScreens() Group {
	return Group{Title: "Runbooks and Runs", Bindings: []Binding{
		{RunbookSource, []string{"v"}, "Read the runbook's file"},
		{ResumeRun, []string{"r"}, "See what is left of a run, to resume it"},
		{RollBackRun, []string{"u"}, "Plan the undoing of a run"},
	}}
}
