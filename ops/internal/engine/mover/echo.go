package mover

import (
	"hash/maphash"
	"math"
	"reflect"
	"slices"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// echo is a message whose decision was carried out, and whose acknowledgement could not
// be sent. The source will deliver it again, and it must not arrive a second time.
type echo struct {
	Decision
	body uint64
	// rest is the delivery without its body.
	rest *amqp.Message
}

var bodySeed = maphash.MakeSeed()

func echoOf(m *amqp.Message) echo {
	rest := *m
	rest.Body = nil
	return echo{body: maphash.Bytes(bodySeed, m.Body), rest: &rest}
}

func (e echo) is(other echo) bool {
	return e.body == other.body && e.rest.From == other.rest.From && reflect.DeepEqual(e.content(), other.content())
}

func (e echo) content() amqp.Content {
	content := Fresh(e.rest).Content
	if len(content.Headers) == 0 {
		content.Headers = nil
	}
	return content
}

// recognise gives an item that is an echo its earlier decision. Should the original have gone elsewhere,
// this one is just like it.
func (m *mover) recognise(it *item) bool {
	if !it.Redelivered {
		return false
	}
	i := slices.IndexFunc(m.echoes, it.echo.is)
	if i < 0 {
		return false
	}
	it.Decision, m.echoes = m.echoes[i].Decision, slices.Delete(m.echoes, i, i+1)
	it.sent = true
	m.status.InDoubt--
	return true
}

// recent knows the last deliveries of a session by their hashes.
type recent struct {
	hashes []uint64
	// returns are those of the last one.
	returns  int64
	repeated bool
}

// expectReturn keeps the next delivery from passing for a repeat, since the mover itself has given one back.
func (r *recent) expectReturn() { r.returns = math.MaxInt64 }

// noticeRepeat allows for acknowledgements that went to a leader which was then deposed. The link stays up, and the
// only sign is that a message comes again. Others may be just like it, so it is moved all the same.
func (s *session) noticeRepeat(it *item) {
	seen, hash := &s.recent, it.echo.body^maphash.String(bodySeed, it.MessageId)
	if it.Returns > seen.returns && !seen.repeated && slices.Contains(seen.hashes, hash) {
		seen.repeated = true
		s.expectAgain(int64(min(len(seen.hashes), s.Window)))
	}
	seen.returns, seen.hashes = it.Returns, append(seen.hashes[max(len(seen.hashes)-2*s.Window, 0):], hash)
}

// expectAgain allows for messages whose acknowledgements may be lost.
func (s *session) expectAgain(n int64) {
	s.status.InDoubt += n
	if s.BacklogOnly && !s.Once { // or those would count twice, and as many at its end be left behind
		s.backlog += n
	}
}
