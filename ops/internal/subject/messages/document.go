package messages

import (
	"bytes"
	"encoding/json"
	"io"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/text"
)

// document is a look's JSON. It is written a message at a time, since a body can take six times its size there.
type document struct {
	look   *inspect.Look
	viewer *inspect.Viewer
	now    time.Time
}

type documentHead struct {
	Vhost     string             `json:"vhost"`
	Queue     string             `json:"queue"`
	Method    string             `json:"method"`
	Examined  int                `json:"examined"`
	Of        cluster.Opt[int64] `json:"of"`
	Matched   int                `json:"matched"`
	Undecided int                `json:"undecided,omitzero"`
	Notes     []string           `json:"notes,omitempty"`
	Groups    []inspect.Group    `json:"groups"`
}

func (d document) WriteTo(w io.Writer) (written int64, err error) {
	write := func(before string, value any, indent, without string) {
		encoded := bytes.NewBufferString(before)
		encoder := json.NewEncoder(encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent(indent, "  ")
		if err == nil && value != nil {
			err = encoder.Encode(value)
		}
		if err == nil {
			var n int
			n, err = w.Write(text.ShownJSON(bytes.TrimSuffix(encoded.Bytes(), []byte(without))))
			written += int64(n)
		}
	}
	l := d.look
	write("", documentHead{
		l.Queue.Vhost, l.Queue.Name, l.Method, len(l.Messages), l.Of, len(l.Matched), l.Undecided, notes(l), l.Groups,
	}, "", "\n}\n")
	write(",\n  \"messages\": [", nil, "", "")
	for i, separator := 0, ""; i < len(l.Matched) && err == nil; i, separator = i+1, "," {
		write(separator+"\n    ", d.viewer.Document(l.Matched[i], d.now), "    ", "\n")
	}
	write("\n  ]\n}\n", nil, "", "")
	return written, err
}
