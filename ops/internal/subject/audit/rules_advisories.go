package audit

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// advisory is a defect that release notes name. They name the release that fixes
// it and not the first that had it, so series older than the fix are possibly affected.
type advisory struct {
	id, problem, ref string
	// since is the first affected release, where it is known.
	since cluster.Version
	// fixed is the fixing release of each series that has one, oldest first.
	fixed []cluster.Version
	// on313 is what to do meanwhile about one that has been seen to strike 3.13 during migrations.
	on313 string
}

func defect(id, ref, since, fixed, problem string) advisory {
	ad := advisory{id: id, problem: problem, ref: ref, fixed: versions(fixed)}
	ad.since, _ = cluster.ParseVersion(since) // "" is unknown
	return ad
}

func (ad advisory) seenOn313(meanwhile string) advisory { ad.on313 = meanwhile; return ad }

// recommended is the first release that has every fix.
func recommended() cluster.Version {
	return slices.MaxFunc(slices.Concat(
		slice.FlatMap(defects(), func(ad advisory) []cluster.Version { return ad.fixed }),
		slice.FlatMap(notices(), func(n notice) []cluster.Version { return n.fixed })), cluster.Version.Compare)
}

func runRecommended() string { return "Run " + recommended().String() + " or later." }

func advisoryRules() (rules []Rule) {
	for _, ad := range defects() {
		fixed := list(slice.Map(ad.fixed, cluster.Version.String))
		rule := Rule{
			ID: ad.id, Title: "defect " + ad.ref, Severity: "warn; info for an older series",
			Versions: "before " + fixed + ", and possibly older series", When: ad.problem + ".",
			Fix: "Fixed in " + fixed + ".", cluster: ad.check,
		}
		if ad.since.Known() {
			rule.Severity, rule.Versions = "warn", "from "+ad.since.String()+", before "+fixed
		} else if ad.on313 != "" {
			rule.Versions = "3.13, but for Amazon MQ's builds; " + rule.Versions
			rule.Fix += " On 3.13, " + ad.on313 + "."
		}
		rules = append(rules, rule)
	}
	const fieldReportAt = 17
	return append(slices.Insert(rules, fieldReportAt, Rule{
		ID: "A18", Title: "a field report on 4.2.3", Severity: "warn", Versions: "4.2.3",
		When: "An unconfirmed field report ties errors in recognising nodes to 4.2.3. No release note describes them, " +
			"but 4.2.3 does lack later membership fixes.",
		Fix: runRecommended(), cluster: fieldReport,
	}), securityRule())
}

// affects returns Warn for a release that is known to have the defect, Info for an older series, else "".
func (ad advisory) affects(v cluster.Version) Severity {
	own := slices.IndexFunc(ad.fixed, func(fix cluster.Version) bool { return seriesOf(fix) == seriesOf(v) })
	switch {
	case !v.Known() || v.Compare(ad.since) < 0:
	case own >= 0 && v.Compare(ad.fixed[own]) < 0, ad.on313 != "" && seriesOf(v) == release(3, 13, 0):
		return Warn
	case v.Compare(ad.fixed[0]) < 0:
		return Info
	}
	return ""
}

// judgedRelease is one that advisories are held against.
type judgedRelease struct {
	cluster.Version
	where string // "In the target: ", or nothing for one that runs
}

// judged are the releases that the cluster runs, which differ during an upgrade, and the target.
// One without a patch number stands for the newest release of its series, and is not judged.
func (a *auditor) judged() (all []judgedRelease) {
	add := func(v cluster.Version, where string) {
		if v.Known() && !slices.ContainsFunc(all, func(j judgedRelease) bool { return j.Version == v }) {
			all = append(all, judgedRelease{v, where})
		}
	}
	add(a.Overview.Version, "")
	for _, node := range a.Nodes {
		add(node.Version, "")
	}
	if a.Target.Patch > 0 {
		add(a.Target, "In the target: ")
	}
	return all
}

func (ad advisory) check(a *auditor) {
	problem := ad.problem + " (" + ad.ref + ")"
	for _, judged := range a.judged() {
		switch severity := ad.affects(judged.Version); {
		case ad.on313 != "" && seriesOf(judged.Version) == release(3, 13, 0) && definitions.AtAmazon(a.Snapshot):
		case severity == Warn:
			a.add(AboutCluster, "", judged.String(), Warn.issue(judged.where+problem))
		case severity == "" || judged.where != "":
		case a.Full:
			a.add(AboutCluster, "", judged.String(), Info.issue("Possibly: "+problem))
		case !slices.Contains(a.possible, ad.id):
			a.possible = append(a.possible, ad.id)
		}
	}
}

// foldPossible makes one finding of the defects that only may apply: an old release collects more than a dozen.
func (a *auditor) foldPossible() {
	if a.possible == nil {
		return
	}
	a.rule = &Rule{ID: "A", Fix: runRecommended() + " `--full` names each defect."}
	a.onCluster(Info.issue(fmt.Sprintf("Possibly affected by %s that only a later series fixed",
		text.Count(len(a.possible), "defect"))))
}

func fieldReport(a *auditor) {
	v := release(4, 2, 3)
	if slices.ContainsFunc(a.judged(), func(j judgedRelease) bool { return j.Version == v }) {
		a.add(AboutCluster, "", v.String(), Warn.issue("Unconfirmed field report: errors in recognising nodes on 4.2.3, "+
			"which also lacks later membership fixes"))
	}
}
