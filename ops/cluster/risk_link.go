package cluster

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// mostOfAKind is how many risks about links are listed singly. One more stands for the rest.
const mostOfAKind = 8

func linkRisks(s *Snapshot) []Risk {
	return slices.Concat(downLinkRisks(s, s.ShovelLinks, "shovel", "shovel"),
		downLinkRisks(s, s.FederationLinks, "federation", "federation link"))
}

// downLinkRisks gives one risk to the links of a vhost that are down for one reason, and have one remedy.
func downLinkRisks(s *Snapshot, links []Link, command, noun string) (risks []Risk) {
	var groups [][]*Link
	var unknown []*Link
	index := map[[4]string]int{}
	for i := range links {
		l := &links[i]
		if l.State == LinkUnknown {
			unknown = append(unknown, l)
		}
		if !l.Down {
			continue
		}
		key := [4]string{l.Vhost, l.Why(), fmt.Sprint(l.Retries(), l.OfDR(), l.OfMove(), l.State == LinkBlocked)}
		if l.Kind == FederationLink {
			key[3] = l.Name
		}
		at, ok := index[key]
		if !ok {
			at = min(len(groups), mostOfAKind)
			if index[key] = at; at == len(groups) {
				groups = append(groups, nil)
			}
		}
		groups[at] = append(groups[at], l)
	}
	for i, group := range groups {
		risk := downRisk(s, group, noun)
		risk.Kind, risk.Headline = command+"-down", command+" down"
		if i == mostOfAKind && len(index) > len(groups) {
			risk.Summary = text.Count(len(group), "more "+noun) + " are down"
			risk.Remedy, risk.Action, risk.Args = "`warren "+listOf(group[0])+"` gives each one's reason.", "", nil
		}
		risks = append(risks, risk)
	}
	if len(unknown) > 0 {
		risks = append(risks, Risk{
			Kind: Unread, Severity: Notice, Headline: noun + "s not read", Subject: unknown[0].subject(),
			Summary: "The state of " + text.Count(len(unknown), noun) + " is not known: " + unknown[0].Cause,
			Remedy:  "Until then, warren cannot tell if one is down.",
		})
	}
	return risks
}

func listOf(l *Link) string {
	if l.Kind == ShovelLink {
		return "shovels"
	}
	return "federation"
}

func (l *Link) subject() Subject { return Subject{Kind: string(l.Kind), Vhost: l.Vhost, Name: l.Name} }

func downRisk(s *Snapshot, group []*Link, noun string) Risk {
	l := group[0]
	state := l.DownWord()
	risk := Risk{Severity: Warning, Subject: l.subject(), Remedy: l.Remedy()}
	switch title := text.UpperFirst(l.Title()); {
	case len(group) == 1:
		risk.Summary = title + " is " + state
	case l.Kind == FederationLink:
		risk.Summary = fmt.Sprintf("%s has %s %s", title, text.Count(len(group), "link"), state)
	default:
		names := slice.Map(group[:min(len(group), 3)], func(l *Link) string { return l.Name })
		risk.Summary = fmt.Sprintf("%s are %s", text.Count(len(group), noun), state)
		risk.Remedy += " Among them: " + text.List(names, 3) + "."
		if l.Vhost != "" {
			risk.Summary += " in " + l.Vhost
		}
	}
	if why := l.Why(); why != "" {
		risk.Summary += ": " + why
	}
	if l.RestartMayHelp() && !l.OfDR() {
		risk.Action, risk.Args = "restart-shovel", map[string][]string{"name": {l.Name}, "vhost": {l.Vhost}}
	}
	listed := map[QueueID]bool{}
	for _, l := range group {
		id, local := l.Source.LocalQueue()
		if q, ok := s.Queue(id); ok && local && !listed[id] {
			listed[id] = true
			detail := "the source of " + l.Name
			if q.Messages.Value > 0 && q.Type != Stream {
				detail = text.CountVerb(q.Messages.Value, "message", "waits", "wait") + " for " + l.Name
			}
			risk.Queues = append(risk.Queues, QueueRisk{QueueID: id, Detail: detail})
		}
	}
	return risk
}
