package cluster

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

const (
	// matchLimit ends a match that backtracks without end.
	matchLimit = 250 * time.Millisecond
	// mostTimeouts stops a runaway pattern from costing matchLimit for each of 100,000 names.
	mostTimeouts = 3
)

// Pattern is a regular expression as the broker reads it: unanchored PCRE over a name's bytes.
// It is safe for concurrent use.
type Pattern struct {
	source   string
	names    map[string]bool // all that match, where the pattern only lists them
	needs    literals
	linear   *regexp.Regexp // where Go's engine can take it: faster, and it cannot run away
	full     *regexp2.Regexp
	latin    *regexp2.Regexp // for names beyond ASCII, where the pattern asks what a letter is
	timeouts atomic.Int32
}

// CompilePattern reads a pattern. The empty one matches every name.
func CompilePattern(source string) (*Pattern, error) {
	widened := bytesAsRunes(source)
	if names := exactNames(widened); names != nil {
		return &Pattern{source: source, names: names}, nil
	}
	relaxed, foreign := markLookarounds(widened)
	if foreign != "" {
		return nil, fmt.Errorf("the pattern %q uses %s, which warren cannot evaluate; write it another way", source, foreign)
	}
	p := &Pattern{source: source, needs: requiredLiterals(relaxed), latin: compileLatin(widened)}
	if p.linear, _ = regexp.Compile(widened); p.linear != nil { // nil for lookarounds and backreferences
		return p, nil
	}
	var err error
	if p.full, err = regexp2.Compile(widened, regexp2.RE2); err != nil {
		return nil, fmt.Errorf("%q is not a valid pattern (%w); write a regular expression such as ^orders", source, err)
	}
	p.full.MatchTimeout = matchLimit
	return p, nil
}

var (
	asksForLetters = regexp.MustCompile(`\\[wWbB]|\[:(?:upper|lower|alpha|alnum|word):\]`)
	letterClasses  = strings.NewReplacer("[:upper:]", `\p{Lu}`, "[:lower:]", `\p{Ll}`, "[:alpha:]", `\p{L}`,
		"[:alnum:]", `\p{L}0-9`, "[:word:]", `\w`, "[:digit:]", "0-9")
)

// compileLatin follows Erlang, which takes bytes for Latin-1: the first byte of "é" is a capital letter to it.
func compileLatin(widened string) *regexp2.Regexp {
	if !asksForLetters.MatchString(widened) {
		return nil
	}
	latin, err := regexp2.Compile(letterClasses.Replace(widened), regexp2.None)
	if err != nil {
		return nil
	}
	latin.MatchTimeout = matchLimit
	return latin
}

// Match reports whether the pattern is found in name. It fails when matching takes too long.
func (p *Pattern) Match(name string) (bool, error) { return p.matchWidened(bytesAsRunes(name)) }

func (p *Pattern) matchWidened(name string) (bool, error) {
	switch {
	case p.source == "":
		return true, nil
	case p.names != nil:
		return p.names[name], nil
	case !p.needs.foundIn(name):
		return false, nil
	case p.latin != nil && !isASCII(name):
		return p.backtrack(p.latin, name)
	case p.linear != nil:
		return p.linear.MatchString(name), nil
	}
	return p.backtrack(p.full, name)
}

func (p *Pattern) backtrack(re *regexp2.Regexp, name string) (bool, error) {
	if p.timeouts.Load() < mostTimeouts {
		if matched, err := re.MatchString(name); err == nil {
			return matched, nil
		}
		p.timeouts.Add(1)
	}
	return false, fmt.Errorf("the pattern %q takes too long to match; simplify it", p.source)
}

func (p *Pattern) String() string { return p.source }

// bytesAsRunes gives each byte a rune of its own, so that "." takes one byte as it does in the broker.
func bytesAsRunes(s string) string {
	if isASCII(s) {
		return s
	}
	runes := make([]rune, len(s))
	for i := range len(s) {
		runes[i] = rune(s[i])
	}
	return string(runes)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
