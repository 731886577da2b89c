package audit

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func enableFlags(p *plan.Plan, s *cluster.Snapshot, r fixRequest) {
	r.Vhost = "" // flags belong to the whole cluster
	flags := slices.DeleteFunc(flagsToEnable(s), func(name string) bool { return !r.picks("", name) })
	if len(flags) == 0 {
		p.Pass("feature-flags", "No such stable feature flag is off")
		return
	}
	planFlags(p, s, flags)
}

func enableKhepri(p *plan.Plan, s *cluster.Snapshot, _ fixRequest) {
	if s.FlagEnabled(khepri).Value {
		p.Pass("feature-flags", "Khepri is already enabled")
		return
	}
	if !s.Overview.Version.AtLeast(4, 2, 0) {
		p.Refuse("broker-too-old", "upgrade to 4.2 first", "This cluster runs %s; Khepri is to be enabled on 4.2, "+
			"and on 3.13 it rules out every later upgrade", s.Overview.Version)
		return
	}
	planFlags(p, s, []string{khepri})
	checkDelayed(p, s)
	p.Note("With Khepri the cluster accepts changes only while a majority of its nodes is up, " +
		"and ignores cluster_partition_handling.")
	p.Note("All metadata is copied, and declarations pause near the end: choose a quiet time.")
}

// checkDelayed blocks, since the plugin holds its messages in Mnesia and says nothing of how many.
func checkDelayed(p *plan.Plan, s *cluster.Snapshot) {
	var running []plan.Object
	for _, node := range s.Nodes {
		if slices.Contains(node.Plugins, definitions.DelayedPlugin) {
			running = append(running, plan.Object{Name: node.Name})
		}
	}
	p.Flag(plan.Check{
		ID: "delayed-messages", Verdict: plan.Block,
		Summary: "The delayed-message plugin keeps its messages in Mnesia: the switch loses those that wait, " +
			"and the plugin takes no more until its node is restarted",
		Remedy: "stop what publishes with a delay, let the last message come due, and disable the plugin; " +
			"enable it again afterwards",
	}, running)
	var topics []plan.Object
	for i := range s.Exchanges {
		if x := &s.Exchanges[i]; definitions.DelayedTopic(x) {
			topics = append(topics, plan.Object{Vhost: x.Vhost, Name: x.Name})
		}
	}
	p.Flag(plan.Check{
		ID: "delayed-topics", Verdict: plan.Block,
		Summary: text.CountVerb(len(topics), "delayed topic exchange", "drops", "drop") +
			" every message under Khepri, for good",
		Remedy: "replace each with a delayed fanout exchange that is bound to a plain topic exchange",
	}, topics)
}

func planFlags(p *plan.Plan, s *cluster.Snapshot, flags []string) {
	if flagsAreProviders(s) {
		p.Refuse("provider-owned", "upgrade through Amazon MQ",
			"Feature flags are the provider's to enable here, and Amazon MQ warns that enabling some loses data")
	}
	var enable []plan.Step
	for _, flag := range flags {
		enable = append(enable, steps.EnableFeatureFlag(plan.Main, flag))
		p.Change(flag, "disabled", "enabled")
	}
	p.Then("Enable the feature flags", s.Context, enable...)
	var absent []plan.Object
	for _, node := range s.Nodes {
		if !node.Running {
			absent = append(absent, plan.Object{Name: node.Name, Detail: "down"})
		} else if node.Version.Known() && node.Version != s.Overview.Version {
			absent = append(absent, plan.Object{Name: node.Name, Detail: "runs " + node.Version.String()})
		}
	}
	flagOrPass(p, plan.Check{
		ID: "nodes-differ", Verdict: plan.Block, Objects: absent, Transient: true,
		Summary: "A flag can be enabled only while every node runs, and should be only when all run " +
			s.Overview.Version.String(),
		Remedy: "start every node, and finish the upgrade",
	}, "Every node runs "+s.Overview.Version.String())
	p.Warn("irreversible", "", "Enabling %s cannot be undone: no node of a version that lacks one can join again",
		text.Count(len(flags), "feature flag"))
	p.Confirm, p.WayBack = s.Context, "none; a feature flag cannot be disabled"
}
