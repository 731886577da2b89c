package messages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/internal/subject/inspect"
)

// filter takes an expression as --where does, or else words to search for.
func (b *browser) filter(typed string) (func(row int) bool, error) {
	where, words, err := b.parse(typed)
	if err != nil {
		return nil, err
	}
	return func(row int) bool {
		m := b.Messages[row]
		if m.Unreadable != "" {
			return where == nil && words == nil
		}
		matches, _ := where.Match(m, b.now) // an action too leaves one on which it cannot be decided
		return matches && !slices.ContainsFunc(words, func(word string) bool { return !b.holds(row, word) })
	}, nil
}

// operators are what only an expression has.
const operators = `"'=<>!&|()[]`

func (b *browser) parse(typed string) (where *inspect.Where, words []string, err error) {
	if strings.TrimSpace(typed) == "" {
		return nil, nil, nil
	}
	where, err = inspect.Compile(typed, b.access)
	if err != nil && !strings.ContainsAny(typed, operators) {
		return nil, strings.Fields(strings.ToLower(typed)), nil
	}
	return where, nil, withoutFlag(err)
}

// holds looks only at what the viewer shows, so that a search cannot guess at what is masked.
func (b *browser) holds(row int, word string) bool {
	const most = 64 << 10
	if b.searched[row] == "" {
		d, s := b.viewer.Document(b.Messages[row], b.now), b.summaries[row]
		body := d.Body
		if d.Encoding != "text" {
			body = string(d.Decoded)
		}
		b.searched[row] = strings.ToLower(fmt.Sprintln(d.Mark, s.Exchange, s.Key, s.Origin, s.Reason, s.Exception, s.Body,
			d.Properties, d.Headers, body[:min(len(body), most)]))
	}
	return strings.Contains(b.searched[row], word)
}

var leadingFlag = regexp.MustCompile(`^--[a-z-]+[:,]? `)

// withoutFlag fits a command's error to the console, where no flag was typed.
func withoutFlag(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(leadingFlag.ReplaceAllString(err.Error(), ""))
}
