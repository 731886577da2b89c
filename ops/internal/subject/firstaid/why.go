package firstaid

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type whyRequest struct {
	queue   cluster.QueueID
	wait    time.Duration
	cluster bool
}

func (r *whyRequest) Params() []command.Param {
	params := command.QueueArg(&r.queue,
		command.Param{Name: "wait", Into: &r.wait, Default: "45s",
			Help: "watch for at most this long; 0 answers from the figures at hand"},
		command.Param{Name: "cluster", Into: &r.cluster,
			Help: "explain alarms, limits ahead, lost majorities and partitions instead"})
	params[0].Required = false
	return params
}

// Read watches until the figures are newer than the question and settle it. A screen is read again instead.
func (r *whyRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if r.cluster == (r.queue.Name != "") {
		return nil, plan.BadInput("why takes a queue, or --cluster for alarms, lost majorities and partitions; " +
			"give one of the two")
	} else if r.cluster {
		return readAdvice(ctx, env)
	}
	const every = 2 * time.Second
	f, started := figures{env.Clusters}, time.Now()
	for first := true; ; first = false {
		reading := time.Now()
		s, err := findQueue(ctx, env, &r.queue)
		if err != nil {
			return nil, err
		}
		if newEvidence(s).diagnose(r.queue).Has(NoMajority, NoLeader, VhostDown) {
			s = f.ofOutages(ctx, s)
		} else {
			s = f.ofQueue(ctx, s, r.queue)
		}
		d, waited := explain(s, r.queue), time.Since(started)
		silence := s.Readings[broker.PartAnswers].Error
		if silence != "" && !strings.Contains(d.Summary, silence) {
			d.Notes = slices.Insert(d.Notes, 0, silence+".")
		}
		// No fresh figures will come.
		if (s.Overview.StatisticsOff || silence != "") && env.Format != resource.OnScreen && len(d.Causes) == 0 {
			report := d.report(false)
			report.Answer = resource.Incomplete
			return report, ctx.Err()
		}
		if env.Format == resource.OnScreen || env.Recorded() || d.Has(NoMajority) || silence != "" || waited >= r.wait ||
			d.final() && waited >= 2*cluster.StatisticsLag {
			const restFactor = 24 // a large vhost's bindings are costly to list
			report := d.report(env.Format == resource.OnScreen)
			report.Every = max(report.Every, min(restFactor*s.Readings[cluster.PartBindings].Took, time.Minute))
			return report, ctx.Err()
		}
		if first && env.Format == resource.AsText {
			env.Tell(text.Dim.Textf("Waiting up to %s for fresh figures. So far: %s", text.Duration(r.wait), d.Summary))
		}
		if err := run.Pause(ctx, min(max(every, 2*time.Since(reading)), r.wait-waited)); err != nil {
			return nil, err
		}
	}
}

// explain is a queue's diagnosis, with notes on what is wrong around it.
func explain(s *cluster.Snapshot, id cluster.QueueID) Diagnosis {
	d := newEvidence(s).diagnose(id)
	if s.Stored {
		d = recalled(s, d)
	}
	if q, ok := s.Queue(id); ok {
		d.Notes, d.Onset, d.now = append(d.Notes, notesAround(s, q)...), queueOnset(s, q), s.TakenAt
	}
	return d
}

// report leaves out the queue's name and counts on a screen, which shows them already.
func (d Diagnosis) report(onScreen bool) *resource.Report {
	r := &resource.Report{Title: "Why " + d.String(), About: resource.QueueRef(d.QueueID), JSON: d, Every: step}
	if !onScreen {
		r.Say(text.Facts(text.Strong.Text(d.String()), text.Normal.If(d.Ready.Known, text.Number(d.Ready.Value)+" ready"),
			text.Normal.If(d.Unacked.Known, text.Number(d.Unacked.Value)+" unacked"),
			text.Normal.If(d.Held.Known, text.Number(d.Held.Value)+" held")))
	}
	for _, cause := range d.Causes {
		r.Section("").Flag(text.Bad, "CAUSE", text.Strong.Text(cause.Summary), resource.Paragraph(text.Plain(cause.Evidence)))
		culprits, more := resource.Fold(cause.Culprits, 3)
		for _, c := range culprits {
			r.Flag(text.Warn, "Culprit", c.line())
		}
		addRemedy(r.Add(more...), cause.Remedy, cause.Fix, onScreen)
	}
	if r.Section(""); len(d.Causes) == 0 && d.Settled {
		r.Flag(text.Good, "✓", text.Plain(d.Summary))
	} else if len(d.Causes) == 0 {
		r.Flag(text.Warn, "?", text.Plain(d.Summary))
	}
	if d.Outage != nil {
		addLastResorts(r, d.Outage.LastResorts)
		r.Say(text.Dim.If(len(d.Outage.LastResorts) > 0, "warren why --cluster has the whole procedure, for every queue."))
	}
	d.Onset.addTo(r, d.now)
	r.Links = d.links()
	return addNotes(r, d.Notes)
}

// final reports whether more watching could change nothing.
func (d Diagnosis) final() bool { return d.Settled || strings.Contains(d.Summary, notCounted) }

// links has the first action that would relieve the queue, if there is one.
func (d Diagnosis) links() []resource.Link {
	for _, cause := range d.Causes {
		if cause.Fix != nil {
			return []resource.Link{RemedyLink(*cause.Fix)}
		}
	}
	return nil
}

// RemedyLink opens the plan of the action that a remedy names.
func RemedyLink(fix plan.Request) resource.Link {
	if fix.Action == "close-connection" {
		return resource.Link{Key: "close-connection", Label: "close its connection", Request: fix}
	}
	return resource.Link{Key: "risk-remedy", Label: fix.Action, Request: fix}
}

// addRemedy gives the command of a fix, except on a screen, which has a key for it.
func addRemedy(r *resource.Report, remedy string, fix *plan.Request, onScreen bool) {
	var below []resource.Block
	if fix != nil && !onScreen {
		below = append(below, resource.Command(*fix))
	}
	r.Flag(text.Accent, "Remedy", text.Plain(remedy), below...)
}

func addNotes(r *resource.Report, notes []string) *resource.Report {
	r.Section("")
	for _, note := range notes {
		r.Field("Note", text.Plain(note))
	}
	return r
}

// recalled is the diagnosis that was made at the time, for a recording that lacks the samples to make one.
func recalled(s *cluster.Snapshot, d Diagnosis) Diagnosis {
	if detail, ok := s.Detail(d.QueueID); ok && detail.History != nil || d.Has(NoMajority, NoLeader, VhostDown) {
		return d
	}
	var then Diagnosis
	if verdict := s.Verdict(d.QueueID); json.Unmarshal(verdict.Why, &then) == nil {
		then.Notes = append(then.Notes, "This is as the queue was examined at "+text.Clock(verdict.At, s.TakenAt)+".")
		return then
	} else if !s.Has(cluster.PartQueueStats) && len(d.Causes) == 0 {
		d.Summary, d.Settled = "Cannot tell: the queue was not examined at that moment.", false
		if q, ok := s.Queue(d.QueueID); ok {
			d.Ready, d.Unacked = q.Ready, q.Unacked
		}
	}
	return d
}
