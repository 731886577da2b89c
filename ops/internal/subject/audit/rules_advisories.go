package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// advisory is a defect that release notes name. They name the release that fixes
// it and not the first that had it, so series older than the fix are possibly affected.
type advisory struct {
	problem, ref string
	// since is the first affected release, where it is known.
	since cluster.Version
	// fixed is the fixing release of each series that has one, oldest first.
	fixed []cluster.Version
}

func release(major, minor, patch int) cluster.Version {
	return cluster.Version{Major: major, Minor: minor, Patch: patch}
}

func defect(ref, since, fixed, problem string) advisory {
	ad := advisory{problem: problem, ref: ref}
	ad.since, _ = cluster.ParseVersion(since) // "" is unknown
	for word := range strings.FieldsSeq(fixed) {
		v, _ := cluster.ParseVersion(word)
		ad.fixed = append(ad.fixed, v)
	}
	return ad
}

func advisories() []advisory {
	return []advisory{
		defect("#11065", "3.13.0", "3.13.2", "Removing a member times out under load"),
		defect("#11524", "3.13.0", "3.13.4",
			"The quorum-critical check gives false alarms after a member is added or restarted"),
		defect("#11769", "", "3.13.5", "Members can fail to recover"),
		defect("#12475, #12578", "", "4.0.3",
			"A forced shrink leaves removed members running, and reconciliation hides a timeout"),
		defect("#12727, #12667", "", "4.0.4",
			"A queue can be left with no leader, and misses a policy that changes meanwhile"),
		defect("#12837", "", "4.0.5",
			"Adding a member returns early, so the next change fails with cluster_change_not_permitted"),
		defect("#13168", "", "4.0.6", "A member list can hold duplicates"),
		defect("#14202", "", "4.1.5", "An unlimited delivery limit piles up Raft segment files"),
		defect("#14401", "", "4.2.0",
			"Moving the leaders of tens of thousands of queues times out, and leaves some without one"),
		defect("#15212", "", "4.2.3", "A drain can raise an exception in logging"),
		defect("#15400", "", "4.2.4", "A queue's statistics call fails while it has no leader"),
		defect("#15568, #15678", "", "4.2.5",
			"Peer discovery crashes on an empty member list, and status crashes on a drained node"),
		defect("#15729", "", "4.2.6", "forget_cluster_node can leave members behind"),
		defect("#16865", "", "4.2.9 4.3.3", "A drain handles some failures badly"),
		defect("#16652, ra#637", "", "4.3.3",
			"At-least-once dead-lettering sticks after a change of members, and Raft leaders commit too early"),
		defect("#16974", "4.3.0", "4.3.4",
			"After going from 3.13 through 4.2 to 4.3, queues stop taking snapshots and emitting metrics"),
		defect("#17128", "4.3.0", "4.3.5", "Local queue queries fail while 4.2 and 4.3 nodes are mixed"),
	}
}

func advisoryRules() (rules []Rule) {
	for i, ad := range advisories() {
		fixed := list(slice.Map(ad.fixed, cluster.Version.String))
		affected := "before " + fixed + ", and possibly older series"
		if ad.since.Known() {
			affected = "from " + ad.since.String() + ", before " + fixed
		}
		rules = append(rules, Rule{
			ID: fmt.Sprintf("A%d", i+1), Title: "defect " + ad.ref, Severity: "warn; info for an older series",
			Versions: affected, When: ad.problem + ".", Fix: "Fixed in " + fixed + ".", cluster: ad.check,
		})
	}
	return append(rules, Rule{
		ID: fmt.Sprintf("A%d", len(rules)+1), Title: "a field report on 4.2.3", Severity: "warn", Versions: "4.2.3",
		When: "An unconfirmed field report ties errors in recognising nodes to 4.2.3. No release note describes them, " +
			"but 4.2.3 does lack later membership fixes.",
		Fix: "Run 4.2.9 or 4.3.5.", cluster: fieldReport,
	})
}

// affects returns Warn for a release of a series that got the fix later, Info for an older series, else "".
func (ad advisory) affects(v cluster.Version) Severity {
	own := slices.IndexFunc(ad.fixed, func(fix cluster.Version) bool { return seriesOf(fix) == seriesOf(v) })
	switch {
	case !v.Known() || v.Compare(ad.since) < 0:
	case own >= 0 && v.Compare(ad.fixed[own]) < 0:
		return Warn
	case v.Compare(ad.fixed[0]) < 0:
		return Info
	}
	return ""
}

// releases are those that the cluster runs, which differ during an upgrade.
func (a *auditor) releases() []cluster.Version {
	running := []cluster.Version{a.Overview.Version}
	for _, node := range a.Nodes {
		if node.Version.Known() && !slices.Contains(running, node.Version) {
			running = append(running, node.Version)
		}
	}
	return running
}

func (ad advisory) check(a *auditor) {
	running, problem := a.releases(), ad.problem+" ("+ad.ref+")"
	for _, v := range running {
		switch ad.affects(v) {
		case Warn:
			a.add(AboutCluster, "", v.String(), Warn.issue(problem))
		case Info:
			a.add(AboutCluster, "", v.String(), Info.issue("Possibly: "+problem))
		case Block:
		}
	}
	// A target without a patch number stands for the newest release of its series.
	if a.Target.Patch > 0 && !slices.Contains(running, a.Target) && ad.affects(a.Target) == Warn {
		a.add(AboutCluster, "", a.Target.String(), Warn.issue("In the target: "+problem))
	}
}

func fieldReport(a *auditor) {
	if v := release(4, 2, 3); a.Target == v || slices.Contains(a.releases(), v) {
		a.add(AboutCluster, "", v.String(), Warn.issue("Unconfirmed field report: errors in recognising nodes on 4.2.3, "+
			"which also lacks later membership fixes"))
	}
}
