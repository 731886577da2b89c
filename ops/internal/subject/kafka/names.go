package kafka

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxName is Kafka's limit on a topic's name.
const maxName = 249

// nameRegistry hands out topic or group names that Kafka can tell apart. It holds each one's owner by its folded name.
type nameRegistry map[string]string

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
func (n nameRegistry) pin(name, owner string) error {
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
func (n nameRegistry) orMake(chosen, vhost string, parts ...string) string {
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
