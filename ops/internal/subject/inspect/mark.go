package inspect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/slice"
)

// Marker gives messages their marks, in the order of their queue: a digest of the content and,
// from the second of several that are just alike, its number among them.
type Marker map[string]int

func (seen Marker) Mark(m *amqp.Message) string {
	digest := Digest(m)
	if seen[digest]++; seen[digest] > 1 {
		return fmt.Sprintf("%s.%d", digest, seen[digest])
	}
	return digest
}

// Digest stands for a message's key, properties, headers and whole body, by whichever way it was read.
// It leaves out what changes when warren puts a message back: the exchange, and the counts of deliveries.
func Digest(m *amqp.Message) string {
	m = mover.Fresh(m)
	claimed, _ := m.Headers[amqp.UserHeader].(string)
	if cc, renamed := m.Headers[mover.CCHeader]; renamed && m.Headers["CC"] == nil {
		m.Headers["CC"] = cc
	}
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool {
		return name == amqp.UserHeader || name == mover.CCHeader || name == "x-stream-offset"
	})
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %d %d %d", []string{
		m.From.Key, m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type,
		cmp.Or(m.UserId, claimed), m.AppId,
	}, max(m.DeliveryMode, 1), m.Priority, m.Timestamp.Unix())
	writeField(sum, m.Headers)
	sum.Write(m.Body)
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// writeField writes alike what is the same on the wire, and nothing else.
func writeField(w io.Writer, field any) {
	switch field := field.(type) {
	case amqp.Table:
		fmt.Fprintf(w, "{%d:", len(field))
		for _, name := range slice.Keys(field) {
			writeField(w, name)
			writeField(w, field[name])
		}
	case []any:
		fmt.Fprintf(w, "[%d:", len(field))
		for _, item := range field {
			writeField(w, item)
		}
	case string:
		fmt.Fprintf(w, "s%d:%s", len(field), field)
	case time.Time:
		fmt.Fprintf(w, "t%d;", field.Unix())
	default:
		fmt.Fprintf(w, "%T %v;", field, field)
	}
}
