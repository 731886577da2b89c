package dr

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// All that warren makes for a pair has a name that starts with prefix.
const (
	prefix = cluster.DRPrefix

	tapPrefix  = prefix + "tap."
	linkPrefix = prefix + "link."
	// proofPrefix is for the shovels that show, for a moment, where an address leads.
	proofPrefix = prefix + "proof."
	// A link's exchange, a held queue and a catch are on the standby; see buffers.go.
	linkExchangePrefix = prefix + "into."
	heldPrefix         = prefix + "held."
	catchPrefix        = prefix + "catch."
	// processedPrefix is for the queue that keeps processed copies for some minutes; see trimmer.go.
	processedPrefix = prefix + "processed."
	// overflowQueue gets what a full tap drops, so that an overflow is still seen once it has passed.
	overflowQueue = prefix + "overflow"

	tapsPolicy     = prefix + "taps"
	overflowPolicy = overflowQueue
	heldPolicy     = prefix + "held"
	holdPrefix     = cluster.HoldPolicyPrefix
	matchPrefix    = prefix + "policy."
	stopgapPrefix  = prefix + "stopgap."

	linkUserPrefix = "warren-dr-"

	longestName = 240
)

func tapName(queue string) string  { return fitName(tapPrefix + queue) }
func linkName(queue string) string { return fitName(linkPrefix + queue) }
func heldName(queue string) string { return fitName(heldPrefix + queue) }
func catchName(mode Mode) string   { return catchPrefix + string(mode) }

func (r *pairRecord) processedName() string { return processedPrefix + strconv.Itoa(r.Began) }

func linkExchangeName(q protected) string {
	return fitName(linkExchangePrefix + string(q.Mode) + "." + q.Name)
}

// linkSource is the primary's queue that a link reads.
func linkSource(queue string, mode Mode) string {
	if mode == Copy {
		return tapName(queue)
	}
	return queue
}

// linkUser differs by vhost, so that each pair can renew or drop its own.
func linkUser(vhost string) string { return linkUserPrefix + digest(vhost) }

func isLinkUser(name string) bool { return strings.HasPrefix(name, linkUserPrefix) }
func isTap(name string) bool      { return strings.HasPrefix(name, tapPrefix) }
func ours(name string) bool       { return strings.HasPrefix(name, prefix) }

// fitName keeps a name within what AMQP allows, with room for a suffix, and apart from others that start alike.
func fitName(name string) string {
	if len(name) <= longestName {
		return name
	}
	return strings.ToValidUTF8(name[:longestName-9], "") + "." + digest(name)
}

func digest(s string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(s))) }
