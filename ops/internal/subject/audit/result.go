package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

type Severity string

const (
	Block Severity = "block" // the move fails or loses data
	Warn  Severity = "warn"
	Info  Severity = "info"
)

func (s Severity) rank() int { return slices.Index([]Severity{Block, Warn, Info}, s) }

// Verdict is what stands between a queue and being a quorum queue.
type Verdict string

const (
	Ready       Verdict = "ready"
	NeedsFix    Verdict = "needs-fix"
	NeedsClient Verdict = "needs-client-change"
	KeepClassic Verdict = "keep-classic"
	Replicated  Verdict = "replicated"
)

type verdictWords struct {
	Verdict
	tone        text.Tone
	short, long string
}

// verdicts has the one that needs most work first.
var verdicts = []verdictWords{
	{NeedsClient, text.Bad, "client change", "needs a client change"},
	{NeedsFix, text.Warn, "ready after a fix", "ready once warren has changed something"},
	{Ready, text.Good, "ready", "ready to become a quorum queue"},
	{KeepClassic, text.Dim, "keep classic", "better left classic"},
	{Replicated, text.Dim, "replicated", "already replicated"},
}

func (v Verdict) rank() int {
	return slices.IndexFunc(verdicts, func(w verdictWords) bool { return w.Verdict == v })
}

// Result is what an audit found. WriteTo gives its JSON.
type Result struct {
	Source            string             `json:"source"`
	Version           cluster.Version    `json:"version"`
	Target            cluster.Version    `json:"target"`
	Summary           Summary            `json:"summary"`
	Route             Route              `json:"route"`
	MirroringPolicies []cluster.PolicyID `json:"mirroring_policies"`
	NotChecked        []NotChecked       `json:"not_checked"`
	Advisories        Advisories         `json:"advisories"`
	Queues            []Queue            `json:"-"`
	// Groups gather the findings that are alike, the worst first.
	Groups []Group `json:"-"`
	// live is false for a definitions file, and vhost is the one audited, if not all were.
	live  bool
	vhost string
}

// Advisories says how recent warren's knowledge of defects and security advisories is.
type Advisories struct {
	Date string `json:"date"`
	// Recommended is the first release that none of them affects.
	Recommended cluster.Version `json:"recommended"`
}

func (a Advisories) String() string {
	return fmt.Sprintf("Advisories as of %s: RabbitMQ %s clears them all", a.Date, a.Recommended)
}

type Summary struct {
	Queues    int             `json:"queues"`
	Mirrored  int             `json:"mirrored"`
	Exchanges int             `json:"exchanges"`
	Bindings  int             `json:"bindings"`
	Policies  int             `json:"policies"`
	Verdicts  map[Verdict]int `json:"verdicts"`
	Block     int             `json:"block"`
	Warn      int             `json:"warn"`
	Info      int             `json:"info"`
}

type Queue struct {
	cluster.QueueID
	Type     cluster.QueueType `json:"type"`
	Policy   string            `json:"policy,omitempty"`
	Mirrored bool              `json:"mirrored"`
	Verdict  Verdict           `json:"verdict"`
	// Rules are those that found something about the queue.
	Rules []string `json:"rules,omitempty"`
}

type Kind string

// A finding may also be about an "operator policy", or another part of a file.
const (
	AboutQueue    Kind = "queue"
	AboutPolicy   Kind = "policy"
	AboutVhost    Kind = "vhost"
	AboutNode     Kind = "node"
	AboutClient   Kind = "client"
	AboutFlag     Kind = "feature flag"
	AboutCluster  Kind = "cluster"
	AboutExchange Kind = "exchange"
	AboutBinding  Kind = "binding"
	AboutPlugin   Kind = "plugin"
	AboutNotice   Kind = "security advisory"
)

type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Kind     Kind     `json:"kind"`
	Vhost    string   `json:"vhost"`
	Name     string   `json:"name"`
	// Message is the group's Summary followed by Detail.
	Message string  `json:"message"`
	Fix     string  `json:"fix"`
	Client  *Client `json:"client,omitempty"`
	// Detail is what sets this finding apart from those like it.
	Detail string `json:"-"`
}

func (f Finding) Subject() string {
	if f.Vhost == "" || f.Kind == AboutVhost || f.Kind == AboutClient {
		return f.Name
	}
	return cluster.QueueID{Vhost: f.Vhost, Name: f.Name}.String()
}

// Client tells whose application a finding is about.
type Client struct {
	Connection string `json:"connection"`
	Name       string `json:"name,omitempty"` // the one that the client gave itself
	User       string `json:"user"`
	Host       string `json:"host"`
	Library    string `json:"library"`
}

func (c *Client) String() string {
	connection := c.Connection
	if c.Name != "" {
		connection = fmt.Sprintf("%q (%s)", c.Name, c.Connection)
	}
	return fmt.Sprintf("connection %s, user %s, host %s, library %s",
		connection, cmp.Or(c.User, "unknown"), cmp.Or(c.Host, "unknown"), cmp.Or(c.Library, "unknown"))
}

// Group is the findings of one rule that read alike.
type Group struct {
	Rule     string
	Severity Severity
	Kind     Kind
	Summary  string
	Fix      string
	// Fixable is true when `warren fix` has a plan for these findings.
	Fixable  bool
	Findings []Finding
}

// NotChecked is a rule, or part of one, whose data was missing.
type NotChecked struct {
	Rule   string `json:"rule"`
	What   string `json:"what"`
	Reason string `json:"reason"`
}

func (r *Result) Blocked() bool { return r.Summary.Block > 0 }

func (r *Result) Of(rule string) (findings []Finding) {
	for _, g := range r.Groups {
		if g.Rule == rule {
			findings = append(findings, g.Findings...)
		}
	}
	return findings
}
