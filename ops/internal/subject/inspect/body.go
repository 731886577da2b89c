package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
	"github.com/warren/warren/ops/text"
)

type kind string

const (
	kindEmpty       kind = "empty"
	kindJSON        kind = "json"
	kindMessagePack kind = "msgpack"
	kindText        kind = "text"
	kindPickle      kind = "pickle"
	kindBinary      kind = "binary"
)

// Why a body is not all there. None names anything that is in it.
var (
	errCut      = errors.New("only the start of its body was read")
	errTooLarge = fmt.Errorf("its body is more than %s when decoded", text.Bytes(inflate.Most))
	errTooDeep  = fmt.Errorf("its body is nested more than %d deep", maxDepth)
)

// body is a message's body, decoded.
type body struct {
	// layers are the compressions and the charset that were undone, the outermost first.
	layers []string
	kind   kind
	// content is JSON for MessagePack too, and the bytes for what is not text.
	content string
	// partial says why content is not the whole body, or not understood. No expression may be decided on it then.
	partial error
	// flaw says how the body differs from what its properties declare.
	flaw string
	// masked is true if fields of it are, and withheld says why the context shows none of it.
	masked   bool
	withheld error
}

func (b *body) structured() bool { return b.kind == kindJSON || b.kind == kindMessagePack }

// format is such as "gzip, json".
func (b *body) format() string {
	return strings.Join(append(slices.Clip(b.layers), string(b.kind)), ", ")
}

// declared is what a message says of its body.
type declared struct {
	mediaType    string
	charset      string
	compressions []inflate.Method
}

func declaredBy(m *Message) (d declared) {
	header := func(name string) string { return textOf(m.Headers[name]) }
	contentType := strings.ToLower(cmp.Or(m.ContentType, header("rbs2-content-type"), header("Content-Type")))
	mediaType, parameters, _ := strings.Cut(contentType, ";")
	d.mediaType = strings.TrimSpace(mediaType)
	if _, charset, found := strings.Cut(parameters, "charset="); found {
		charset, _, _ = strings.Cut(charset, ";")
		d.charset = strings.Trim(charset, `" `)
	}
	// Clients put a charset in the content encoding as often as a compression, and Spring both, as gzip:UTF-8.
	encodings := m.ContentEncoding + "," + header("compression") + "," + header("rbs2-content-encoding")
	for name := range strings.FieldsFuncSeq(encodings, func(r rune) bool { return strings.ContainsRune(",:; ", r) }) {
		if method := inflate.Named(name); method != "" {
			d.compressions = append(d.compressions, method)
		} else if d.charset == "" && charsetNamed(name) != nil {
			d.charset = strings.ToLower(name)
		}
	}
	if method := inflate.Named(d.mediaType); method != "" && d.compressions == nil {
		d.compressions = append(d.compressions, method)
	}
	return d
}

func (d declared) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(d.mediaType, word) })
}

// charsetNamed is nil for a name that is not known, and for UTF-8.
func charsetNamed(name string) encoding.Encoding {
	charset, err := htmlindex.Get(name)
	if err != nil || charset == unicode.UTF8 || charset == encoding.Replacement {
		return nil
	}
	return charset
}

// decode reads at most limit bytes of a body, once it is inflated.
func decode(m *Message, limit int) *body {
	b, d := &body{}, declaredBy(m)
	if m.Cut() {
		b.partial = errCut
	}
	data := b.decompress(m.Body, d.compressions, limit)
	if len(data) > limit {
		data, b.partial = data[:limit], cmp.Or(b.partial, errTooLarge)
	}
	switch {
	case len(data) == 0 && b.partial == nil:
		b.kind = kindEmpty
	case d.is("python-serialize", "pickle"): // opening a pickle runs what it says
		b.kind, b.content = kindPickle, string(data)
	case !b.unpack(data, d, limit):
		b.read(b.convert(data, d.charset), d)
	}
	return b
}

// decompress goes by a body's first bytes where they tell, since the names for compressions are used loosely.
func (b *body) decompress(data []byte, named []inflate.Method, limit int) []byte {
	const mostLayers = 3
	for len(data) > 0 && len(b.layers) < mostLayers {
		method, expected := inflate.Sniff(data), len(named) > 0
		if expected {
			last := len(named) - 1
			if same := slices.Index(named, method); same >= 0 {
				last = same
			}
			method, named = cmp.Or(method, named[last]), slices.Delete(named, last, last+1)
		}
		if method == "" {
			break
		}
		inflated, err := method.Undo(data, limit)
		switch {
		case errors.Is(err, inflate.ErrTooLarge):
			b.partial = cmp.Or(b.partial, errTooLarge)
		case err != nil && b.partial != nil && len(inflated) > 0: // the start of it gives the start
		case err != nil && (!expected || utf8.Valid(data) && !hasControls(data)):
			if expected {
				b.flaw = "It is not compressed, although it says so."
			}
			return data
		case err != nil:
			b.partial = cmp.Or(b.partial, fmt.Errorf("its body is damaged, or not compressed as it says (%s)", method))
			return data
		}
		data, b.layers = inflated, append(b.layers, string(method))
	}
	return data
}

// unpack reads MessagePack that is declared, or that is a whole map or array in a body of no particular type.
func (b *body) unpack(data []byte, d declared, limit int) bool {
	expected := d.is("msgpack", "messagepack")
	if len(data) == 0 || !expected && (d.mediaType != "" && !d.is("octet-stream") ||
		!packedMap(data[0]) && !packedArray(data[0]) || utf8.Valid(data)) {
		return false
	}
	content, err := fromMessagePack(data, limit)
	switch {
	case err == nil:
	case errors.Is(err, errTooDeep):
		b.partial = cmp.Or(b.partial, err)
		return false
	case errors.Is(err, inflate.ErrTooLarge):
		b.partial = cmp.Or(b.partial, errTooLarge)
	case !expected:
		return false
	case b.partial == nil:
		b.flaw = "It is not valid MessagePack."
		return false
	}
	b.kind, b.content = kindMessagePack, content
	return true
}

// convert gives text in UTF-8, without a byte-order mark.
func (b *body) convert(data []byte, name string) []byte {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		name = cmp.Or(name, "utf-16")
	}
	if charset := charsetNamed(name); charset != nil {
		converted, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), data)
		if err == nil && !bytes.Equal(converted, data) && !hasControls(converted) {
			b.layers = append(b.layers, name)
			return converted
		}
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
}

// read tells JSON from other text, and text from the rest.
func (b *body) read(data []byte, d declared) {
	b.kind, b.content = kindText, string(data)
	opening := (&scanner{json: b.content}).peek()
	if opening == '{' || opening == '[' || d.is("json") {
		broken := syntaxError(data)
		switch {
		case len(data) > maxDepth && (broken == nil || broken.Offset > maxDepth) && tooDeep(b.content):
			b.partial = cmp.Or(b.partial, errTooDeep)
		case broken == nil, b.partial != nil && broken.Offset >= int64(len(data)):
			b.kind = kindJSON
			return
		case d.is("json") && b.partial == nil:
			b.flaw = fmt.Sprintf("It is not valid JSON, from byte %s on.", text.Number(broken.Offset))
		}
	}
	if b.partial != nil { // it may end in half a character
		data = data[:max(len(data)-utf8.UTFMax, 0)]
		data = data[:len(prefix(b.content, len(data)))]
	}
	if !d.is("text/", "json", "xml", "yaml") && (!utf8.Valid(data) || hasControls(data)) {
		b.kind = kindBinary
	}
}

// Misfit says why another body cannot stand in for a message's own, under the same properties, or is "".
func Misfit(m *amqp.Message, replacement []byte) string {
	edited := *m
	edited.Body = replacement
	was, is := decode(At(0, m), inflate.Most), decode(At(0, &edited), inflate.Most)
	if is.flaw == "" || is.flaw == was.flaw {
		return ""
	}
	return "the new body does not fit the message's content type and encoding (" + was.format() + "): " +
		text.LowerFirst(strings.TrimSuffix(is.flaw, "."))
}

func syntaxError(data []byte) (broken *json.SyntaxError) {
	if !json.Valid(data) {
		errors.As(json.Unmarshal(data, new(json.RawMessage)), &broken)
	}
	return broken
}

func tooDeep(document string) bool {
	if strings.Count(document, "{")+strings.Count(document, "[") <= maxDepth {
		return false
	}
	deepest, _ := measure(document)
	return deepest > maxDepth
}

// hasControls looks for the bytes that no text has, not even a terminal's.
func hasControls(data []byte) bool {
	return slices.ContainsFunc(data, func(c byte) bool { return c < '\a' || c > '\r' && c < ' ' && c != '\x1b' })
}

// textOf is "" for a header that is not text.
func textOf(field any) string {
	switch field := field.(type) {
	case string:
		return field
	case []byte:
		return string(field)
	}
	return ""
}
