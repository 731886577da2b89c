// Package savefile keeps messages in a file, and puts them back into a queue.
//
// The file is JSON Lines: a header, and then each message as amqp.AppendJSON writes it. The header's count is null
// until the save has ended well, which tells a save that was killed from a file that was cut later. Every message
// stands alone, so lines may be removed, the header too, and files may be joined.
package savefile

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const (
	version = 1
	// maxLine has room for the base64 of 128 MiB, the largest message that any release takes by default.
	maxLine = 256 << 20
	// maxHeader is far more than its names can fill.
	maxHeader = 16 << 10

	// Every header starts so. The count follows, at a fixed width, since it is written last and in place.
	headerStart = `{"warren":"messages","count":`
	countWidth  = 12
)

type header struct {
	Warren string `json:"warren,omitempty"`
	Count  *int64 `json:"count,omitempty"`

	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	Vhost   string `json:"vhost"`
	Queue   string `json:"queue"`
	At      string `json:"saved_at"`
	Run     string `json:"run"`
}

func countField(count any) []byte { return fmt.Appendf(nil, "%-*v", countWidth, count) }

// line is the header of a save that has yet to end.
func (h header) line() []byte {
	h.Version = version
	rest, _ := json.Marshal(h) // plain data
	return fmt.Appendf(nil, "%s%s,%s\n", headerStart, countField("null"), rest[1:])
}

// parseHeader knows a header in any order and spacing, and whatever a later version does to its other fields.
// One that is damaged has no version.
func parseHeader(line []byte) (h header, ok bool) {
	if len(line) > maxHeader || !bytes.Contains(line, []byte(`"warren"`)) {
		return h, false
	}
	var always struct {
		Warren  string `json:"warren"`
		Version int    `json:"version"`
	}
	if _ = json.Unmarshal(line, &always); always.Warren == "" {
		return h, bytes.HasPrefix(line, []byte(`{"warren"`))
	}
	if json.Unmarshal(line, &h) != nil && always.Version <= version {
		return header{}, true
	}
	h.Version = always.Version
	return h, true
}
