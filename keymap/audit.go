package keymap

// The commands of the Audit screen.
const (
	AuditTarget   Command = "audit-target"
	AuditAll      Command = "audit-all"
	AuditVerdicts Command = "audit-verdicts"
	AuditReport   Command = "audit-report"
)

func auditScreen() Group {
	return Group{Title: "Audit", Bindings: []Binding{
		{AuditVerdicts, []string{"v"}, "Each queue's verdict"},
		{AuditReport, []string{"o"}, "The whole report, with the route's steps"},
		{AuditTarget, []string{"t"}, "Choose the version being moved to"},
		{AuditAll, []string{"m"}, "Move every durable classic queue, or only the mirrored ones"},
	}}
}
