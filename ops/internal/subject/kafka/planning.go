package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

const timeFormat = "2006-01-02 15:04:05 MST"

func newStep(args plan.StepArgs, format string, words ...any) plan.Step {
	return plan.NewStep(plan.Main, fmt.Sprintf(format, words...), args)
}

func change(p *plan.Plan, subject, before, after string) {
	p.Changes = append(p.Changes, plan.Change{Subject: subject, Before: before, After: after})
}

func warn(p *plan.Plan, id, remedy, format string, args ...any) {
	p.Check(plan.Check{ID: id, Verdict: plan.Warn, Summary: fmt.Sprintf(format, args...), Remedy: remedy})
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

// some starts a sentence about items: "2 queues are".
func some[T any](items []T, noun, one, many string) string {
	return text.Count(len(items), noun) + " " + text.Agree(len(items), one, many)
}

func asObjects(names []string) []plan.Object {
	return resource.Map(names, func(name string) plan.Object { return plan.Object{Name: name} })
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

// filtered leaves items as they are.
func filtered[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func joined[T any](items []T, separator string, word func(T) string) string {
	return strings.Join(resource.Map(items, word), separator)
}

// sortedSet works in place.
func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

func flatMap[T, U any](items []T, of func(T) []U) []U {
	return slices.Concat(resource.Map(items, of)...)
}
