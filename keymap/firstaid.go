package keymap

// The commands of first aid.
const (
	ShowClients     Command = "clients"
	CloseConnection Command = "close-connection"
	ShowAdvice      Command = "advice"
)

func firstAid() Group {
	return Group{Title: "First aid", Bindings: []Binding{
		{ShowClients, []string{"c"}, "The clients of the selected queue or node"},
		{CloseConnection, []string{"x"}, "Open the plan that closes the stuck or selected client"},
		{ShowAdvice, []string{"w"}, "What to do about alarms, a lost majority or a partition"},
	}}
}
