package inspect

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/text"
)

// documentBytes is the most that a Document holds of a decoded body. A hundred small bombs must not fill the memory.
const documentBytes = 256 << 10

// Document is a message in JSON output.
type Document struct {
	Position   int64  `json:"position"`
	Mark       string `json:"mark,omitempty"`
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
	Size       int64  `json:"size"`
	// Age is in seconds.
	Age              cluster.Opt[int64]  `json:"age"`
	Origin           cluster.Opt[string] `json:"origin"`
	Reason           cluster.Opt[string] `json:"reason"`
	Exception        cluster.Opt[string] `json:"exception"`
	ExceptionMessage string              `json:"exception_message,omitempty"`
	Deaths           []Death             `json:"deaths"`
	Properties       any                 `json:"properties"`
	Headers          any                 `json:"headers"`
	Task             *Task               `json:"task,omitempty"`

	// Body is as it is in the queue, unless Masked or Truncated. Encoding is text, base64, or hidden with no Body.
	Body      string `json:"body"`
	Encoding  string `json:"encoding"`
	Truncated bool   `json:"truncated,omitempty"`
	Masked    bool   `json:"masked,omitempty"`
	Format    string `json:"format"`
	// Decoded is the value of JSON or MessagePack, or the text of a body that is compressed or in another charset.
	Decoded json.RawMessage `json:"decoded,omitempty"`
	// Note says why the body or its decoded form is missing, or what is wrong with it.
	Note string `json:"note,omitempty"`
}

type Death struct {
	Queue      string                 `json:"queue"`
	Reason     string                 `json:"reason"`
	Count      int64                  `json:"count"`
	Time       cluster.Opt[time.Time] `json:"time"`
	Exchange   string                 `json:"exchange"`
	RoutingKey string                 `json:"routing_key"`
}

// Task is a Celery task.
type Task struct {
	Name   string          `json:"name"`
	ID     string          `json:"id"`
	Args   json.RawMessage `json:"args,omitempty"`
	Kwargs json.RawMessage `json:"kwargs,omitempty"`
}

func (v *Viewer) Document(m *Message, now time.Time) Document {
	known := func(s string) cluster.Opt[string] { return cluster.Opt[string]{Value: s, Known: s != ""} }
	table := func(t amqp.Table) any { return encodable(plain(secrets.table("", t), 0)) }
	f, age := v.rules.failure(m), m.Age(now)
	d := Document{
		Position: m.Position, Mark: m.Mark, Exchange: m.From.Exchange, RoutingKey: m.From.Key, Size: m.Length,
		Age:    cluster.Opt[int64]{Value: int64(age.Value.Seconds()), Known: age.Known},
		Origin: known(f.Origin), Reason: known(f.Reason), Exception: known(f.exception()), ExceptionMessage: f.Message,
		Deaths: []Death{}, Properties: table(v.rules.properties(m)), Headers: table(v.rules.headers(m)),
	}
	for _, death := range v.rules.masked(m).Deaths() {
		const last = 9999 // that JSON can hold
		at := death.Time.UTC()
		when := cluster.Opt[time.Time]{Value: at, Known: at.Unix() > 0 && at.Year() > 0 && at.Year() <= last}
		d.Deaths = append(d.Deaths, Death{death.Queue, death.Reason, death.Count, when, death.Exchange, death.Key})
	}
	if m.Unreadable != "" {
		d.Encoding, d.Format, d.Note = "hidden", unreadable, "It cannot be shown: "+m.Unreadable+"."
		return d
	}
	b := v.rules.body(m, documentBytes)
	d.setBody(m, b)
	d.setDecoded(m, b)
	decoded := rawJSON("")
	if b.structured() {
		decoded = rawJSON(d.Decoded)
	}
	if t, isTask := taskOf(v.rules.headers(m), decoded); isTask {
		d.Task = &Task{t.name, t.id, json.RawMessage(t.args), json.RawMessage(t.kwargs)}
	}
	return d
}

func (d *Document) setBody(m *Message, b *body) {
	d.Body, d.Encoding, d.Format, d.Truncated, d.Masked = string(m.Body), "text", b.format(), m.Cut(), b.masked
	switch {
	case b.withheld != nil:
		d.Body, d.Encoding, d.Truncated = "", "hidden", false
		return
	case b.masked:
		d.Body = strings.Clone(prefix(b.content, len(m.Body)+documentBytes))
		d.Truncated = len(d.Body) < len(b.content)
	case m.Cut() && b.kind != kindBinary && len(b.layers) == 0: // it may end in half a character
		if whole := prefix(d.Body, max(len(d.Body)-1, 0)); !utf8.ValidString(d.Body) && utf8.ValidString(whole) {
			d.Body = whole
		}
	}
	if !utf8.ValidString(d.Body) || !b.masked && (b.kind == kindBinary || b.kind == kindMessagePack || swells(d.Body)) {
		d.Body, d.Encoding = base64.StdEncoding.EncodeToString([]byte(d.Body)), "base64"
	} else if redacted := text.Redact(d.Body); redacted != d.Body { // as all output is
		d.Body, d.Masked = redacted, true
	}
}

// swells reports whether a large text is mostly control characters, of which each takes six bytes in JSON.
func swells(s string) bool {
	controls := 0
	for i := range len(s) {
		if s[i] < ' ' || s[i] == 0x7f {
			controls++
		}
	}
	return len(s) > documentBytes && controls > len(s)/4
}

func (d *Document) setDecoded(m *Message, b *body) {
	tooLarge := len(b.content) > documentBytes || errors.Is(b.partial, errTooLarge)
	if b.structured() && !tooLarge {
		_, indented := measure(b.content)
		tooLarge = indented > 2*documentBytes
	}
	switch problem := cmp.Or(b.withheld, b.partial); {
	case !b.structured() && len(b.layers) == 0 && b.withheld == nil && tooLarge: // there is nothing to decode
	case tooLarge:
		d.Note = "Its body is too large to repeat here decoded."
	case problem != nil:
		d.Note = sentence(problem)
	case b.structured():
		content, _ := secrets.body(m, b.content)
		d.Decoded = json.RawMessage(strings.ToValidUTF8(content, "\ufffd"))
	case b.kind == kindText && len(b.layers) > 0:
		d.Decoded = json.RawMessage(quote(b.content))
	}
	d.Note = cmp.Or(d.Note, b.flaw)
}

// sentence takes one of this package's errors.
func sentence(err error) string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "." }
