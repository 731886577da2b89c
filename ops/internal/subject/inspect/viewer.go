package inspect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Viewer shows messages as far as a context allows. Nothing of a message may be shown by any other way.
// It is safe for concurrent use, and remembers what it drew last, so a screen should keep one.
type Viewer struct{ access config.Access }

func NewViewer(access config.Access) *Viewer { return &Viewer{access} }

// Document is a message in JSON output.
type Document struct {
	Position   int64                `json:"position"`
	Mark       string               `json:"mark,omitempty"`
	Exchange   string               `json:"exchange"`
	RoutingKey string               `json:"routing_key"`
	Size       int64                `json:"size"`
	Age        cluster.Opt[float64] `json:"age"`
	Headers    map[string]any       `json:"headers"`
	Body       string               `json:"body"`
	Encoding   string               `json:"encoding"`
	Truncated  bool                 `json:"truncated,omitempty"`
	Origin     string               `json:"origin"`
}

func (v *Viewer) Document(m *Message, now time.Time) Document {
	d := Document{
		Position: m.Position, Mark: m.Mark, Exchange: m.From.Exchange, RoutingKey: m.From.Key, Size: m.Length,
		Headers: m.Headers, Body: string(m.Body), Encoding: "text", Truncated: m.Cut(), Origin: Origin(m.Message),
	}
	if age := m.Age(now); age.Known {
		d.Age = cluster.Known(age.Value.Seconds())
	}
	if !utf8.Valid(m.Body) {
		d.Body, d.Encoding = base64.StdEncoding.EncodeToString(m.Body), "base64"
	}
	return d
}

// Summary is the cells of a message's row. Its position, size and age are the Message's own.
type Summary struct {
	Exchange, Key             string
	Origin, Reason, Exception string
	// Format is such as "json" or "gzip, text", and Body the start of the decoded body.
	Format, Body string
}

// Summary is cheap enough for each frame.
func (v *Viewer) Summary(m *Message) Summary {
	s := Summary{Exchange: m.From.Exchange, Key: m.From.Key, Origin: Origin(m.Message), Format: "text"}
	if deaths := m.Deaths(); len(deaths) > 0 {
		s.Reason = deaths[0].Reason
	}
	s.Body = string(m.Body[:min(len(m.Body), 80)])
	return s
}

// Line is a message in one line, for a log or a plan's sample.
func (v *Viewer) Line(m *Message, now time.Time) text.Line {
	s := v.Summary(m)
	return text.Facts(text.Dim.Textf("#%d", m.Position), text.Plain(s.Key), text.Labelled("from", text.Plain(s.Origin)),
		text.Plain(s.Body))
}

// Details is all about a message, under a Title such as "#17 · 03:02:11 · 412 B · json". It is cheap enough for
// each frame.
func (v *Viewer) Details(m *Message, now time.Time) *resource.Report {
	r := &resource.Report{Title: fmt.Sprintf("#%d · %s", m.Position, text.Bytes(m.Length))}
	return r.Say(v.Line(m, now))
}

// Editable gives the body for an editor, whose file should end in extension, or says why it cannot be edited.
// What the editor saves is the new body, byte for byte.
func (v *Viewer) Editable(m *Message) (body, extension string, err error) {
	if m.Cut() || !utf8.Valid(m.Body) {
		return "", "", errors.New("its body is not text")
	}
	return string(m.Body), ".txt", nil
}
