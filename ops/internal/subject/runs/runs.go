// Package runs shows the journal: the list of runs, and the timeline of one.
package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const readEvery = 3 * time.Second

func init() {
	catalogue.Report[request](command.Spec{
		Name: "runs", Summary: "List the journal, or show one run",
		Help:    "With --markdown, a run is a timeline for a ticket or a post-mortem.",
		Offline: func(command.Args) bool { return true },
	})
}

type request struct{ id string }

func (r *request) Params() []command.Param { return []command.Param{command.RunArg(&r.id, false)} }

func (r *request) Read(_ context.Context, env *catalogue.Env) (*resource.Report, error) {
	all, err := env.Journal().List()
	if err != nil {
		return nil, err
	}
	if moment := env.Moment(); moment.Known && r.id == "" {
		all = slices.DeleteFunc(all, func(run journal.Summary) bool { return run.Started.After(moment.Value) })
	}
	if r.id != "" {
		t, err := loadTimeline(env.Journal(), r.id, all)
		if err != nil {
			return nil, err
		}
		return t.report(env.Format), nil
	}
	// The actions of a runbook are shown in their runbook's timeline.
	rows := slice.Filter(all, func(run journal.Summary) bool { return run.Parent == "" })
	return &resource.Report{List: table.Of(rows), JSON: all, Every: readEvery}, nil
}

var table = resource.Table[journal.Summary]{
	Empty: "Nothing has been run from this account yet.", Order: "time",
	Ref: func(run journal.Summary) resource.Ref { return resource.Ref{Name: run.ID} },
	Columns: []resource.Column[journal.Summary]{
		{
			Title: "STARTED", Rank: func(run journal.Summary) int { return int(run.Started.Unix()) },
			Cell: func(run journal.Summary) text.Line { return text.Plain(run.Started.Local().Format("02 Jan 15:04")) },
		},
		{Title: "OUTCOME", Cell: func(run journal.Summary) text.Line { return resource.Outcome(run.Outcome) }},
		resource.Text("WHAT", text.Normal, func(run journal.Summary) string { return run.Title }).Shrinks(32),
		{
			Title: "TOOK", Drop: 2, Cell: func(run journal.Summary) text.Line { return text.Plain(took(run)) },
			Value: func(run journal.Summary) cluster.Opt[float64] {
				return cluster.Opt[float64]{Value: run.Ended.Sub(run.Started).Seconds(), Known: !run.Ended.IsZero()}
			},
		},
		resource.Text("WHO", text.Normal, func(run journal.Summary) string { return run.Operator }).Drops(3),
		resource.Text("ID", text.Dim, func(run journal.Summary) string { return run.ID }),
	},
	Search: func(run journal.Summary) string {
		return strings.ToLower(fmt.Sprintln(run.ID, run.Operator, run.Title, run.Outcome, clusters(run)))
	},
	Details: describe,
	Links: func(run journal.Summary) []resource.Link {
		open := resource.Link{Key: resource.Open, Label: "timeline", Request: command.Request("runs", "id", run.ID)}
		return append([]resource.Link{open}, recoveryLinks(run)...)
	},
}

func recoveryLinks(run journal.Summary) (links []resource.Link) {
	add := func(key, label, action string) {
		links = append(links, resource.Link{Key: key, Label: label, Request: command.Request(action, "id", run.ID)})
	}
	if run.Unfinished() {
		add("resume-run", "resume", "resume")
	}
	if run.Outcome != plan.Running && run.Outcome != plan.RolledBack && run.Outcome != plan.Refused {
		add("roll-back-run", "roll back", "rollback")
	}
	return links
}

func describe(run journal.Summary) *resource.Report {
	switch run.Outcome {
	case plan.Interrupted:
		run.Text = "warren ended before the run did; `warren resume " + cmp.Or(run.Parent, run.ID) + "` carries on"
	case plan.Running:
		run.Text = "It has not ended yet"
	default:
	}
	r := &resource.Report{Title: run.Title}
	r.Add(resource.Field{Label: resource.Outcome(run.Outcome), Value: text.Plain(run.Text)}).Section("")
	r.Field("Run", text.Plain(run.ID)).Field("Step of", text.Plain(run.Parent))
	r.Field("Cluster", text.Plain(clusters(run))).Field("Operator", text.Plain(run.Operator))
	r.Field("Started", text.Plain(run.Started.Local().Format("2006-01-02 15:04:05 MST")))
	return r.Field("Took", text.Plain(took(run)))
}

func took(run journal.Summary) string {
	if run.Ended.IsZero() {
		return ""
	}
	return text.Duration(run.Ended.Sub(run.Started))
}

func clusters(run journal.Summary) string {
	var names []string
	for _, role := range slice.Keys(run.Clusters) {
		if name := run.Clusters[role].Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.List(names, 4)
}
