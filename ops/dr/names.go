package dr

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// All that warren makes for a pair has a name that starts with prefix.
const (
	prefix = "warren.dr."

	tapPrefix  = prefix + "tap."
	linkPrefix = prefix + "link."
	// overflowQueue gets what a full tap drops, so that an overflow is still seen once it has passed.
	overflowQueue = prefix + "overflow"

	tapsPolicy     = prefix + "taps"
	overflowPolicy = overflowQueue
	asidePolicy    = prefix + "aside"
	holdPrefix     = cluster.HoldPolicyPrefix
	matchPrefix    = prefix + "policy."

	linkUserPrefix = "warren-dr-"
)

// Kind says what a queue of messages that were set aside holds.
type Kind string

// The kinds.
const (
	OldCopy     Kind = "copy"        // the standby's copy at a switchover
	Stale       Kind = "stale"       // the old primary's backlog, probably processed since
	Undelivered Kind = "undelivered" // what never reached the standby
)

var asideName = regexp.MustCompile(`^warren\.dr\.(copy|stale|undelivered)\.\d+\.`)

func tapName(queue string) string  { return fit(tapPrefix + queue) }
func linkName(queue string) string { return fit(linkPrefix + queue) }

func aside(kind Kind, serial int, queue string) string {
	return fit(fmt.Sprintf("%s%s.%d.%s", prefix, kind, serial, queue))
}

// linkUser differs by vhost, so that each pair can renew or drop its own.
func linkUser(vhost string) string { return linkUserPrefix + digest(vhost) }

func ours(name string) bool { return strings.HasPrefix(name, prefix) }

// fit keeps a name within what AMQP allows, with room for a suffix, and apart from others that start alike.
func fit(name string) string {
	const most = 240
	if len(name) <= most {
		return name
	}
	return strings.ToValidUTF8(name[:most-9], "") + "." + digest(name)
}

func digest(s string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(s))) }
