package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/warren/warren/ops/text"
)

// WriteTo writes the JSON, with the two long lists streamed an item to a line. Built whole and
// indented, the report on 100,000 queues would take three times the memory.
func (r *Result) WriteTo(w io.Writer) (int64, error) {
	var piece bytes.Buffer
	encoder := json.NewEncoder(&piece)
	encoder.SetEscapeHTML(false)
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error for Flush
	var written int
	var failed error
	write := func(before string, value any, cut string) {
		piece.Reset()
		if piece.WriteString(before); value != nil {
			failed = cmp.Or(failed, encoder.Encode(value))
		}
		n, _ := out.Write(text.ShownJSON(bytes.TrimSuffix(piece.Bytes(), []byte(cut))))
		written += n
	}
	encoder.SetIndent("", "  ")
	write("", r, "\n}\n")
	encoder.SetIndent("", "")
	write(",\n  \"queues\": [", nil, "")
	for i := range r.Queues {
		write(strings.Repeat(",", min(i, 1))+"\n    ", &r.Queues[i], "\n")
	}
	write("\n  ],\n  \"findings\": [", nil, "")
	for g, group := range r.Groups {
		for i := range group.Findings {
			write(strings.Repeat(",", min(g+i, 1))+"\n    ", &group.Findings[i], "\n")
		}
	}
	write("\n  ]\n}\n", nil, "")
	return int64(written), cmp.Or(failed, out.Flush())
}
