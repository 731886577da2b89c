package kafka

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/warren/warren/ops/cluster"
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
		strings.IndexFunc(name, func(r rune) bool { return !legalRune(r) }) < 0
}

// pin reserves a name that the map file or a move under way has chosen.
func (n names) pin(name, owner string) error {
	if !legalName(name) {
		return fmt.Errorf("%s is given the name %q; use 1 to %d letters, digits, '.', '_' and '-', not starting with '__'",
			owner, name, maxName)
	}
	if other, taken := n[fold(name)]; taken && other != owner {
		return fmt.Errorf("%s and %s are both named %q, as Kafka reads names ('.' equals '_'); rename one",
			other, owner, name)
	}
	n[fold(name)] = owner
	return nil
}

// make joins the parts with dots. A name that had to be altered, or is taken, ends in a hash of its parts.
func (n names) make(vhost string, parts ...string) string {
	plain := qualified(vhost, parts...)
	name := plain
	for attempt := 0; !legalName(name) || n.taken(name); attempt++ {
		stem := sanitised(plain)
		name = stem[:min(len(stem), maxName-9)] + "-" + digest(append([]string{fmt.Sprint(attempt), vhost}, parts...)...)
	}
	n[fold(name)] = ""
	return name
}

func (n names) taken(name string) bool {
	_, taken := n[fold(name)]
	return taken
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

// instanceOf reports whether a queue belongs to one instance of a service.
func instanceOf(q *cluster.Queue) (pattern, instance string, ok bool) {
	if pattern, instance, ok = splitInstance(q.Name); !ok && q.Exclusive {
		return "*", q.Name, true
	}
	return pattern, instance, ok
}
