package cluster

import (
	"regexp"
	"strings"

	"github.com/warren/warren/ops/slice"
)

// ExactPattern writes a pattern that matches these names and no other.
func ExactPattern(names ...string) string {
	return "^(?:" + strings.Join(slice.Map(names, regexp.QuoteMeta), "|") + ")$"
}

// exactNames reads back what ExactPattern wrote, so that a long list of names
// costs one lookup. It returns nil for any other pattern.
func exactNames(source string) map[string]bool {
	const special = `\.+*?()|[]{}^$`
	list, starts := strings.CutPrefix(source, "^(?:")
	list, ends := strings.CutSuffix(list, ")$")
	if !starts || !ends {
		return nil
	}
	names := map[string]bool{}
	var name []byte
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '|':
			names[string(name)], name = true, name[:0]
		case c == '\\' && i+1 < len(list) && strings.IndexByte(special, list[i+1]) >= 0:
			i++
			name = append(name, list[i])
		case strings.IndexByte(special, c) >= 0:
			return nil
		default:
			name = append(name, c)
		}
	}
	names[string(name)] = true
	return names
}
