package keymap

// What the hand-written screens still use. It goes with the last of them: a Link names its binding.
const (
	AuditTarget     Command = "audit-target"
	AuditAll        Command = "audit-all"
	AuditVerdicts   Command = "audit-verdicts"
	AuditReport     Command = "audit-report"
	ShowClients     Command = "clients"
	CloseConnection Command = "close-connection"
	ShowAdvice      Command = "advice"
)
