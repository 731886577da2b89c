package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	amqp091 "github.com/rabbitmq/amqp091-go"
)

var twinTime = time.Unix(1_700_000_000, 0)

// twinFieldValues has a value of each type that a 0-9-1 table can hold.
var twinFieldValues = []any{
	nil, true, int8(-8), uint8(200), int16(-1600), int32(320_000), int64(1) << 60, float32(1.5), 2.25, 3.0,
	amqp091.Decimal{Scale: 2, Value: 1999}, "zürich", "\xff\xfe", []byte{0, 1, 254}, twinTime,
	// One field only: the client sends several in any order, and the broker matches by that.
	[]any{"a", int32(1)}, amqp091.Table{"level": int16(3)},
}

// twinMessage is one publish, in one of three protocols. Its body begins with its number.
type twinMessage struct {
	n             int
	exchange, key string
	priority      uint8
	plain         *amqp091.Publishing
	amqp10        *amqp10.Message
	mqtt          *paho.Publish
}

func twinNumber(body []byte) int {
	digits, _, _ := strings.Cut(string(body), " ")
	n, _ := strconv.Atoi(digits) // 0 is no message's number, so a damaged body shows as a difference
	return n
}

// message is the scenario's nth, for that exchange. With reaching, it is one that "orders" is bound for.
func (s *twinScenario) message(n int, exchange string, reaching bool) twinMessage {
	dice := rand.New(rand.NewPCG(uint64(s.seed), uint64(n)))
	m := twinMessage{n: n, exchange: exchange, key: drawOne(dice, twinKeys...), priority: uint8(dice.IntN(5))}
	tenant := drawOne(dice, append([]any{"stranger"}, s.tenants...)...)
	switch {
	case exchange == "":
		m.key = twinQueue
	case exchange == "late":
		m.key = "late"
	case reaching:
		m.key, tenant = twinKeys[n%5], s.tenants[n%len(s.tenants)]
	}
	if s.has(withPriorities) {
		m.priority = uint8(dice.IntN(10))
	}
	var ttl time.Duration
	switch {
	case s.has(withMessageDelay):
		ttl = twinDelay * time.Millisecond
	case s.has(withMessageTTL):
		ttl = time.Hour
	}
	id, body := fmt.Sprint("id-", n), fmt.Sprint(n, " ", strings.Repeat("é\x00", dice.IntN(20)))

	switch foreign := exchange == "in" && !reaching; {
	case foreign && s.has(withMQTT) && n%3 == 1:
		m.mqtt = &paho.Publish{Topic: "job/" + strconv.Itoa(n%5), QoS: 1, Payload: []byte(body),
			Properties: &paho.PublishProperties{
				CorrelationData: []byte{0xff, byte(n)}, ContentType: "text/plain", ResponseTopic: "replies/" + id,
				PayloadFormat: new(byte(1)),
				User:          paho.UserProperties{{Key: "tag", Value: "b"}, {Key: "tag", Value: "a"}, {Key: "site", Value: "eu"}},
			}}
		if m.priority = 0; ttl > 0 {
			m.mqtt.Properties.MessageExpiry = new(uint32(ttl.Seconds()))
		}
	case foreign && s.has(withAMQP10) && n%2 == 0:
		m.amqp10 = &amqp10.Message{
			Header:      &amqp10.MessageHeader{Durable: true, Priority: m.priority, TTL: ttl},
			Annotations: amqp10.Annotations{"x-trace": id},
			Properties: &amqp10.MessageProperties{
				MessageID: id, CorrelationID: uint64(n), To: new("billing"), Subject: new(m.key), ReplyTo: new("replies"),
				ContentType: new("text/plain"), ContentEncoding: new("identity"),
				CreationTime:       new(twinTime.Add(123 * time.Millisecond)),
				AbsoluteExpiryTime: new(twinTime.AddDate(50, 0, 0)), GroupID: new("group"), GroupSequence: new(uint32(n)),
				ReplyToGroupID: new("others"),
			},
			ApplicationProperties: map[string]any{"tenant": "acme", "count": uint32(n), "ratio": 0.5, "raw": []byte{1, 2}},
			Data:                  [][]byte{[]byte(body)},
			Footer:                amqp10.Annotations{"x-checksum": id},
		}
		if s.from == v3 { // it fails on a numeric id, and keeps the properties as bytes, in the order that the client chose
			m.amqp10.Properties.CorrelationID, m.amqp10.ApplicationProperties = "re-"+id, map[string]any{"tenant": "acme"}
		}
		if s.from != s.to && s.exchangeType == "headers" { // only 4.x routes by such a property
			m.amqp10.ApplicationProperties["tenant"] = "stranger"
		}
		if s.readsAMQP10 { // the broker cannot give these to a 0-9-1 consumer
			m.amqp10.ApplicationProperties["uuid"], m.amqp10.ApplicationProperties["large"] = amqp10.UUID{1,
				byte(n)}, uint64(1)<<63
		}
	default:
		m.plain = &amqp091.Publishing{
			Headers:     amqp091.Table{"tenant": tenant, "region": drawOne(dice, "eu", "us", "ap")},
			ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: drawOne[uint8](dice, 2, 2, 2, 1),
			Priority:      m.priority,
			CorrelationId: "re-" + id, ReplyTo: "replies", MessageId: id, Timestamp: twinTime, Type: "job", AppId: "shop",
			Body: []byte(body),
		}
		if s.persistent {
			m.plain.DeliveryMode = amqp091.Persistent
		}
		if ttl > 0 {
			m.plain.Expiration = strconv.FormatInt(ttl.Milliseconds(), 10)
		}
		for i, value := range twinFieldValues {
			// The broker cannot give a decimal to an AMQP 1.0 consumer.
			if _, decimal := value.(amqp091.Decimal); dice.IntN(3) == 0 && !(decimal && s.readsAMQP10) {
				m.plain.Headers[fmt.Sprint("field-", i)] = value
			}
		}
		if s.has(withCC) && exchange == "in" && dice.IntN(2) == 0 {
			m.plain.Headers["CC"] = []any{drawOne(dice, twinKeys...), "job.1"}
		}
	}
	return m
}
