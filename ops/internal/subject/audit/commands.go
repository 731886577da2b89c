package audit

import (
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
)

func init() {
	catalogue.Report[auditRequest](command.Spec{
		Name: "audit", Summary: "Find what a move to quorum queues and a later RabbitMQ will break",
		Help: "A file shows no clients, nodes or feature flags; the report lists what was not checked. " +
			"Blocking findings exit 3.",
		Example: "  warren audit --target 4.2\n  warren audit definitions.json --markdown > ticket.md",
		Offline: func(args command.Args) bool { return args["file"] != nil },
	})
	catalogue.Report[convertRequest](command.Spec{
		Name: "convert", Summary: "Rewrite a definitions export so that mirrored queues become quorum queues",
		Help: "The definitions go to standard output, and the changes to standard error; FILE is not changed. " +
			"Every queue keeps its TTL, limits and dead-lettering. " +
			"Where that is impossible the definitions are still written, and the exit code is 3.",
		Example: "  warren convert old.json --target 4.2 > new.json",
		Group:   command.Jobs, Only: command.Shell, Offline: func(command.Args) bool { return true },
	})
	help := "RULE is the id that `warren audit` shows:\n"
	for _, rule := range fixable() {
		help += "\n  " + rule + "  " + remedies[rule].title
	}
	catalogue.Action[fixRequest](command.Spec{
		Name: "fix", Summary: "Remedy the findings of one audit rule", Help: help,
		Example: "  warren fix P1 --vhost prod --name ha-all\n  warren fix D1 --dry-run",
	})
}
