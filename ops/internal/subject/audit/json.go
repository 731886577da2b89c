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
	list := func(name string, length int, item func(int) any) {
		write(",\n  \""+name+"\": [", nil, "")
		for i := range length {
			write(strings.Repeat(",", min(i, 1))+"\n    ", item(i), "\n")
		}
		write("\n  ]", nil, "")
	}
	encoder.SetIndent("", "  ")
	write("", struct {
		*Result
		Queues   *struct{} `json:"queues,omitempty"`
		Findings *struct{} `json:"findings,omitempty"`
	}{Result: r}, "\n}\n")
	encoder.SetIndent("", "")
	list("queues", len(r.Queues), func(i int) any { return &r.Queues[i] })
	list("findings", len(r.Findings), func(i int) any { return &r.Findings[i] })
	write("\n}\n", nil, "")
	return int64(written), cmp.Or(failed, out.Flush())
}
