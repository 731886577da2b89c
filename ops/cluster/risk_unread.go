package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// The kinds of risk that tell of warren's view of a cluster, and not of the cluster.
const (
	Unreachable   = "unreachable"
	Unread        = "unread"
	StatisticsOff = "statistics-off"
)

// Unseen reports whether the risk is that others may be missing.
func (r Risk) Unseen() bool { return r.Kind == Unread || r.Kind == StatisticsOff }

// Awaited lists the parts that risks rest on, and that a watcher has yet to hear of.
func (s *Snapshot) Awaited() []Part {
	return s.partsWhere(func(r Reading) bool { return r.At.IsZero() && r.Error == "" })
}

// Judged reports whether the risks are all in: the queues are listed, and no part is awaited.
func (s *Snapshot) Judged() bool { return s.Has(PartQueues) && len(s.Awaited()) == 0 }

// partsWhere picks among the parts that risks rest on.
func (s *Snapshot) partsWhere(test func(Reading) bool) (parts []Part) {
	for part, reading := range s.Readings {
		if !reading.Aside && test(reading) {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	return parts
}

func partList(parts []Part) string {
	return text.List(slice.Map(parts, func(p Part) string { return string(p) }), 6)
}

// blindSpots say what is missing from the other risks, with one risk for each reason.
func blindSpots(s *Snapshot) []Risk {
	if !s.Reachable() {
		return []Risk{{
			Kind: Unreachable, Severity: Critical, Headline: "unreachable", Incomplete: true,
			Summary: "No endpoint has answered since " + s.UnreachableSince.Local().Format("15:04:05"),
			Remedy:  cmp.Or(s.Readings[PartOverview].Error, s.Readings[PartNodes].Error, "Check the nodes and the network."),
		}}
	}
	return slices.Concat(failedParts(s), missingStatistics(s), deniedParts(s), closedVhosts(s))
}

func failedParts(s *Snapshot) []Risk {
	failed := s.partsWhere(func(r Reading) bool {
		return r.Error != "" && !r.Denied && (!r.NoStatistics || !s.Overview.StatisticsOff)
	})
	if len(failed) == 0 {
		return nil
	}
	risk := Risk{
		Kind: Unread, Severity: Warning, Incomplete: true, Headline: string(failed[0]) + " not read",
		Summary: fmt.Sprintf("The %s could not be read, so risks may be missing here", partList(failed)),
		Remedy:  s.Readings[failed[0]].Error,
	}
	if len(failed) > 1 {
		risk.Headline = "not all read"
	}
	byReason := slice.GroupBy(failed, func(p Part) string { return s.Readings[p].Error })
	if len(byReason) > 1 {
		risk.Remedy = strings.Join(slice.Map(slice.Keys(byReason), func(reason string) string {
			return "The " + partList(byReason[reason]) + ": " + reason + "."
		}), " ")
	}
	return []Risk{risk}
}

// What a broker's settings keep from warren, and the way to have it.
const (
	StatisticsCost = "partitions, memory and disk ahead of an alarm, consumers, rates, and the causes of a backlog"
	StatisticsCure = "Remove management.disable_stats and management_agent.disable_metrics_collector " +
		"from rabbitmq.conf, and restart the nodes one at a time."
	RatesCost = "unroutable publishes, and the causes of a backlog that show in its rates"
	RatesCure = "Set management.rates_mode = basic in rabbitmq.conf, and restart the nodes one at a time."
)

func missingStatistics(s *Snapshot) []Risk {
	switch {
	case s.Overview.StatisticsOff:
		return []Risk{{
			Kind: StatisticsOff, Severity: Warning, Incomplete: true, Headline: "statistics off",
			Summary: "Management statistics are off, so risks may be missing here",
			Remedy:  "Not judged: " + StatisticsCost + ". " + StatisticsCure,
		}}
	case s.Overview.RatesMode == "none":
		return []Risk{{
			Kind: StatisticsOff, Severity: Notice, Headline: "rates off",
			Summary: "The broker measures no rates, so risks may be missing here",
			Remedy:  "Not judged: " + RatesCost + ". " + RatesCure,
		}}
	}
	return nil
}

// deniedParts leaves a monitoring user's answer complete: the broker shows it all that tells of its own health.
// A user who may not see the nodes cannot tell a healthy cluster from one that has lost them.
func deniedParts(s *Snapshot) []Risk {
	denied := s.partsWhere(func(r Reading) bool { return r.Denied })
	if len(denied) == 0 {
		return nil
	}
	risk := Risk{
		Kind: Unread, Severity: Notice, Headline: "not all read",
		Summary: fmt.Sprintf("User %s may not read the %s, so risks may be missing here", s.User, partList(denied)),
		Remedy:  "Connect as an administrator to see all.",
	}
	if slices.Contains(denied, PartRecords) {
		risk.Remedy += " The records are warren's own: its runs, migrations and stopgaps."
	}
	if slices.Contains(denied, PartNodes) || slices.Contains(denied, PartQueues) {
		risk.Incomplete, risk.Headline, risk.Remedy = true, "nodes not read", "Connect as a user with the monitoring tag."
	}
	return []Risk{risk}
}

// Reach says in which vhosts the user has no permissions. The broker leaves those out of its listings without a word.
type Reach struct {
	Closed []string `json:"closed,omitempty"`
	// None is set if the user has permissions in no vhost at all.
	None bool `json:"none,omitzero"`
}

// Unlisted says what the listings lack for want of permissions, or nothing.
func (s *Snapshot) Unlisted() string {
	switch n := len(s.Reach.Closed); {
	case s.Reach.None:
		return "user " + s.User + " has no permissions in any vhost"
	case n > 0:
		return "user " + s.User + " has no permissions in " + text.Agree(n, "vhost ", "the vhosts ") +
			text.List(s.Reach.Closed, 5)
	}
	return ""
}

// GrantToSee is the way to let a user see a vhost, and touch nothing in it.
func GrantToSee(vhost, user string) string {
	return text.Command("rabbitmqctl", "set_permissions", "-p", vhost, user, "^$", "^$", "^$")
}

func closedVhosts(s *Snapshot) []Risk {
	if s.Unlisted() == "" {
		return nil
	}
	return []Risk{{
		Kind: Unread, Severity: Notice, Incomplete: s.Reach.None, Headline: "vhosts not checked",
		Summary: "Not every queue was checked: " + s.Unlisted(),
		Remedy: "Permissions that match nothing are enough to see a vhost: " +
			GrantToSee(append(slices.Clip(s.Reach.Closed), "VHOST")[0], s.User),
	}}
}
