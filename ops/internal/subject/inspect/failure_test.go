package inspect

import (
	"maps"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

func death(queue, reason string, count int64, at time.Time) amqp.Table {
	return amqp.Table{
		"queue": queue, "reason": reason, "count": count, "time": at, "exchange": "shop", "routing-keys": []any{"k"},
	}
}

func diedIn(headers amqp.Table, deaths ...any) amqp.Table {
	all := amqp.Table{"x-death": deaths}
	maps.Copy(all, headers)
	return all
}

func came(exchange, key string, headers amqp.Table) *Message {
	return At(1, &amqp.Message{Content: amqp.Content{Headers: headers}, From: amqp.Route{Exchange: exchange, Key: key}})
}

func easyNetQError(body string) *Message {
	return sent(amqp.Content{Type: "EasyNetQ.SystemMessages.Error, EasyNetQ", Body: []byte(body)})
}

func TestOriginReasonAndException(t *testing.T) {
	before, after := noon.Add(-time.Hour), noon.Add(time.Hour)
	massTransit := func(address string) amqp.Table {
		return amqp.Table{
			"MT-Reason": "fault", "MT-Fault-InputAddress": address, "MT-Fault-Timestamp": "2030-01-01T12:00:00.1234567Z",
			"MT-Fault-ExceptionType": "System.TimeoutException", "MT-Fault-Message": "order 7 is late",
		}
	}
	const timeout = "|fault|System.TimeoutException|order 7 is late"
	mt := massTransit("rabbitmq://mq/orders")
	rebus := amqp.Table{"rbs2-source-queue": "orders", "rbs2-error-details": "5 unhandled exceptions: 1/1/2030 " +
		"12:00:00 PM +00:00: System.TimeoutException: order 7 is late\r\n   at Shop.Handle()"}
	spring := func(exchange, frame string) amqp.Table {
		return amqp.Table{
			"x-original-exchange": exchange, "x-original-routingKey": "orders", "x-exception-message": "failed",
			"x-exception-stacktrace": "org.springframework.ListenerExecutionFailedException: failed\n\tat " + frame +
				"\nCaused by: java.lang.IllegalStateException: no stock\n\tat shop.Orders",
		}
	}
	const noStock, stream = "|fault|java.lang.IllegalStateException|no stock", "org.springframework.cloud.stream.F"
	parked := headed(diedIn(nil, death("orders", "rejected", 1, noon)))
	parked.Parked.Reason = "too large"
	for name, c := range map[string]struct {
		m    *Message
		want string
	}{
		"alive":     {headed(nil), "|||"},
		"x-death":   {headed(diedIn(nil, death("b", "expired", 1, noon), death("a", "rejected", 1, before))), "b|expired||"},
		"migrating": {headed(diedIn(nil, death("warren.holding.a", "maxlen", 1, noon))), "a|maxlen||"},
		"the last death is not the first entry": {headed(diedIn(
			amqp.Table{"x-last-death-queue": "a", "x-last-death-reason": "rejected"},
			death("b", "expired", 1, noon), death("a", "rejected", 2, before))), "a|rejected||"},
		"parked": {parked, "orders|parked||too large"},

		"MassTransit":           {headed(mt), "orders" + timeout},
		"in a vhost":            {headed(massTransit("rabbitmqs://mq:1/a%2Fb/A:orders?bind=true")), "A:orders" + timeout},
		"another transport":     {headed(massTransit("sb://ns.example/orders")), timeout},
		"before the address":    {came("orders_error", "", massTransit("")), "orders" + timeout},
		"skipped":               {came("orders_skipped", "", amqp.Table{"MT-Reason": "dead-letter"}), "orders|skipped||"},
		"after a delayed retry": {headed(diedIn(mt, death("wait", "expired", 1, before))), "orders" + timeout},
		"replayed, and dead":    {headed(diedIn(mt, death("mail", "rejected", 1, after))), "mail|rejected||"},
		"expired as an error":   {headed(diedIn(mt, death("orders_error", "expired", 1, after))), "orders" + timeout},

		"NServiceBus": {headed(diedIn(amqp.Table{
			"NServiceBus.FailedQ": []byte("orders"), "NServiceBus.TimeOfFailure": "2030-01-01 12:00:00:123456 Z",
			"NServiceBus.ExceptionInfo.ExceptionType": "System.TimeoutException",
			"NServiceBus.ExceptionInfo.Message":       "order 7 is late\nand more",
		}, death("mail", "rejected", 1, before))), "orders" + timeout},
		"Rebus":               {headed(diedIn(rebus, death("wait", "expired", 1, noon))), "orders" + timeout},
		"Rebus, then refused": {headed(diedIn(rebus, death("mail", "rejected", 1, noon))), "mail|rejected||"},
		"Wolverine": {headed(amqp.Table{
			"exception-type": "System.TimeoutException", "exception-message": "order 7 is late",
			"original-destination": "rabbitmq://queue/orders",
		}), "orders" + timeout},
		"Wolverine, by an exchange": {
			headed(amqp.Table{"exception-type": "E", "original-destination": "rabbitmq://exchange/orders"}), "|fault|E|"},

		"Spring, sent by name":        {came("errors", "error.orders", spring("", "x")), "orders" + noStock},
		"Spring, by an exchange":      {came("DLX", "shop.errors", spring("shop", "x")), noStock},
		"Spring Cloud Stream":         {came("DLX", "shop.billing", spring("shop", stream)), "shop.billing" + noStock},
		"with a key of its own":       {came("DLX", "shop.billing.dlq", spring("shop", stream)), noStock},
		"with an exchange of its own": {came("failed", "shop.failed", spring("shop", stream)), noStock},
		"Spring, after retries": {headed(diedIn(spring("shop", "x"),
			death("wait", "expired", 3, noon), death("billing", "rejected", 3, noon))), "billing" + noStock},

		"Symfony": {headed(amqp.Table{symfonyError: `[{"exceptionClass":"A"},{"exceptionClass":"App\\Late",` +
			`"exceptionMessage":"late"}]`}), `|fault|App\Late|late`},
		"Watermill": {headed(amqp.Table{"reason_poisoned": "late", "topic_poisoned": "orders"}), "|fault||late"},
	} {
		f := failureOf(c.m.Message)
		assert.Check(t, is.Equal(Origin(c.m.Message)+"|"+f.Reason+"|"+f.Exception+"|"+f.Message, c.want), name)
	}
}

func TestAReportOfAFailureHasAnOriginToShowButNoneToGoBackTo(t *testing.T) {
	m := easyNetQError(`{"RoutingKey":"k","Queue":"orders","Exception":"System.TimeoutException: late\r\n at X"}`)
	assert.Equal(t, verdict(t, `origin == "orders" && exception == "System.TimeoutException"`, m), "true")
	assert.Equal(t, Origin(m.Message), "")
}

func TestAgeIsFromTheLastDeathThenAStampThenArrival(t *testing.T) {
	ago := func(minutes int) time.Time { return noon.Add(-time.Duration(minutes) * time.Minute) }
	m := headed(diedIn(amqp.Table{"timestamp_in_ms": ago(2).UnixMilli()}, death("a", "rejected", 1, ago(1))))
	m.Timestamp, m.Arrived = ago(3), ago(5)
	for i, next := range []func(){
		func() { delete(m.Headers, "x-death") }, func() { m.Headers = nil },
		func() { m.Timestamp = time.Unix(ago(4).UnixMilli(), 0) }, func() { m.Timestamp = time.Unix(0, 0) },
		func() { m.Arrived = time.Time{} },
	} {
		assert.Equal(t, m.Age(noon).Value, time.Duration(i+1)*time.Minute)
		assert.Equal(t, HasOwnTime(m.Message), i < 4)
		next()
	}
	assert.Check(t, !m.Age(noon).Known)
}

func TestADigestSurvivesTheWayAMessageIsReadAndPutBack(t *testing.T) {
	changed := func(change func(*amqp.Message)) string {
		m := sent(amqp.Content{UserId: "shop", Timestamp: noon, Expiration: "5", Body: []byte("a"), Headers: amqp.Table{
			"at": noon, "CC": []any{"k"}, "n": int32(1), "none": amqp.Table{}, "list": []any{}, "s": "ab", "t": "c",
		}}).Message
		change(m)
		return Digest(m)
	}
	original, east := changed(func(*amqp.Message) {}), time.FixedZone("", 3600)
	for i, same := range []func(*amqp.Message){
		func(m *amqp.Message) { m.From.Exchange, m.Redelivered, m.Tag, m.Returns = "warren.inlet", true, 9, 2 },
		func(m *amqp.Message) {
			m.Headers["x-delivery-count"], m.Headers["x-stream-offset"] = int64(1), int64(2)
		},
		func(m *amqp.Message) { m.Timestamp, m.Headers["at"] = noon.In(east), noon.In(east) },
		func(m *amqp.Message) { m.Headers["none"], m.Headers["list"] = amqp.Table(nil), []any(nil) },
		func(m *amqp.Message) { m.UserId, m.Headers[amqp.UserHeader] = "", "shop" },
		func(m *amqp.Message) { m.Expiration, m.Headers["x-warren-parked-expiration"] = "", "5" },
		func(m *amqp.Message) { m.Headers["x-original-cc"] = m.Headers["CC"]; delete(m.Headers, "CC") },
	} {
		assert.Check(t, changed(same) == original, "change %d", i)
	}
	assert.Equal(t, Digest(headed(nil).Message), Digest(headed(amqp.Table{"x-delivery-count": int64(1)}).Message))
	seen := map[string]bool{original: true}
	for i, other := range []func(*amqp.Message){
		func(m *amqp.Message) { m.Body = []byte("b") }, func(m *amqp.Message) { m.From.Key = "" },
		func(m *amqp.Message) { m.ContentType = "x" }, func(m *amqp.Message) { m.ContentEncoding = "x" },
		func(m *amqp.Message) { m.CorrelationId = "x" }, func(m *amqp.Message) { m.ReplyTo = "x" },
		func(m *amqp.Message) { m.Expiration = "x" }, func(m *amqp.Message) { m.MessageId = "x" },
		func(m *amqp.Message) { m.Type = "x" }, func(m *amqp.Message) { m.UserId = "x" },
		func(m *amqp.Message) { m.AppId = "x" }, func(m *amqp.Message) { m.Priority = 2 },
		func(m *amqp.Message) { m.DeliveryMode = 2 }, func(m *amqp.Message) { m.Timestamp = time.Time{} },
		func(m *amqp.Message) { m.Headers["n"] = "1" }, func(m *amqp.Message) { m.Headers["n"] = int64(1) },
		func(m *amqp.Message) { m.Headers["n"] = nil }, func(m *amqp.Message) { delete(m.Headers, "n") },
		func(m *amqp.Message) { m.Headers["s"], m.Headers["t"] = "a", "bc" },
	} {
		digest := changed(other)
		assert.Check(t, !seen[digest], "change %d", i)
		seen[digest] = true
	}
}
