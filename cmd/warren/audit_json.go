package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/text"
)

// printAuditJSON streams the two long lists, an item to a line. Built whole and
// indented, the report on 100,000 queues would take three times the memory.
func (a *app) printAuditJSON(r *audit.Report) error {
	head, err := indentedJSON(struct {
		*audit.Report
		Queues   *struct{} `json:"queues,omitempty"`
		Findings *struct{} `json:"findings,omitempty"`
	}{Report: r})
	if err != nil {
		return err
	}
	a.printedJSON = true
	out := bufio.NewWriterSize(a.out, 64<<10) // it keeps its first error for Flush
	_, _ = out.Write(text.ShownJSON(bytes.TrimSuffix(head, []byte("\n}\n"))))
	err = cmp.Or(writeJSONList(out, "queues", r.Queues), writeJSONList(out, "findings", r.Findings))
	_, _ = out.WriteString("\n}\n")
	return cmp.Or(err, out.Flush())
}

func writeJSONList[T any](out *bufio.Writer, name string, items []T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_, _ = out.WriteString(",\n  \"" + name + "\": [")
	for i := range items {
		if line.Reset(); i > 0 {
			line.WriteByte(',')
		}
		line.WriteString("\n    ")
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
		_, _ = out.Write(text.ShownJSON(bytes.TrimSuffix(line.Bytes(), []byte("\n"))))
	}
	_, err := out.WriteString("\n  ]")
	return err
}
