package cluster

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
)

// literals is text that every match of a pattern holds. Looking for it rules
// out most names some fifty times faster than a regular expression engine.
type literals struct {
	prefix string   // the name starts with it
	oneOf  []string // the name holds one of them; nil says nothing
}

func (l literals) foundIn(name string) bool {
	inName := func(s string) bool { return strings.Contains(name, s) }
	return strings.HasPrefix(name, l.prefix) && (l.oneOf == nil || slices.ContainsFunc(l.oneOf, inName))
}

// trigrams has a bit for each run of three bytes in a text. A name that lacks one
// of a pattern's bits cannot match it, which two instructions can tell.
type trigrams [2]uint64

func (t *trigrams) add(s string) {
	for i := 2; i < len(s); i++ {
		bit := (uint32(s[i-2])<<16 | uint32(s[i-1])<<8 | uint32(s[i])) * 0x9e3779b1 >> 25
		t[bit>>6] |= 1 << (bit & 63)
	}
}

func (t trigrams) lacks(needed trigrams) bool { return needed[0]&^t[0]|needed[1]&^t[1] != 0 }

func (l literals) trigrams() (t trigrams) {
	if t.add(l.prefix); len(l.oneOf) == 1 {
		t.add(l.oneOf[0])
	}
	return t
}

const lookaround = "warren_lookaround"

// patternTokens finds lookarounds and escapes, stepping over quoted text and classes.
var patternTokens = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\]|\(\?<?[=!]`)

// markLookarounds turns lookarounds into named groups, which Go can parse. It also
// returns a PCRE escape, if there is one, that regexp2 would misread as a letter.
func markLookarounds(source string) (marked, foreign string) {
	marked = patternTokens.ReplaceAllStringFunc(source, func(token string) string {
		if token[0] == '(' {
			return "(?P<" + lookaround + ">"
		}
		if len(token) == 2 && token[0] == '\\' && strings.Contains("ghHKNRVX", token[1:]) {
			foreign = token
		}
		return token
	})
	return marked, foreign
}

func requiredLiterals(source string) literals {
	re, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return literals{}
	}
	var found literals
	parts := sequence(re)
	if len(parts) > 1 && parts[0].Op == syntax.OpBeginText && plainLiteral(parts[1]) {
		found.prefix, parts = string(parts[1].Rune), parts[2:]
	}
	found.oneOf = bestLiterals(parts)
	return found
}

// sequence lists what re matches one after another, without lookarounds, which take no text.
func sequence(re *syntax.Regexp) []*syntax.Regexp {
	switch {
	case re.Op == syntax.OpCapture && re.Name == lookaround:
		return nil
	case re.Op == syntax.OpCapture, re.Op == syntax.OpConcat:
		return slice.FlatMap(re.Sub, sequence)
	}
	return []*syntax.Regexp{re}
}

func plainLiteral(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0
}

// bestLiterals picks, among the parts, the choice whose shortest literal is longest.
func bestLiterals(parts []*syntax.Regexp) (best []string) {
	longest := 0
	for _, part := range parts {
		if choice := literalChoice(part); choice != nil {
			shortest := slices.MinFunc(choice, func(a, b string) int { return len(a) - len(b) })
			if len(shortest) > longest {
				best, longest = choice, len(shortest)
			}
		}
	}
	return best
}

func literalChoice(re *syntax.Regexp) (choice []string) {
	switch {
	case plainLiteral(re):
		return []string{string(re.Rune)}
	case re.Op == syntax.OpPlus:
		return bestLiterals(sequence(re.Sub[0]))
	case re.Op == syntax.OpAlternate:
		for _, branch := range re.Sub {
			some := bestLiterals(sequence(branch))
			if some == nil {
				return nil
			}
			choice = append(choice, some...)
		}
	}
	return choice
}
