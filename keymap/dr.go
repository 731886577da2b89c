package keymap

// The commands of the DR screen.
const (
	DRProtect    Command = "dr-protect"
	DRUnprotect  Command = "dr-unprotect"
	DRSwitchover Command = "dr-switchover"
	DRFailover   Command = "dr-failover"
	DRFailback   Command = "dr-failback"
	DRRemedy     Command = "dr-remedy"
	DRNext       Command = "dr-next"
)

func drScreen() Group {
	return Group{Title: "DR", Bindings: []Binding{
		{DRProtect, []string{"p"}, "Protect queues on the standby"},
		{DRUnprotect, []string{"u"}, "End the selected queue's protection"},
		{DRSwitchover, []string{"w"}, "Switch over: a planned change of roles"},
		{DRFailover, []string{"f"}, "Fail over: the primary is lost"},
		{DRFailback, []string{"b"}, "Fail back: make the old primary the standby"},
		{DRRemedy, []string{"r"}, "Open the plan that clears the worst finding"},
		{DRNext, []string{"n"}, "The next vhost or pair"},
	}}
}
