package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// reason is why a message goes no further than an exchange, or why warren cannot follow it.
type reason struct {
	Kind     string `json:"kind"`
	Exchange string `json:"exchange"`
	Detail   string `json:"detail"`
	// Nearest are the binding keys or the names that are most like the one that was given.
	Nearest []string `json:"nearest,omitempty"`
}

// near adds the few candidates that differ least from word. like makes a candidate comparable; it may be nil.
func (r reason) near(noun, word string, candidates []string, like func(string) string) reason {
	const few = 3
	distances := make(map[string]int, len(candidates))
	for _, candidate := range candidates {
		compared := candidate
		if like != nil {
			compared = like(candidate)
		}
		distances[candidate] = levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(compared))
	}
	r.Nearest = slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), strings.Compare(a, b))
	})
	farther := func(candidate string) bool { return distances[candidate] > distances[r.Nearest[0]]+1 }
	if r.Nearest = slices.DeleteFunc(slices.Clone(r.Nearest[:min(len(r.Nearest), few)]), farther); len(r.Nearest) > 0 {
		r.Detail += fmt.Sprintf(" The nearest %s %s.", text.Agree(len(r.Nearest), noun+" is", noun+"s are"),
			text.List(slice.Map(r.Nearest, strconv.Quote), few))
	}
	return r
}

func (t *topology) noExchange(vhost, name string) reason {
	var names []string
	for _, x := range t.Exchanges {
		if x.Vhost == vhost && x.Name != "" && (!strings.HasPrefix(x.Name, "amq.") || strings.HasPrefix(name, "amq")) {
			names = append(names, x.Name)
		}
	}
	detail := fmt.Sprintf("The vhost %s has no exchange %q, and the broker refuses a publish to it.", vhost, name)
	if len(names) == 0 && len(t.Vhosts) > 1 {
		detail += " Choose the vhost with --vhost: " + text.List(t.VhostNames(), 5) + "."
	}
	return reason{Kind: "no-exchange", Exchange: name, Detail: detail}.near("name", name, names, nil)
}

func internal(exchange string, queues []string) reason {
	detail := exchange + " is internal: the broker refuses a publish to it, and closes the channel."
	if len(queues) > 0 {
		detail += " From another exchange the message would reach " + text.List(queues, 5) + "."
	}
	return reason{Kind: "internal", Exchange: exchange, Detail: detail}
}

// doubts are what may take the message to more queues than were found.
func (t *topology) doubts(vhost string, routed cluster.Routed) (reasons []reason) {
	for _, visit := range routed.Visits {
		r := reason{Kind: "undecided", Exchange: visit.Exchange}
		switch x, listed := t.router.Table(vhost, visit.Exchange); {
		case !listed:
			r.Detail = "A binding leads to the exchange " + visit.Exchange + ", which was not listed; try again."
		case slices.Contains(routed.Undecided, x.Name):
			to := slice.Distinct(slice.Map(x.Bindings, func(b *cluster.Binding) string { return b.Destination }))
			r.Detail = fmt.Sprintf("%s is of the type %s, whose plugin decides where a message goes. It is bound to %s.",
				x.Name, x.Type, text.List(to, 5))
		case len(visit.Matched) == 0 && x.Name != "" && x.Alternate == "" && !t.Has(cluster.PartPolicies):
			r.Detail = fmt.Sprintf("A policy may give %s an alternate exchange, but %v.", x.Name,
				t.Missing(cluster.PartPolicies))
		default:
			continue
		}
		reasons = append(reasons, r)
	}
	return reasons
}

// deadEnds are why a message that reaches no queue leaves each exchange as it does.
func (t *topology) deadEnds(vhost, key string, headers cluster.Table, routed cluster.Routed) (reasons []reason) {
	for _, visit := range routed.Visits {
		x, listed := t.router.Table(vhost, visit.Exchange)
		if !listed || slices.Contains(routed.Undecided, x.Name) {
			continue
		}
		_, hasAlternate := t.router.Table(vhost, x.Alternate)
		if len(visit.Matched) > 0 {
			to := slice.Distinct(slice.Map(visit.Matched, func(b *cluster.Binding) string { return b.Destination }))
			r := reason{Kind: "passed-on", Exchange: x.Name, Detail: x.Name + " passes it to " + text.List(to, 5) + "."}
			if x.Alternate != "" {
				r.Detail += " That is a match, so its alternate " + x.Alternate + " does not get it."
			}
			reasons = append(reasons, r)
			continue
		}
		r := t.noMatch(x, key, headers)
		switch {
		case x.Alternate == "":
			reasons = append(reasons, r)
		case hasAlternate:
			r.Detail += " It goes on to the alternate exchange " + x.Alternate + "."
			reasons = append(reasons, r)
		default:
			detail := fmt.Sprintf("The alternate exchange of %s, %s, does not exist.", x.Name, x.Alternate)
			reasons = append(reasons, r, reason{Kind: "missing-alternate", Exchange: x.Name, Detail: detail})
		}
	}
	return reasons
}

func (t *topology) noMatch(x *cluster.RoutingTable, key string, headers cluster.Table) reason {
	r := reason{Kind: "no-match", Exchange: x.Name}
	switch {
	case x.Name == "":
		r.Kind = "no-queue"
		r.Detail = fmt.Sprintf("The default exchange takes a key as a queue's name, and there is no queue %q.", key)
		return r.near("name", key, slice.Map(t.QueuesOf(x.Vhost), func(q cluster.Queue) string { return q.Name }), nil)
	case len(x.Bindings) == 0:
		r.Kind, r.Detail = "no-bindings", "Nothing is bound to "+x.Name+"."
		return r
	case x.RoutesAs == cluster.HeadersExchange:
		return headersMismatch(x, headers)
	}
	r.Detail = fmt.Sprintf("No binding of the %s exchange %s matches the key %q.", x.RoutesAs, x.Name, key)
	keys := slice.Map(x.Bindings, func(b *cluster.Binding) string { return b.RoutingKey })
	if x.RoutesAs == cluster.TopicExchange {
		return r.near("binding key", key, keys, func(pattern string) string { return filledIn(pattern, key) })
	}
	r = r.near("binding key", key, keys, nil)
	wildcard := func(bound string) bool { return strings.ContainsAny(bound, "*#") && cluster.TopicMatches(bound, key) }
	if i := slices.IndexFunc(keys, wildcard); i >= 0 {
		r.Detail += fmt.Sprintf(" %q would match on a topic exchange, but a direct one has no wildcards.", keys[i])
	}
	return r
}

// filledIn puts a key's own words in the place of a pattern's wildcards.
func filledIn(pattern, key string) string {
	wanted, words := strings.Split(pattern, "."), strings.Split(key, ".")
	var filled []string
	for i, word := range wanted {
		at := min(len(filled), len(words))
		switch {
		case word == "#":
			filled = append(filled, words[at:max(len(words)-(len(wanted)-1-i), at)]...)
		case word == "*" && at < len(words):
			filled = append(filled, words[at])
		default:
			filled = append(filled, word)
		}
	}
	return strings.Join(filled, ".")
}

func headersMismatch(x *cluster.RoutingTable, headers cluster.Table) reason {
	for _, b := range x.Bindings {
		wanted, retyped, as := b.TypedArguments(), maps.Clone(headers), []string{}
		for _, name := range slice.Keys(headers) {
			_, wantsText := wanted[name].(string)
			_, isText := headers[name].(string)
			if value := fmt.Sprint(wanted[name]); value == fmt.Sprint(headers[name]) && wantsText != isText {
				operator := ":="
				if wantsText {
					operator = "="
				}
				retyped[name], as = wanted[name], append(as, name+operator+value)
			}
		}
		if cluster.HeadersMatch(wanted, retyped) {
			return reason{Kind: "header-type", Exchange: x.Name, Detail: fmt.Sprintf(
				"The binding of %s to %s would match, but text never equals a number or a boolean. It wants --header %s.",
				x.Name, b.Destination, strings.Join(as, " --header "))}
		}
	}
	wants := slice.Map(x.Bindings[:min(len(x.Bindings), 3)], func(b *cluster.Binding) string {
		return b.Destination + " wants " + resource.Pairs(b.Arguments).String()
	})
	if more := len(x.Bindings) - len(wants); more > 0 {
		wants = append(wants, "and there are "+text.Number(more)+" more")
	}
	return reason{Kind: "no-match", Exchange: x.Name, Detail: fmt.Sprintf(
		"%s routes by headers, not by key, and no binding matches these: %s.", x.Name, strings.Join(wants, "; "))}
}
