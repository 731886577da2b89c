package kafka

import (
	"regexp"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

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
