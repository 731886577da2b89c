package inspect

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var (
	errHidden     = errors.New("this context hides bodies")
	errUnmaskable = errors.New("this context masks fields, and cannot find them in this body")
	errMasked     = errors.New("the expression reads what this context masks")
)

// rules are what a context hides. All that is shown, and all that an expression reads, goes through them.
type rules struct {
	hideBodies bool
	masks      masks
	// guardsBodies is true if anything in a body may be hidden, and so also whatever may quote it.
	guardsBodies bool
}

func rulesOf(access config.Access) rules {
	r := rules{hideBodies: access.HideBodies, guardsBodies: access.HideBodies}
	for _, written := range access.Mask {
		path := strings.Split(strings.ToLower(written), ".")
		r.masks.paths = append(r.masks.paths, slice.Map(path, nameMatcher))
		if len(path) > 1 && path[0] == "body" { // the whole body, as well as a field of that name
			r.masks.paths = append(r.masks.paths, slice.Map(append([]string{"json"}, path[1:]...), nameMatcher))
		}
		r.guardsBodies = r.guardsBodies || len(path) == 1 || path[0] != "headers" && path[0] != "properties"
	}
	return r
}

func (r rules) hides() bool { return r.guardsBodies || r.masks.paths != nil }

// holdsMask reports whether a plain value is masked, or has such a part. To judge by that would choose the wrong
// messages.
func holdsMask(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, text.Hidden)
	case []any:
		return slices.ContainsFunc(value, holdsMask)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsMask)
	}
	return false
}

// body decodes a body. Masks need all of it, whatever the limit.
func (r rules) body(m *Message, limit int) *body {
	switch {
	case r.hideBodies:
		return &body{kind: "hidden", withheld: errHidden}
	case !r.guardsBodies:
		return decode(m, limit)
	}
	b := decode(m, inflate.Most)
	opening := (&scanner{json: b.content}).peek()
	if b.kind == kindEmpty {
		return b
	} else if b.partial != nil || !b.structured() || opening != '{' && opening != '[' {
		b.content, b.withheld = "", errUnmaskable
		return b
	}
	hide := r.masks
	if isEasyNetQError(m.Message) { // the first quotes the body, and the second is it, in any format
		hide.paths = append(slices.Clip(hide.paths),
			[]matcher{nameMatcher("exception")}, []matcher{nameMatcher("message")})
	}
	b.content, b.masked = hide.body(m, b.content)
	return b
}

func (r rules) headers(m *Message) amqp.Table {
	if !r.hides() {
		return m.Headers
	}
	headers := r.masks.table("headers", m.Headers)
	for name := range headers {
		if r.guardsBodies && quotesBody(name) {
			headers[name] = text.Hidden
		}
	}
	return headers
}

func (r rules) properties(m *Message) amqp.Table {
	return r.masks.table("properties", propertiesOf(m.Message))
}

// masked is the message with its masked headers hidden, for what is worked out from headers.
func (r rules) masked(m *Message) *amqp.Message {
	if r.masks.paths == nil {
		return m.Message
	}
	masked := *m.Message
	masked.Headers = r.masks.table("headers", m.Headers)
	return &masked
}

func (r rules) failure(m *Message) failure {
	f := failureOf(r.masked(m))
	if r.guardsBodies && f.By != "" && f.Message != "" {
		f.Message = text.Hidden
	}
	return f
}

type matcher func(name string) bool

func nameMatcher(pattern string) matcher {
	if !strings.Contains(pattern, "*") {
		return func(name string) bool { return strings.EqualFold(name, pattern) }
	}
	return regexp.MustCompile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString
}

// masks hide the fields whose paths end in one of theirs. A path starts with json, headers or properties,
// and has no part for an array.
type masks struct {
	paths [][]matcher
	// secrets hides the fields with the name of one.
	secrets bool
}

// secrets are hidden wherever warren shows anything. Unlike a context's masks, they leave expressions alone.
var secrets = masks{secrets: true}

// enter gives the path of a field, and whether it is hidden. A name with dots counts as a path.
func (h masks) enter(path []string, name string) ([]string, bool) {
	if h.secrets {
		return path, text.SecretName(prefix(name, 200))
	}
	for part := range strings.SplitSeq(name, ".") {
		path = append(path, part)
		for _, mask := range h.paths {
			matches := func(m matcher, name string) bool { return m(name) }
			if len(mask) <= len(path) && slices.EqualFunc(mask, path[len(path)-len(mask):], matches) {
				return path, true
			}
		}
	}
	return path, false
}

// table gives a copy.
func (h masks) table(root string, table amqp.Table) amqp.Table {
	return h.value([]string{root}, table, 0).(amqp.Table)
}

func (h masks) value(path []string, value any, depth int) any {
	if depth > maxDepth {
		return "…"
	}
	switch value := value.(type) {
	case map[string]any:
		return map[string]any(h.value(path, amqp.Table(value), depth).(amqp.Table))
	case amqp.Table:
		table := make(amqp.Table, len(value))
		for name, item := range value {
			if inner, hidden := h.enter(path, name); hidden {
				table[name] = text.Hidden
			} else {
				table[name] = h.value(inner, item, depth+1)
			}
		}
		return table
	case []any:
		return append([]any{}, slice.Map(value, func(item any) any { return h.value(path, item, depth+1) })...)
	case string, []byte:
		if masked, changed := h.embedded(path, textOf(value), 0); changed {
			return masked
		}
	}
	return value
}

// embedded masks the JSON that a string may hold.
func (h masks) embedded(path []string, s string, layers int) (string, bool) {
	const mostLayers = 3
	if opening := (&scanner{json: s}).peek(); h.paths == nil || opening != '{' && opening != '[' ||
		!strings.Contains(s, `"`) {
		return s, false
	}
	if layers == mostLayers || syntaxError([]byte(s)) != nil || tooDeep(s) {
		return text.Hidden, true
	}
	w := masking{masks: h, scanner: scanner{json: s}, layers: layers + 1}
	w.walk(path, nil)
	return w.result()
}

// body masks the JSON of a message's body.
func (h masks) body(m *Message, document string) (string, bool) {
	w := masking{masks: h, scanner: scanner{json: document}}
	var parts []string
	if m.Headers["task"] != nil { // Celery's protocol 2 has as an array what protocol 1 names
		parts = []string{"args", "kwargs"}
	}
	w.walk([]string{"json"}, parts)
	return w.result()
}

// masking copies JSON with its hidden values replaced.
type masking struct {
	masks
	scanner
	layers int
	out    strings.Builder
	copied int // json[:copied] is in out
}

// walk passes one value. If that is an array, names are those of its first items.
func (w *masking) walk(path, names []string) {
	switch token := w.next(); {
	case token == "{":
		for w.more() {
			w.field(path, unquote(w.next()))
		}
		w.next()
	case token == "[":
		for i := 0; w.more(); i++ {
			if i < len(names) {
				w.field(path, names[i])
			} else {
				w.walk(path, nil)
			}
		}
		w.next()
	case w.paths != nil && strings.HasPrefix(token, `"`) && strings.Contains(token, `\`):
		if masked, changed := w.embedded(path, unquote(token), w.layers); changed {
			w.replace(token, masked)
		}
	}
}

func (w *masking) field(path []string, name string) {
	if inner, hidden := w.enter(path, name); !hidden {
		w.walk(inner, nil)
	} else if value := w.skip(); value != "null" || !w.secrets {
		w.replace(value, text.Hidden)
	}
}

// replace puts a string in place of the value just passed.
func (w *masking) replace(value, with string) {
	w.out.WriteString(w.json[w.copied : w.at-len(value)])
	w.out.WriteString(quote(with))
	w.copied = w.at
}

func (w *masking) result() (string, bool) {
	if w.copied == 0 {
		return w.json, false
	}
	w.out.WriteString(w.json[w.copied:])
	return w.out.String(), true
}
