package resource

import (
	"slices"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Checks adds checks that are no plan's, each with at most limit of its objects and its remedy.
func (r *Report) Checks(checks []plan.Check, limit int) *Report {
	return r.PlanChecks(&plan.Plan{Checks: checks}, limit, false)
}

// PlanChecks adds a plan's checks, marking those that were accepted. With flags set it says how to accept the others.
func (r *Report) PlanChecks(p *plan.Plan, limit int, flags bool) *Report {
	standing := p.Blocks()
	for _, check := range p.Checks {
		field := Field{Label: text.Good.Text("OK"), Value: text.Plain(check.Summary), Below: evidence(check, limit)}
		switch {
		case check.Verdict == plan.Warn:
			field.Label = text.Warn.Text("WARN")
		case check.Verdict != plan.Block:
		case !slices.ContainsFunc(standing, func(c plan.Check) bool { return c.ID == check.ID }):
			field.Label, field.Value = text.Warn.Text("RISK"), text.Join(field.Value, text.Warn.Text(" (accepted)"))
		default:
			field.Label, field.Value = text.Bad.Text("BLOCK"), field.Value.In(text.Strong)
			if flags && !check.Final {
				field.Below = append(field.Below, Paragraph(text.Dim.Text("To take the risk: --accept "+check.ID)))
			}
		}
		r.Add(field)
	}
	return r
}

func evidence(check plan.Check, limit int) (blocks []Block) {
	objects, more := Fold(check.Objects, limit)
	for _, o := range objects {
		blocks = append(blocks, Field{Label: text.Plain("  " + o.String()), Value: text.Dim.Text(o.Detail)})
	}
	blocks = append(blocks, more...)
	if check.Remedy != "" && check.Verdict != plan.Pass {
		blocks = append(blocks, Remedy(check.Remedy))
	}
	return blocks
}

func Remedy(sentence string) Block {
	return Paragraph(text.Join(text.Accent.Text("Remedy: "), text.Plain(sentence)))
}

func (r *Report) Problem(err error) *Report {
	if err == nil {
		return r
	}
	return r.Flag(text.Bad, "✕", text.Plain(text.Error(err)))
}
