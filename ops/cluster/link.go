package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/text"
)

// LinkKind is a resource.Kind too.
type LinkKind string

const (
	ShovelLink     LinkKind = "shovel"
	FederationLink LinkKind = "federation-link"
)

// The states of a link. The broker's others, "terminated", "error" and "shutdown", are those of one that has failed.
const (
	LinkRunning  = "running"
	LinkFlow     = "flow"    // running, as fast as its destination lets it
	LinkBlocked  = "blocked" // connected, to a destination that has an alarm
	LinkStarting = "starting"
	// The rest are warren's words.
	LinkStopped    = "not running" // defined, with no status
	LinkFlapping   = "flapping"    // running, and each time anew
	LinkDeleted    = "deleted"     // a status that has outlived its shovel
	LinkUnused     = "unused"      // an upstream without a link
	LinkNoUpstream = "no upstream" // a policy names an upstream that does not exist
	LinkUnknown    = "unknown"     // the broker does not tell this user
)

// LinkAlive reports whether a link in that state is connected at both ends.
func LinkAlive(state string) bool {
	return state == LinkRunning || state == LinkFlow || state == LinkBlocked
}

// LinkFault is the kind of thing that keeps a link down, where that is known.
type LinkFault string

const (
	FaultLogin   LinkFault = "login"
	FaultAccess  LinkFault = "access"  // to a vhost, or to something in it
	FaultMissing LinkFault = "missing" // a queue or exchange is absent, or not as the link declares it
	FaultNetwork LinkFault = "network"
	FaultTLS     LinkFault = "tls"
)

// Link is a shovel, or the federation of one exchange or queue from one upstream, whose Name it has.
type Link struct {
	Kind  LinkKind `json:"kind"`
	Vhost string   `json:"vhost"`
	Name  string   `json:"name"`
	State string   `json:"state"`
	// Down is true for a link that should move messages and does not. It has a risk.
	Down bool `json:"down"`
	// Reason is the broker's, and Cause what warren found beyond it.
	Reason string    `json:"reason"`
	Cause  string    `json:"cause,omitempty"`
	Fault  LinkFault `json:"fault,omitempty"`
	Node   string    `json:"node,omitempty"`
	// Since is when it came into State, by the clock and time zone of its node.
	Since time.Time `json:"since,omitzero"`

	Source      LinkEnd `json:"source"`
	Destination LinkEnd `json:"destination"`

	// Defined is false where the definition was not read. All that is optional below comes from it.
	Defined        bool       `json:"defined"`
	Static         bool       `json:"static,omitzero"`
	AckMode        string     `json:"ack_mode,omitempty"`
	DeleteAfter    string     `json:"delete_after,omitempty"`
	ReconnectDelay Opt[int64] `json:"reconnect_delay"` // in seconds; 0 is never
	Prefetch       Opt[int64] `json:"prefetch"`
	Forwarded      Opt[int64] `json:"forwarded"` // since it connected; shovels on 4.x only
	// Policies are those that name a federation link's upstream, and ID is the broker's for the link.
	Policies []string `json:"policies,omitempty"`
	ID       string   `json:"id,omitempty"`

	// Starts counts the readings that found it running anew, since one last found it still running.
	Starts int `json:"-"`
	// LogReadAt is when its node's log was last searched for the Cause.
	LogReadAt time.Time `json:"-"`
}

// LinkEnd is where a link reads or delivers.
type LinkEnd struct {
	URIs     []string `json:"uris"` // redacted
	Protocol string   `json:"protocol,omitempty"`
	// Local is true if it is known to be on the cluster that runs the link.
	Local    bool   `json:"local"`
	Vhost    string `json:"vhost,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Exchange string `json:"exchange,omitempty"`
	// Address is that of AMQP 1.0, if it is neither a queue's nor an exchange's.
	Address string `json:"address,omitempty"`
}

// LocalQueue is the queue of this cluster at that end, if there is one.
func (e LinkEnd) LocalQueue() (QueueID, bool) {
	return QueueID{Vhost: e.Vhost, Name: e.Queue}, e.Local && e.Queue != ""
}

// Links are the shovels and federation links. Shovels that PartShovelLinks has not read are not among them.
func (s *Snapshot) Links() []Link { return slices.Concat(s.ShovelLinks, s.FederationLinks) }

func (l *Link) Alive() bool { return LinkAlive(l.State) }

// Title is "shovel shop/orders" or "federation from shop/eu".
func (l *Link) Title() string {
	switch name := (QueueID{Vhost: l.Vhost, Name: l.Name}).String(); {
	case l.Static:
		return "static shovel " + l.Name
	case l.Kind == ShovelLink:
		return "shovel " + name
	default:
		return "federation from " + name
	}
}

// DownWord is "down", "blocked" or "flapping", for a link that is Down.
func (l *Link) DownWord() string {
	if l.State == LinkBlocked || l.State == LinkFlapping {
		return l.State
	}
	return "down"
}

// Why is the best that is known of why the link is in its state.
func (l *Link) Why() string {
	if l.Cause != "" && l.FailsToConnect() {
		return l.Cause + " (" + l.Reason + ")"
	}
	return cmp.Or(l.Cause, l.Reason)
}

// FailedToConnect starts the reason that the broker gives for a wrong password and a dead host alike.
const FailedToConnect = "failed to connect to "

func (l *Link) FailsToConnect() bool { return strings.HasPrefix(l.Reason, FailedToConnect) }

// OfDR and OfMove tell the shovels that warren made.
func (l *Link) OfDR() bool {
	return l.Kind == ShovelLink && strings.HasPrefix(l.Name, DRPrefix)
}
func (l *Link) OfMove() bool { return l.Kind == ShovelLink && strings.HasPrefix(l.Name, ShovelPrefix) }

// Retries reports whether the broker is known to try a link that is down again, and soon.
func (l *Link) Retries() bool {
	const soon = 60
	// 3.13 drops the status of some shovels between their attempts, which then show only in the log.
	seen := l.State != LinkStopped || l.Cause != "" || l.FailsToConnect()
	return seen && l.ReconnectDelay.Value > 0 && l.ReconnectDelay.Value <= soon
}

// RestartMayHelp is true for a shovel that is down, that the broker does not try again, and whose fault may have
// passed.
func (l *Link) RestartMayHelp() bool {
	return l.Kind == ShovelLink && l.Down && l.Defined && !l.OfMove() && !l.Retries() && l.State != LinkBlocked &&
		(l.Fault == "" || l.Fault == FaultNetwork)
}

// Remedy says what to do about a link that is down.
func (l *Link) Remedy() string {
	switch {
	case l.OfDR():
		return "It is a link of warren's to a standby: see `warren dr status`, or the DR screen."
	case l.OfMove():
		return "It belongs to a move of warren's: resume that run or roll it back, under Runs."
	case l.State == LinkNoUpstream:
		return "Define the upstream, or correct its name in the policy."
	case l.State == LinkBlocked:
		return "Clear the memory or disk alarm on the destination; the link then goes on by itself."
	}
	fix := map[LinkFault]string{
		FaultLogin:   "Correct the user or password in its URI, or that user on the broker.",
		FaultAccess:  "Correct the vhost in its URI, or give its user permissions there.",
		FaultMissing: "Declare what it names, or correct its definition.",
		FaultNetwork: "Check that the host in its URI is up, and that this cluster's nodes can reach that port.",
		FaultTLS:     "Check the certificates, and the TLS options in its URI: their paths are on this cluster's nodes.",
		"": "Check the address, password and vhost in its URIs; the log of " + cmp.Or(l.Node, "its node") +
			" says more.",
	}[l.Fault]
	switch {
	case l.Retries():
		return fix + " The broker tries it again every " + text.Duration(time.Duration(l.ReconnectDelay.Value)*time.Second) +
			", so it needs no restart."
	case l.RestartMayHelp() && l.Fault == "":
		return "The broker is not trying it again: start it with restart-shovel."
	case l.RestartMayHelp():
		return "The broker is not trying it again: start it with restart-shovel. If that fails, " + text.LowerFirst(fix)
	case l.Kind == ShovelLink && l.Defined:
		return fix + " Then start it with restart-shovel, unless you changed its definition."
	}
	return fix
}
