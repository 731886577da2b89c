package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"

	"github.com/warren/warren/ops/text"
)

// WriteTo writes the JSON, with the two long lists streamed an item to a line. Built whole and
// indented, the report on 100,000 queues would take three times the memory.
func (r *Result) WriteTo(w io.Writer) (int64, error) {
	var piece bytes.Buffer
	var failed error
	encoder := json.NewEncoder(&piece)
	encoder.SetEscapeHTML(false)
	// What shown gives lasts until it is called again.
	shown := func(value any) []byte {
		piece.Reset()
		failed = cmp.Or(failed, encoder.Encode(value))
		return text.ShownJSON(bytes.TrimSpace(piece.Bytes()))
	}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error for Flush
	var written int64
	write := func(pieces ...[]byte) {
		for _, piece := range pieces {
			n, _ := out.Write(piece)
			written += int64(n)
		}
	}

	encoder.SetIndent("", "  ")
	write(bytes.TrimSuffix(shown(r), []byte("\n}")), []byte(",\n  \"queues\": ["))
	encoder.SetIndent("", "")
	first, next := []byte("\n    "), []byte(",\n    ")
	before := first
	for i := range r.Queues {
		write(before, shown(&r.Queues[i]))
		before = next
	}
	write([]byte("\n  ],\n  \"findings\": ["))
	before = first
	// Most findings differ from the one before only in their name, so their long sentences are redacted once.
	var last Finding
	var head, tail []byte
	for _, group := range r.Groups {
		for _, f := range group.Findings {
			name := f.Name
			if f.Name = ""; f != last {
				last = f
				head, tail, _ = bytes.Cut(bytes.Clone(shown(&last)), []byte(`"name":""`))
			}
			write(before, head, []byte(`"name":`), shown(name), tail)
			before = next
		}
	}
	write([]byte("\n  ]\n}\n"))
	return written, cmp.Or(failed, out.Flush())
}
