package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// ProxyCure is what to do about a proxy that alters the names in a path.
const ProxyCure = "have it pass the path on as it came (nginx: proxy_pass without a path; " +
	"Apache: AllowEncodedSlashes NoDecode and nocanon), or give a node's own URL"

// urlRisks are what is wrong with the ways to the cluster.
func urlRisks(s *Snapshot) (risks []Risk) {
	if !s.Reachable() {
		return nil
	}
	if split, found := s.Split(); found {
		risks = append(risks, split)
	}
	if silent := s.silentURLs(); len(silent) > 0 {
		risks = append(risks, Risk{
			Kind: "url-down", Severity: Warning, Headline: text.Count(len(silent), "URL") + " down",
			Summary: urlList(silent) + text.Agree(len(silent), " does", " do") + " not answer, and no node is down for it",
			Remedy:  "warren cannot change over to it, nor ask its node's health checks: " + silent[0].Error + ".",
		})
	}
	if proxied := slice.Filter(s.Probes, func(p Probe) bool { return p.Garbles }); len(proxied) > 0 {
		risk := Risk{
			Kind: "proxy", Severity: Notice, Headline: "proxy alters names",
			Summary: "A proxy at " + urlList(proxied) + " decodes %2F, so nothing with a / in its name can be opened there",
			Remedy:  "That covers all that is in the vhost /. To cure it, " + ProxyCure + ".",
		}
		if slices.ContainsFunc(s.Queues, func(q Queue) bool { return strings.Contains(q.Vhost+q.Name, "/") }) {
			risk.Severity = Warning
		}
		risks = append(risks, risk)
	}
	return risks
}

func urlList(probes []Probe) string {
	return text.List(slice.Map(probes, func(p Probe) string { return p.URL }), 4)
}

// silentURLs are those that do not answer, less one for each node that is down or drained and may be behind it.
func (s *Snapshot) silentURLs() []Probe {
	absent := s.Absent()
	return slice.Filter(s.Probes, func(p Probe) bool {
		if p.Error == "" || p.Refused {
			return false
		}
		i := slices.IndexFunc(absent, func(n Node) bool { return s.mayLeadTo(p, n.Name) })
		if i >= 0 && p.Node == "" {
			absent = slices.Delete(absent, i, i+1)
		}
		return i < 0 && !s.silentWithItsNode(p)
	})
}

// silentWithItsNode reports whether the other URLs counted p's node as down at the time. It may be back since.
func (s *Snapshot) silentWithItsNode(p Probe) bool {
	return slices.ContainsFunc(s.Probes, func(other Probe) bool {
		m, known := other.member(p.Node)
		return known && !m.Running
	})
}

// Split is the risk that the URLs lead to more than one cluster, if they do.
func (s *Snapshot) Split() (Risk, bool) {
	sides := s.Sides()
	if len(sides) < 2 {
		return Risk{}, false
	}
	count := "two"
	if len(sides) > 2 {
		count = text.Number(len(sides))
	}
	where := strings.Join(slice.Map(sides, describeSide), "; ") + "."
	risk := Risk{
		Kind: "two-clusters", Severity: Critical, Headline: count + " clusters",
		Summary: "The URLs lead to " + count + " clusters",
		Remedy:  "Give the URLs of one cluster only; until then warren changes nothing through them. " + where,
	}
	for _, m := range sides[0][0].Members {
		if url, answers := s.AnswersAt(m.Name); answers && !slices.ContainsFunc(sides[0], func(p Probe) bool {
			return p.URL == url
		}) {
			risk.Node, risk.Summary = m.Name, risk.Summary+": "+m.Name+" runs apart from its own"
			risk.Remedy = "It has probably lost its data. Keep clients off it, and move out what they have left there. " +
				"Then stop it with rabbitmqctl stop_app, move its members with shrink --replace, take it out with " +
				"forget-node, and join it anew. " + where
		}
	}
	return risk, true
}

func describeSide(side []Probe) string {
	first := side[0]
	if first.Refused {
		return first.URL + " turns down the login that the others accept"
	}
	what := fmt.Sprintf("%q", first.ClusterName)
	if names := slice.Map(first.Members, func(m Member) string { return m.Name }); len(names) == 1 {
		what += ", which is " + names[0] + " alone"
	} else if len(names) > 1 {
		what += ", of " + text.List(names, 5)
	}
	return urlList(side) + text.Agree(len(side), " leads to ", " lead to ") + what
}

// withoutFalseDowns takes back the advice to start a node that answers. If it runs as a cluster of its own, that is
// the fault, and what follows from its absence gives way. Only queues that have stopped are still told of.
func withoutFalseDowns(s *Snapshot, risks []Risk) []Risk {
	absent := s.Absent()
	answering := slice.Count(absent, func(n Node) bool { _, answers := s.AnswersAt(n.Name); return answers })
	if answering == 0 {
		return risks
	}
	split, _ := s.Split()
	apart, all := split.Node != "", answering == len(absent)
	var kept []Risk
	for _, risk := range risks {
		url, answers := s.AnswersAt(risk.Node)
		switch kind := risk.Kind; {
		case kind == "node-down" && answers && apart:
			continue
		case kind == "node-down" && answers:
			risk.Summary, risk.Action = risk.Node+" answers at "+url+", but the other nodes count it as down", ""
			risk.Remedy = "It is still starting, or it is cut off from them. Check the network between the nodes; " +
				"if it does not rejoin once that is mended, restart it."
		case all && apart && (kind == NoSpare.String() || kind == Degraded.String()):
			continue
		case all && slices.Contains(ofAbsentNodes, kind):
			risk.Remedy = "The nodes that are missed here run, but apart from the others. Deal with that first."
		}
		kept = append(kept, risk)
	}
	return kept
}

// ofAbsentNodes are the kinds whose remedy is to start a node.
var ofAbsentNodes = []string{NoMajority.String(), Unavailable.String(), metadataMinority}
