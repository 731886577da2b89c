package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
	"weak"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
	"github.com/warren/warren/ops/text"
)

// Viewer shows messages as far as a context allows. Nothing of a message may be shown by any other way.
// It is safe for concurrent use, and remembers what it drew last, so a screen should keep one.
type Viewer struct {
	rules     rules
	summaries memo[Summary]
	drawings  memo[*drawing]
}

func NewViewer(access config.Access) *Viewer {
	return &Viewer{rules: rulesOf(access), summaries: memo[Summary]{most: 20_000}, drawings: memo[*drawing]{most: 16}}
}

// memo remembers something of at most so many messages, without keeping them alive.
type memo[T any] struct {
	most  int
	mutex sync.Mutex
	known map[weak.Pointer[Message]]T
}

func (c *memo[T]) get(m *Message, compute func(*Message) T) T {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := weak.Make(m)
	value, known := c.known[key]
	if !known {
		if c.known == nil || len(c.known) >= c.most {
			c.known = map[weak.Pointer[Message]]T{}
		}
		value = compute(m)
		c.known[key] = value
	}
	return value
}

// shown is a body for the eye: of about limit bytes at most, and without secrets.
func (v *Viewer) shown(m *Message, limit int) *body {
	b := v.rules.body(m, limit)
	if len(b.content) > limit {
		b.content, b.partial = prefix(b.content, limit), cmp.Or(b.partial, errTooLarge)
	}
	if b.structured() {
		b.content, _ = secrets.body(m, b.content)
	}
	return b
}

func (v *Viewer) task(m *Message, b *body) (task, bool) {
	if b.structured() {
		return taskOf(v.rules.headers(m), rawJSON(b.content))
	}
	return taskOf(v.rules.headers(m), "")
}

// unreadable is the format of a message of which only the route and the size are known.
const unreadable = "unreadable"

// Summary is the cells of a message's row. Its position, size and age are the Message's own.
type Summary struct {
	Exchange, Key             string
	Origin, Reason, Exception string
	// Format is such as "json" or "gzip, text", and Body the start of the decoded body.
	Format, Body string
}

// Summary is cheap enough for each frame.
func (v *Viewer) Summary(m *Message) Summary { return v.summaries.get(m, v.summarize) }

func (v *Viewer) summarize(m *Message) Summary {
	const decoded, long = 4 << 10, 160
	if m.Unreadable != "" {
		return Summary{Exchange: m.From.Exchange, Key: m.From.Key, Format: unreadable, Body: "(" + m.Unreadable + ")"}
	}
	f, b := v.rules.failure(m), v.shown(m, decoded)
	var preview string
	if t, isTask := v.task(m, b); isTask {
		preview = t.call(long)
	} else if b.kind == kindBinary || b.kind == kindPickle {
		preview = shorten(fmt.Sprintf("% x", b.content[:min(len(b.content), 17)]), 16*3)
	} else {
		preview = shorten(oneLine(b.content), long)
	}
	brief := func(s string) string { return strings.Clone(shorten(s, long)) } // a part would keep the whole alive
	return Summary{
		Exchange: m.From.Exchange, Key: m.From.Key, Origin: strings.Clone(f.Origin), Reason: brief(f.Reason),
		Exception: brief(f.exception()), Format: b.format(), Body: strings.Clone(preview),
	}
}

// Line is a message in one line, for a list or a plan's sample.
func (v *Viewer) Line(m *Message, now time.Time) text.Line {
	const long = 80
	s, age := v.Summary(m), m.Age(now)
	return text.Facts(
		text.Dim.Textf("#%d", m.Position), text.Plain(s.Key),
		text.JoinWith(" ", text.Warn.Text(s.Reason), text.Labelled("in", text.Plain(s.Origin))),
		text.Plain(shorten(s.Exception, long)), text.Dim.If(age.Known, text.Duration(age.Value.Truncate(time.Second))),
		text.Dim.Text(text.Bytes(m.Length)), text.Plain(shorten(s.Body, long)).Or(s.Format),
	)
}

// Editable gives the body for an editor, whose file should end in extension, or says why it cannot be edited.
// What the editor saves is the new body, byte for byte.
func (v *Viewer) Editable(m *Message) (body, extension string, err error) {
	b := v.rules.body(m, inflate.Most)
	switch {
	case b.withheld != nil:
		return "", "", b.withheld
	case b.masked:
		return "", "", errors.New("this context masks fields of its body")
	case m.Cut():
		return "", "", errCut
	case len(b.layers) > 0 || b.kind != kindJSON && b.kind != kindText && b.kind != kindEmpty || !utf8.Valid(m.Body):
		return "", "", fmt.Errorf("its body is not plain UTF-8 text (%s); make the new one in a file, and give that to "+
			"`replay --mark MARK --body @FILE`", b.format())
	case b.kind == kindJSON || declaredBy(m).is("json"):
		return string(m.Body), ".json", nil
	case declaredBy(m).is("xml"):
		return string(m.Body), ".xml", nil
	}
	return string(m.Body), ".txt", nil
}
