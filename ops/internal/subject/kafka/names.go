package kafka

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// maxName is Kafka's limit on a topic's name.
const maxName = 249

// names hands out topic or group names that Kafka can tell apart. It holds each one's owner by its folded name.
type names map[string]string

// fold makes equal what Kafka treats as equal: "." and "_" share a metric name, and a broker's disk may ignore case.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", ".")) }

func legalRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' || r == '-'
}

func legalName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxName && !strings.HasPrefix(name, "__") &&
		!strings.ContainsFunc(name, func(r rune) bool { return !legalRune(r) })
}

// pin reserves a name that the map file or a move under way has chosen.
func (n names) pin(name, owner string) error {
	if !legalName(name) {
		return fmt.Errorf("%s is given the name %q; use 1 to %d letters, digits, '.', '_' and '-', not starting with '__'",
			owner, name, maxName)
	}
	if other := n[fold(name)]; other != "" && other != owner {
		return fmt.Errorf("%s and %s are both named %q, as Kafka reads names ('.' equals '_'); rename one",
			other, owner, name)
	}
	n[fold(name)] = owner
	return nil
}

// orMake is the chosen name, or else the parts joined with dots.
// One that had to be altered, or is taken, ends in a hash of its parts.
func (n names) orMake(chosen, vhost string, parts ...string) string {
	if chosen != "" {
		return chosen
	}
	plain := qualified(vhost, parts...)
	name := plain
	for attempt := 0; !legalName(name) || n[fold(name)] != ""; attempt++ {
		stem := sanitised(plain)
		name = stem[:min(len(stem), maxName-9)] + "-" + digest(append([]string{fmt.Sprint(attempt), vhost}, parts...)...)
	}
	n[fold(name)] = "a made-up name"
	return name
}

func qualified(vhost string, parts ...string) string {
	if vhost == "/" {
		return strings.Join(parts, ".")
	}
	return vhost + "." + strings.Join(parts, ".")
}

func sanitised(name string) string {
	legal := strings.Trim(strings.Map(func(r rune) rune {
		if legalRune(r) {
			return r
		}
		return '-'
	}, name), "._-")
	return cmp.Or(legal, "x")
}

// digest is eight hex digits that depend on every part, and on where each ends.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:4])
}

// randomPart finds what brokers and client libraries put into the name of a queue that belongs to one instance.
var randomPart = regexp.MustCompile(`^(?:amq\.gen-|spring\.gen-|stomp-subscription-)([\w-]{22})$|` +
	`\.anonymous\.([\w-]{22})$|` +
	`(?i)([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})|(?:^|[^0-9a-z])([0-9a-f]{12,})(?:$|[^0-9a-z])`)

const shortestRandomPart = 12

// splitInstance returns a name with * for its random part, and that part.
func splitInstance(name string) (pattern, instance string, ok bool) {
	if !mayBeRandom(name) {
		return name, "", false
	}
	at := randomPart.FindStringSubmatchIndex(name)
	for i := 2; i < len(at); i += 2 {
		// A run of digits alone is more likely a customer's number or a date.
		if from, to := at[i], at[i+1]; from >= 0 && strings.Trim(name[from:to], "0123456789") != "" {
			return name[:from] + "*" + name[to:], name[from:to], true
		}
	}
	return name, "", false
}

// mayBeRandom spares most names the regular expression.
func mayBeRandom(name string) bool {
	run := 0
	for _, c := range []byte(name) {
		if run++; !strings.ContainsRune("0123456789abcdefABCDEF", rune(c)) {
			run = 0
		}
		if run == shortestRandomPart {
			return true
		}
	}
	return strings.Contains(name, ".gen-") || strings.Contains(name, ".anonymous.") || strings.HasPrefix(name, "stomp-")
}

func instanceOf(q *cluster.Queue) (pattern, instance string, ok bool) {
	if pattern, instance, ok = splitInstance(q.Name); !ok && q.Exclusive {
		return "*", q.Name, true
	}
	return pattern, instance, ok
}

const undoTheEdit = "undo the edit, or run `warren kafka rollback` first"

// pinChoices reserves the names that moves under way and the map file have chosen, before any is made up.
func (l *layoutBuilder) pinChoices() error {
	for _, m := range l.records {
		if err := l.pinMove(m); err != nil {
			return plan.BadInput("in the record of the move of %s, %w", m.label(), err)
		}
	}
	if l.in.Map == nil {
		return nil
	}
	l.Settings = l.in.Map.Topics
	for _, choice := range l.in.Map.Exchanges {
		if err := l.pinExchange(choice); err != nil {
			return plan.BadInput("in the map file, %w", err)
		}
	}
	for _, choice := range l.in.Map.Groups {
		if err := l.pinGroup(cluster.QueueID{Vhost: choice.Vhost, Name: choice.Queue}, choice.Name); err != nil {
			return plan.BadInput("in the map file, %w", err)
		}
	}
	return nil
}

func (l *layoutBuilder) pinMove(m *moveRecord) error {
	for _, name := range m.exchangeNames() {
		routes := m.Exchanges[name]
		if err := l.pinRoutes(label(m.Vhost, name), routes); err != nil {
			return err
		}
		if x := l.exchange(m.Vhost, name); x != nil && len(routes.topics()) > 0 {
			routes.Keys = maps.Clone(routes.Keys)
			x.Routes, x.frozen = routes, name != ""
		}
	}
	for _, c := range m.cuts {
		if err := l.pinGroup(c.queue(), c.Group); err != nil {
			return err
		}
		if c.Backlog != "" {
			l.topicNames[fold(c.Backlog)] = "the backlog of " + c.queue().String()
		}
	}
	return nil
}

func (l *layoutBuilder) pinRoutes(exchange string, routes Routes) error {
	if routes.Other != "" {
		if err := l.topicNames.pin(routes.Other, "the topic of "+exchange); err != nil {
			return err
		}
	}
	for _, key := range slice.Keys(routes.Keys) {
		if topic := routes.Keys[key]; topic != "" {
			if err := l.topicNames.pin(topic, fmt.Sprintf("the topic for key %q of %s", key, exchange)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *layoutBuilder) pinExchange(choice MapExchange) error {
	name := cluster.ExchangeName(choice.Name)
	wanted := Routes{Keys: choice.Keys, Other: choice.Topic, PartitionBy: choice.PartitionBy}
	x := l.exchange(choice.Vhost, name)
	switch {
	case x == nil && l.coversVhost(choice.Vhost) && l.records.of(choice.Vhost, name) == nil:
		return l.unknown("exchange " + label(choice.Vhost, name))
	case x == nil:
	case len(choice.Keys) > 0 && !byKey(x.table):
		return fmt.Errorf("%s lists keys, but a %s exchange does not route by key; remove them", x.label(), x.Type)
	case name == "" && choice.Topic != "":
		return fmt.Errorf("%s has a topic, but the default exchange has one for each queue; list queues under keys",
			x.label())
	case choice.Group != "" && !sharesOut(x.table):
		return fmt.Errorf("%s has a group, but the queues of a %s exchange share none; name each in a [[group]]",
			x.label(), x.Type)
	case x.frozen && !x.Routes.includes(wanted):
		return fmt.Errorf("%s has other topics or keys than it is bridged with; %s", x.label(), undoTheEdit)
	default:
		x.choice = choice
	}
	if choice.Group != "" {
		if err := l.groupNames.pin(choice.Group, "the shared group of "+label(choice.Vhost, name)); err != nil {
			return err
		}
	}
	return l.pinRoutes(label(choice.Vhost, name), wanted)
}

// includes reports whether r agrees with all that wanted states.
func (r Routes) includes(wanted Routes) bool {
	for key, topic := range wanted.Keys {
		if have, ok := r.Keys[key]; !ok || cmp.Or(topic, have) != have {
			return false
		}
	}
	return cmp.Or(wanted.Other, r.Other) == r.Other && cmp.Or(wanted.PartitionBy, r.PartitionBy) == r.PartitionBy
}

func (l *layoutBuilder) pinGroup(queue cluster.QueueID, name string) error {
	g, found := l.groups[queue]
	retired := func(m *moveRecord) bool { return m.Vhost == queue.Vhost && m.cutOf(queue.Name) != nil }
	switch {
	case !found && l.coversVhost(queue.Vhost) && !slices.ContainsFunc(l.records, retired):
		return l.unknown("queue " + queue.String())
	case name == "":
		return nil
	case found && g.Group != "" && g.Group != name:
		return fmt.Errorf("the queue %s was cut to the group %s, not %s; %s", queue, g.Group, name, undoTheEdit)
	case found:
		g.Group = name
	}
	if x := l.mayShare[queue]; x != nil {
		return l.groupNames.pin(name, "a group behind "+x.label())
	}
	return l.groupNames.pin(name, "the group of "+queue.String())
}

func (l *layoutBuilder) unknown(what string) error {
	return fmt.Errorf("the %s is listed, but %s has none of that name; correct or remove the entry", what, l.Source)
}

// coversVhost is false for a vhost that was left out, whose entries in the map file only reserve their names.
func (l *layoutBuilder) coversVhost(vhost string) bool {
	return l.in.Vhost == "" || l.in.Vhost == vhost
}
