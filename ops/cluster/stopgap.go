package cluster

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// StopgapRecords are the changes that were made for a limited time, each under its ID.
var StopgapRecords = NewRecordKind("stopgap", 1, "a stopgap", func(g Stopgap, id string) bool {
	switch {
	case (g.Policy == nil) == (g.Limit == nil), g.Due.IsZero():
		return false
	case g.Policy != nil:
		return cmp.Or(g.Policy.After, g.Policy.Before) != nil && g.ID() == id
	}
	return (g.Limit.Of == MemoryLimit || g.Limit.Of == DiskLimit) && g.ID() == id
})

// Stopgap is a change to one policy, or to one limit of a node, with all that is needed to undo it.
type Stopgap struct {
	Operator string        `json:"operator"`
	Since    time.Time     `json:"since"`
	Due      time.Time     `json:"due"`
	Policy   *PolicyChange `json:"policy,omitempty"`
	Limit    *LimitChange  `json:"limit,omitempty"`
}

// PolicyChange takes one policy from Before to After, of which nil is absent.
type PolicyChange struct {
	Before *Policy `json:"before,omitempty"`
	After  *Policy `json:"after,omitempty"`
	// Queue is set for a policy that warren made for that one queue.
	Queue string `json:"queue,omitempty"`
	// Settings are what was asked for, in words, by key.
	Settings map[string]string `json:"settings,omitempty"`
}

func (c PolicyChange) PolicyID() PolicyID { return cmp.Or(c.After, c.Before).ID() }

func (c PolicyChange) StopgapID() string {
	id := c.PolicyID()
	return QueueID{id.Vhost, fmt.Sprint(id.Operator, id.Name)}.Digest()[:10]
}

// Touched are the keys whose values it changes.
func (c PolicyChange) Touched() []string {
	return cmp.Or(c.Before, &Policy{}).Definition.Differing(cmp.Or(c.After, &Policy{}).Definition)
}

// The limits of a node.
const (
	MemoryLimit = "memory"
	DiskLimit   = "disk"
)

// LimitChange takes a node's memory watermark or free disk limit from Before to After.
type LimitChange struct {
	Node   string    `json:"node"`
	Of     string    `json:"of"`
	Before Watermark `json:"before"`
	After  Watermark `json:"after"`
}

func (c LimitChange) StopgapID() string { return QueueID{Name: c.Of + " " + c.Node}.Digest()[:10] }

func (c LimitChange) Noun() string {
	if c.Of == MemoryLimit {
		return "memory watermark"
	}
	return "free disk limit"
}

// Limit is the node's memory watermark or free disk limit, in bytes.
func (n Node) Limit(of string) Opt[int64] {
	if of == MemoryLimit {
		return n.MemoryLimit
	}
	return n.DiskLimit
}

// Watermark is a limit of a node. One with a Share is relative to the host's memory, and its Bytes may be unknown.
type Watermark struct {
	Share float64    `json:"share,omitzero"`
	Bytes Opt[int64] `json:"bytes,omitzero"`
}

func (w Watermark) String() string {
	share := strconv.FormatFloat(w.Share*100, 'g', 6, 64) + "% of the host's memory"
	switch {
	case w.Share == 0:
		return text.Bytes(w.Bytes.Value)
	case w.Bytes.Known:
		return text.Bytes(w.Bytes.Value) + " (" + share + ")"
	}
	return share
}

func (g Stopgap) ID() string {
	if g.Policy != nil {
		return g.Policy.StopgapID()
	}
	return g.Limit.StopgapID()
}

// About is the queue, policy or node that was changed.
func (g Stopgap) About() Subject {
	if g.Limit != nil {
		return Subject{Kind: "node", Name: g.Limit.Node}
	}
	id := g.Policy.PolicyID()
	if g.Policy.Queue != "" {
		return Subject{"queue", id.Vhost, g.Policy.Queue}
	}
	return Subject{"policy", id.Vhost, id.Name}
}

// Name is About in words.
func (g Stopgap) Name() string {
	switch about := g.About(); about.Kind {
	case "node":
		return about.Name
	case "policy":
		return "policy " + QueueID{about.Vhost, about.Name}.String()
	default:
		return QueueID{about.Vhost, about.Name}.String()
	}
}

// Words says what was set.
func (g Stopgap) Words() string {
	if g.Limit != nil {
		return g.Limit.Noun() + " " + g.Limit.After.String()
	}
	set := g.Policy.Settings
	return strings.Join(slice.Map(slice.Keys(set), func(key string) string { return key + " " + set[key] }), ", ")
}

// Lapsed says why the stopgap is no longer in force, or is "" if it is or may be.
func (g Stopgap) Lapsed(s *Snapshot) string {
	if c := g.Limit; c != nil {
		node, member := s.Node(c.Node)
		switch now := node.Limit(c.Of); {
		case !s.Has(PartNodes):
		case !member:
			return "the node has left the cluster"
		case !now.Known:
		case c.After.Bytes.Known && now != c.After.Bytes, !c.After.Bytes.Known && now == c.Before.Bytes:
			return "the limit is " + text.Bytes(now.Value) + " now, after a restart or another change"
		}
		return ""
	}
	c, id := g.Policy, g.Policy.PolicyID()
	if _, exists := s.Queue(QueueID{id.Vhost, c.Queue}); c.Queue != "" && !exists && s.Has(PartQueues) {
		return "the queue is gone"
	}
	switch now := s.WithoutAdded(s.FindPolicy(id), c.Before, c.After); {
	case !s.Has(PartPolicies):
	case now.Same(c.Before):
		return "it was undone by other means"
	case now == nil && c.After != nil:
		return "the policy is gone"
	}
	return ""
}

// stopgapRisks gives one risk for the stopgaps that one command made.
func stopgapRisks(s *Snapshot) (risks []Risk) {
	all, _ := StopgapRecords.All(s) // a fault is a risk of its own
	groups := slice.GroupBy(all, func(g Stopgap) string {
		return fmt.Sprint(g.Due.UnixNano(), g.Operator, g.About().Kind, g.About().Vhost, g.Words(), g.Lapsed(s))
	})
	for _, key := range slice.Keys(groups) {
		risks = append(risks, stopgapRisk(s, groups[key]))
	}
	return risks
}

func stopgapRisk(s *Snapshot, group []Stopgap) Risk {
	g, ids := group[0], slice.Map(group, Stopgap.ID)
	end := "`" + text.Command(append([]string{"warren", "end-stopgap"}, ids...)...) + "`"
	if len(ids) > 3 {
		end = "end-stopgap"
	}
	risk := Risk{
		Kind: "stopgap", Severity: Notice, Headline: "stopgap", Action: "end-stopgap",
		Args: map[string][]string{"stopgap": ids},
		Remedy: fmt.Sprintf("%s set it %s, and nothing undoes it by itself. %s does; with --keep it stays for good.",
			g.Operator, g.Since.Local().Format("on 2 Jan at 15:04"), end),
	}
	on, lapsed := g.Name(), g.Lapsed(s)
	if len(group) > 1 {
		on = text.Count(len(group), g.About().Kind)
	}
	for _, one := range group {
		switch about := one.About(); {
		case about.Kind == "node":
			risk.Node = about.Name
		case about.Kind == "queue" && lapsed == "":
			risk.Queues = append(risk.Queues, QueueRisk{QueueID{about.Vhost, about.Name}, one.Words()})
		case lapsed == "":
			risk.Subject = about
		default: // there may be nothing left to open
			risk.Subject = Subject{"stopgap", about.Vhost, one.ID()}
		}
	}
	switch left := g.Due.Sub(s.TakenAt); {
	case lapsed != "":
		risk.Summary = fmt.Sprintf("The stopgap on %s is no longer in force: %s", on, lapsed)
		risk.Remedy = fmt.Sprintf("%s had set %s. %s clears what is left of it.", g.Operator, g.Words(), end)
	case left < 0:
		risk.Kind, risk.Severity, risk.Headline = "stopgap-overdue", Warning, "stopgap overdue"
		risk.Summary = fmt.Sprintf("The stopgap on %s is %s overdue: %s", on, roughly(-left), g.Words())
	default:
		risk.Summary = fmt.Sprintf("A stopgap on %s is due in %s: %s", on, roughly(left), g.Words())
	}
	return risk
}

// roughly keeps a summary from changing every second.
func roughly(d time.Duration) string {
	if d < time.Minute {
		return "under a minute"
	}
	return text.Duration(d.Round(time.Minute))
}
