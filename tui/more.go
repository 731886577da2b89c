package tui

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// moreResources lists the lists and reports that have no digit.
func (c *console) moreResources() *resource.Report {
	specs := slice.Filter(c.catalogue, func(spec command.Spec) bool {
		return !spec.Writes && spec.Only != command.Console && c.tabShowing(spec.Name) < 0
	})
	slices.SortFunc(specs, func(a, b command.Spec) int { return strings.Compare(a.Name, b.Name) })
	return &resource.Report{About: resource.ClusterRef(c.cluster.Snapshot), List: resource.Table[command.Spec]{
		Ref: func(spec command.Spec) resource.Ref { return resource.Ref{Name: spec.Name} },
		Columns: []resource.Column[command.Spec]{
			resource.Name("COMMAND", func(spec command.Spec) string { return ":" + spec.Name }),
			resource.Text("SHOWS", text.Dim, func(spec command.Spec) string { return spec.Summary }).Shrinks(20),
		},
		Links: func(spec command.Spec) []resource.Link {
			return []resource.Link{{Key: resource.Open, Label: "open", Request: plan.Request{Action: spec.Name}}}
		},
		Details: func(spec command.Spec) *resource.Report {
			r := &resource.Report{Title: ":" + spec.Usage()}
			r.Say(text.Plain(strings.Join(strings.Fields(spec.Summary+". "+spec.Help), " "))).Section("")
			for _, p := range spec.Params {
				r.Flag(text.Accent, p.Label(), text.Normal.If(!p.Hidden, p.Help))
			}
			return r
		},
	}.Of(specs)}
}
