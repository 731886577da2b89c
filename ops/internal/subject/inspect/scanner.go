package inspect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/text"
)

// scanner walks valid JSON, or the start of some, in place. Unlike encoding/json it keeps the order of fields and the
// spelling of numbers, and builds nothing that is not asked for.
type scanner struct {
	json string
	at   int
}

// peek is the first byte of the next token, or 0 at the end. Commas and colons are no tokens.
func (s *scanner) peek() byte {
	for ; s.at < len(s.json); s.at++ {
		if c := s.json[s.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

// next is a bracket, a string with its quotes, a number or a word, and "" at the end.
func (s *scanner) next() string {
	first := s.peek()
	from := s.at
	switch first {
	case 0:
	case '{', '}', '[', ']':
		s.at++
	case '"':
		for s.at++; s.at < len(s.json) && s.json[s.at] != '"'; s.at++ {
			if s.json[s.at] == '\\' {
				s.at++
			}
		}
		s.at = min(s.at+1, len(s.json))
	default:
		for s.at++; s.at < len(s.json) && s.json[s.at] > ' ' && strings.IndexByte(",]}", s.json[s.at]) < 0; {
			s.at++
		}
	}
	return s.json[from:s.at]
}

// more reports whether the open object or array has another item.
func (s *scanner) more() bool {
	c := s.peek()
	return c != 0 && c != '}' && c != ']'
}

// skip passes a whole value, and returns its text.
func (s *scanner) skip() string {
	s.peek()
	from := s.at
	for depth := nesting(s.next()); depth > 0 && s.peek() != 0; {
		depth += nesting(s.next())
	}
	return s.json[from:s.at]
}

func nesting(token string) int {
	switch token {
	case "{", "[":
		return 1
	case "}", "]":
		return -1
	}
	return 0
}

// measure gives how deep a document is, and about how many bytes it takes when it is indented.
func measure(document string) (deepest, indented int) {
	s, depth := scanner{json: document}, 0
	for token := s.next(); token != ""; token = s.next() {
		depth += nesting(token)
		deepest, indented = max(deepest, depth), indented+len(token)+depth
	}
	return deepest, indented
}

func unquote(token string) (s string) {
	if strings.Contains(token, `\`) && json.Unmarshal([]byte(token), &s) == nil {
		return s
	}
	return strings.TrimSuffix(strings.TrimPrefix(token, `"`), `"`)
}

// quote writes a JSON string.
func quote(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// rawJSON is a value that has not been built yet. The empty one is missing.
type rawJSON string

// field is that of an object. Of two with one name the last counts, as for most consumers.
func (r rawJSON) field(name string) (found rawJSON) {
	s := scanner{json: string(r)}
	for object := s.next() == "{"; object && s.more(); {
		if key, value := s.next(), s.skip(); unquote(key) == name {
			found = rawJSON(value)
		}
	}
	return found
}

// item is that of an array, from its end if the index is negative.
func (r rawJSON) item(index int) rawJSON {
	s := scanner{json: string(r)}
	if s.next() != "[" {
		return ""
	}
	for counter := s; index < 0; {
		for ; counter.more(); counter.skip() {
			index++
		}
		if index < 0 {
			return ""
		}
	}
	for ; index > 0 && s.more(); index-- {
		s.skip()
	}
	if !s.more() {
		return ""
	}
	return rawJSON(s.skip())
}

// text is "" for all but a string.
func (r rawJSON) text() string {
	if !strings.HasPrefix(string(r), `"`) {
		return ""
	}
	return unquote(string(r))
}

// maxValues is how many values are built of one body.
const maxValues = 250_000

var errTooManyValues = fmt.Errorf("it takes more than %s of the body's values at once", text.Number(maxValues))

// build gives the plain value.
func (r rawJSON) build() (any, error) {
	s, room := scanner{json: string(r)}, maxValues
	if value := s.build(&room); room >= 0 {
		return value, nil
	}
	return nil, errTooManyValues
}

func (s *scanner) build(room *int) any {
	*room--
	token := s.next()
	switch token {
	case "", "null":
		return nil
	case "true", "false":
		return token == "true"
	case "{":
		object := map[string]any{}
		for *room >= 0 && s.more() {
			name := unquote(s.next())
			object[name] = s.build(room)
		}
		s.next()
		return object
	case "[":
		array := []any{}
		for *room >= 0 && s.more() {
			array = append(array, s.build(room))
		}
		s.next()
		return array
	}
	if token[0] == '"' {
		return unquote(token)
	}
	if whole, err := strconv.Atoi(token); err == nil {
		return whole
	}
	f, _ := strconv.ParseFloat(token, 64) // one beyond the range is infinite
	return number(f)
}
