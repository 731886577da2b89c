package text

import (
	"bytes"
	"encoding/json"
	"strings"
)

// ShownJSON is encoded JSON as it may leave warren: redacted and safe.
func ShownJSON(encoded []byte) []byte { return SafeJSON(RedactJSON(encoded)) }

// holdsTable tells the fields whose keys a client or an operator chose. Elsewhere a key is
// warren's own or the name of something, and a queue called password-reset is no secret.
func holdsTable(field string) bool {
	switch field {
	case "definition", "effective", "policy", "headers", "properties", "config":
		return true
	}
	return strings.HasSuffix(field, "arguments") || strings.HasSuffix(field, "-args")
}

// RedactJSON redacts every string of an encoder's output, and hides all that a table holds
// under a SecretName. It keeps the layout, and takes the first part of a document too.
func RedactJSON(encoded []byte) []byte {
	type place struct{ table, secret bool }
	var (
		here  place   // of the next value
		outer []place // of the objects and arrays around it
		out   []byte
		kept  int // encoded[:kept] is in out
	)
	for i := 0; i < len(encoded); i++ {
		start, shown := i, []byte(nil)
		switch c := encoded[i]; {
		case c == '{', c == '[':
			outer = append(outer, here)
		case (c == '}' || c == ']') && len(outer) > 0:
			here, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case c == '"':
			for i++; i < len(encoded)-1 && encoded[i] != '"'; i++ {
				if encoded[i] == '\\' {
					i++
				}
			}
			token := encoded[start:min(i+1, len(encoded))]
			if isKey := i+1 < len(encoded) && encoded[i+1] == ':' && len(outer) > 0; isKey {
				key, around := string(token[1:len(token)-1]), outer[len(outer)-1]
				here = place{around.table || holdsTable(key), around.secret || around.table && SecretName(key)}
			} else if here.secret {
				shown = []byte(`"` + Hidden + `"`)
				break
			}
			shown = redactString(token)
		case here.secret && (c == '-' || c >= '0' && c <= '9'):
			i += len(encoded[i:]) - len(bytes.TrimLeft(encoded[i:], "0123456789+-.eE")) - 1
			shown = []byte(`"` + Hidden + `"`)
		}
		if shown != nil {
			out, kept = append(append(out, encoded[kept:start]...), shown...), min(i+1, len(encoded))
		}
	}
	if out == nil {
		return encoded
	}
	return append(out, encoded[kept:]...)
}

// redactString returns nil for a JSON string that holds no secret.
func redactString(token []byte) []byte {
	s := strings.Trim(string(token), `"`)
	if strings.Contains(s, `\`) && json.Unmarshal(token, &s) != nil {
		return nil
	}
	redacted := Redact(s)
	if redacted == s {
		return nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(redacted) // a string always encodes
	return bytes.TrimSpace(out.Bytes())
}
