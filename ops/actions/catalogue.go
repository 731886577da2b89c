package actions

import (
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/usercommand"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"

	// Each subject registers its own commands.
	_ "github.com/warren/warren/ops/internal/subject/audit"
	_ "github.com/warren/warren/ops/internal/subject/clients"
	_ "github.com/warren/warren/ops/internal/subject/dr"
	_ "github.com/warren/warren/ops/internal/subject/firstaid"
	_ "github.com/warren/warren/ops/internal/subject/inventory"
	_ "github.com/warren/warren/ops/internal/subject/kafka"
	_ "github.com/warren/warren/ops/internal/subject/links"
	_ "github.com/warren/warren/ops/internal/subject/logs"
	_ "github.com/warren/warren/ops/internal/subject/maintenance"
	_ "github.com/warren/warren/ops/internal/subject/membership"
	_ "github.com/warren/warren/ops/internal/subject/messages"
	_ "github.com/warren/warren/ops/internal/subject/migrate"
	_ "github.com/warren/warren/ops/internal/subject/routing"
	_ "github.com/warren/warren/ops/internal/subject/runs"
	_ "github.com/warren/warren/ops/internal/subject/savefile"
	_ "github.com/warren/warren/ops/internal/subject/stopgap"
	_ "github.com/warren/warren/ops/internal/subject/streams"
	_ "github.com/warren/warren/ops/internal/subject/timeline"
	_ "github.com/warren/warren/ops/internal/subject/transfer"
)

func Commands(of command.Place) (specs []command.Spec) {
	for _, entry := range catalogue.All() {
		if entry.New != nil && (entry.Only == "" || entry.Only == of) {
			specs = append(specs, entry.Spec)
		}
	}
	return specs
}

// Find looks up a command, or a family of commands such as "dr".
func Find(name string) (command.Spec, bool) {
	entry, ok := catalogue.Find(name)
	return entry.Spec, ok
}

// OwnCommands are those that the config names for some selected things of one kind.
func (s *Session) OwnCommands(refs []resource.Ref) []usercommand.Offer {
	return usercommand.Offers(s.Config(), refs)
}

// CommandLine spells a request as the command that makes it on the main cluster.
func (s *Session) CommandLine(request plan.Request) string {
	spec, _ := Find(request.Action)
	return spec.Line(request.Args, s.TargetFlags()...)
}

// check finds a request's entry and checks its arguments.
// It swaps each target for its stored form, so that no subject sees a password.
func (s *Session) check(request plan.Request) (catalogue.Entry, command.Args, error) {
	entry, ok := catalogue.Find(request.Action)
	if !ok || entry.New == nil {
		return entry, nil, plan.BadInput("%q is not a command; `warren --help` lists them", request.Action)
	}
	args, err := entry.Check(request.Args)
	for _, param := range entry.Params {
		for i, target := range args[param.Name] {
			if param.Kind != command.Target {
				break
			}
			conn, err := s.Conn(target)
			if err != nil {
				return entry, nil, err
			}
			args[param.Name][i] = conn.Access.Target
		}
	}
	return entry, args, err
}
