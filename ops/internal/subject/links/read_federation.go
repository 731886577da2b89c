package links

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func (r *reader) federation(ctx context.Context) ([]cluster.Link, error) {
	f, err := r.Broker.Federation(ctx)
	if err != nil {
		return nil, err
	}
	policies := r.known.Policies
	// The console's policies can be older than the upstreams, and name one that was deleted together with them.
	dangling := func(l cluster.Link) bool { return l.State == cluster.LinkNoUpstream }
	if slices.ContainsFunc(joinFederation(f, policies), dangling) || len(f.Upstreams) > 0 &&
		!r.known.Has(cluster.PartPolicies) {
		if policies, err = r.Broker.Policies(ctx); err != nil {
			return nil, err
		}
	}
	return joinFederation(f, policies), nil
}

// joinFederation gives each link its upstream's definition, and a row to what should have links and has none.
func joinFederation(f broker.Federation, policies []cluster.Policy) (links []cluster.Link) {
	upstreams := map[key]cluster.Link{}
	for _, u := range f.Upstreams {
		upstreams[keyOf(&u)] = u
	}
	inVhost := slice.GroupBy(f.Upstreams, func(u cluster.Link) string { return u.Vhost })
	namedBy := map[key][]string{}
	for _, p := range policies {
		for _, name := range upstreamsOf(p, inVhost[p.Vhost], f.Sets) {
			k := key{vhost: p.Vhost, name: name}
			namedBy[k] = append(namedBy[k], p.Name)
		}
	}
	linked, at := map[key]bool{}, map[key]int{}
	for _, l := range f.Links {
		of := key{vhost: l.Vhost, name: l.Name}
		linked[of], l.Policies = true, namedBy[of]
		if u, ok := upstreams[of]; ok {
			l.Defined, l.Source.URIs = true, u.Source.URIs
			l.AckMode, l.ReconnectDelay, l.Prefetch = u.AckMode, u.ReconnectDelay, u.Prefetch
		}
		l.Destination.URIs = []string{}
		// A link that has moved with its queue's leader can leave a status behind.
		if i, twice := at[keyOf(&l)]; !twice {
			at[keyOf(&l)], links = len(links), append(links, l)
		} else if !links[i].Alive() {
			links[i] = l
		}
	}
	for of, u := range upstreams {
		u.Policies, u.Destination = namedBy[of], cluster.LinkEnd{URIs: []string{}, Local: true, Vhost: u.Vhost}
		switch {
		case linked[of]:
			continue
		case u.Policies == nil:
			u.State, u.Reason = cluster.LinkUnused, "no policy names it"
		case !f.Status:
			u.State, u.Cause = cluster.LinkUnknown, "the plugin rabbitmq_federation_management is not enabled"
		default:
			u.State, u.Reason = cluster.LinkUnused, "no exchange or queue is under "+policyWords(u.Policies)
		}
		links = append(links, u)
	}
	for of, names := range namedBy {
		if _, exists := upstreams[of]; !exists && !linked[of] && f.Definitions {
			links = append(links, cluster.Link{
				Kind: cluster.FederationLink, Vhost: of.vhost, Name: of.name, State: cluster.LinkNoUpstream, Policies: names,
				Reason:      "there is no such upstream for " + policyWords(names),
				Source:      cluster.LinkEnd{URIs: []string{}},
				Destination: cluster.LinkEnd{URIs: []string{}, Local: true, Vhost: of.vhost},
			})
		}
	}
	slices.SortFunc(links, func(a, b cluster.Link) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Destination.Exchange, b.Destination.Exchange), cmp.Compare(a.Destination.Queue, b.Destination.Queue))
	})
	return links
}

func policyWords(names []string) string {
	return text.Agree(len(names), "the policy ", "the policies ") + text.List(names, 3)
}

// upstreamsOf lists the upstreams that a policy asks for. A set or a pattern that gives none stands for itself.
func upstreamsOf(p cluster.Policy, defined []cluster.Link, sets map[[2]string][]string) (names []string) {
	set, source := p.Definition.Text("federation-upstream-set"), p.Definition.Text("federation-upstream-pattern")
	switch one := p.Definition.Text("federation-upstream"); {
	case one != "":
		return []string{one}
	case set == "all":
		return slice.Map(defined, func(u cluster.Link) string { return u.Name })
	case set != "":
		names = sets[[2]string{p.Vhost, set}]
	case source != "":
		pattern, err := cluster.CompilePattern(source)
		if err != nil {
			return nil
		}
		for _, u := range defined {
			if matches, _ := pattern.Match(u.Name); matches {
				names = append(names, u.Name)
			}
		}
	default:
		return nil
	}
	if len(names) == 0 {
		return []string{set + source}
	}
	return names
}

// upstreamQueue is the name of the queue in which the upstream collects messages for a federated exchange.
func upstreamQueue(l *cluster.Link, clusterName string) string {
	name := "federation: " + l.Source.Exchange + " -> " + clusterName
	switch {
	case l.Source.Vhost != l.Vhost:
		return name + ":" + l.Vhost + ":" + l.Destination.Exchange
	case l.Source.Exchange != l.Destination.Exchange:
		return name + ":" + l.Destination.Exchange
	}
	return name
}
