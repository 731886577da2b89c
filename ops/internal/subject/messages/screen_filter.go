package messages

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/resource"
)

func (b *browser) check(q resource.Question) error {
	if strings.TrimSpace(q.Field) == "" {
		return errors.New("name a field, such as properties.type, headers.tenant or json.customer.country")
	}
	_, _, err := b.parse(q.Filter)
	if err == nil {
		_, err = b.viewer.Group(nil, fieldOf(q.Field), b.now)
	}
	return withoutFlag(err)
}

// answer takes an expression as --where does, or else words to search for.
func (b *browser) answer(ctx context.Context, q resource.Question) (found resource.Found, err error) {
	where, words, err := b.parse(q.Filter)
	if err != nil {
		return found, withoutFlag(err)
	}
	found.Passes = make([]bool, len(b.Messages))
	for row, m := range b.Messages {
		if ctx.Err() != nil {
			return found, ctx.Err()
		}
		matches, _ := where.Match(m, b.now) // an action too leaves one on which it cannot be decided
		lacks := func(word string) bool { return !strings.Contains(b.searched[row](), word) }
		found.Passes[row] = matches && (where == nil || m.Unreadable == "") && !slices.ContainsFunc(words, lacks)
	}
	if found.Groups = b.groups[q.Field]; found.Groups == nil {
		found.Groups, err = b.group(q.Field)
	}
	return found, err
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
	return where, nil, err
}

// searchable has only what the viewer shows, so that a search cannot guess at what is masked.
func (b *browser) searchable(m *inspect.Message) string {
	const most = 64 << 10
	start := *m
	start.Message = m.Clone()
	start.Body = m.Body[:min(len(m.Body), most)]
	d, s := b.viewer.Document(&start, b.now), b.viewer.Summary(m)
	body := d.Body
	if d.Encoding != "text" {
		body = string(d.Decoded)
	}
	return strings.ToLower(fmt.Sprintln(d.Mark, s.Exchange, s.Key, s.Origin, s.Reason, s.Exception, s.Body,
		d.Properties, d.Headers, body[:min(len(body), most)]))
}

var leadingFlag = regexp.MustCompile(`^--[a-z-]+[:,]? `)

// withoutFlag fits a command's error to the console, where no flag was typed.
func withoutFlag(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(leadingFlag.ReplaceAllString(err.Error(), ""))
}
