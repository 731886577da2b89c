package kafka

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const timeFormat = "2006-01-02 15:04:05 MST"

func newStep(args plan.StepArgs, format string, words ...any) plan.Step {
	return plan.NewStep(plan.Main, fmt.Sprintf(format, words...), args)
}

// The weights of a check. Nobody can accept a refusal, and waiting may clear what holds for now.
var (
	warning       = plan.Check{Verdict: plan.Warn}
	block         = plan.Check{Verdict: plan.Block}
	blockForNow   = plan.Check{Verdict: plan.Block, Transient: true}
	refusal       = plan.Check{Verdict: plan.Block, Final: true}
	refusalForNow = plan.Check{Verdict: plan.Block, Final: true, Transient: true}
)

// flag adds a check of that weight if there are objects, and reports whether it did.
func flag(p *plan.Plan, weight plan.Check, id string, objects []plan.Object, summary, remedy string) bool {
	weight.ID, weight.Summary, weight.Remedy = id, summary, remedy
	return p.Flag(weight, objects)
}

func counted(queue cluster.QueueID, n cluster.Opt[int64], noun string) plan.Object {
	return plan.About(queue, "%s", cluster.Amount(n, noun))
}

func (x *Exchange) about(detail string) plan.Object {
	return plan.Object{Vhost: x.Vhost, Name: typedName(x.Name), Detail: detail}
}

// command is the move's `warren kafka` command, as a sentence quotes it.
func (m *move) command(verb string, pairs ...string) string {
	return "`" + commandLine(verb, m.Vhost, append(pairs, "exchange", typedName(m.Name))...) + "`"
}

// commandLine spells a `warren kafka` command, from pairs of a parameter's name and its value.
func commandLine(verb, vhost string, pairs ...string) string {
	if vhost != "/" {
		pairs = append(pairs, "vhost", vhost)
	}
	entry, _ := catalogue.Find("kafka " + verb)
	return entry.Line(command.Request(entry.Name, pairs...).Args)
}

func joined[T any](items []T, separator string, word func(T) string) string {
	return strings.Join(slice.Map(items, word), separator)
}
