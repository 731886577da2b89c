package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// twinPlace is a real queue that stands for a queue of the scenario.
type twinPlace struct {
	v    *testVhost
	name string
}

// twinApp is the applications of one twin. Like real ones, they stay connected until they are moved.
type twinApp struct {
	*twinScenario
	t              testing.TB
	user, password string
	// home is where they publish, and orders what they call that queue there.
	home   *testVhost
	orders string
	// also are the places where a queue is read before it is read at home.
	also map[string][]twinPlace
	late bool

	conn    *amqp091.Connection
	ch      *amqp091.Channel
	returns chan amqp091.Return
	conn10  *amqp10.Conn
	session *amqp10.Session
	senders map[string]*amqp10.Sender
	sensor  *mqtt5Client
	device  *mqtt5Client
	// endConsumer is set while a consumer or a poller uses "orders".
	endConsumer func()

	mu   sync.Mutex
	view twinView
	// repeats are the deliveries that may come again after a failover. As the manual asks, they then have no effect.
	repeats twinCopies
}

type twinCopy struct {
	queue string
	n     int
}

// twinCopies counts the deliveries of messages.
type twinCopies map[twinCopy]int

func (a *twinApp) processed() twinCopies {
	a.mu.Lock()
	defer a.mu.Unlock()
	counts := twinCopies{}
	for queue, numbers := range a.view.order {
		for _, n := range numbers {
			counts[twinCopy{queue, n}]++
		}
	}
	return counts
}

func newTwinApp(s *twinScenario, v *testVhost) *twinApp {
	a := &twinApp{
		twinScenario: s, t: v.c.t, user: lab.User, password: lab.Password,
		home: v, orders: twinQueue, also: map[string][]twinPlace{}, view: newTwinView(),
	}
	s.build(v, s.queueType)
	if s.has(withMQTTSession) {
		device := v.connectMQTT5("device")
		device.subscribe("job/#")
		device.disconnect()
	}
	a.t.Cleanup(a.disconnect)
	return a
}

func (a *twinApp) dial() (*amqp091.Connection, *amqp091.Channel, error) {
	conn, err := amqp091.Dial(asUser(a.home.amqpURL(), a.user, a.password))
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	return conn, ch, err
}

func (a *twinApp) dial10(ctx context.Context, v *testVhost, n *lab.Node) (*amqp10.Conn, *amqp10.Session, error) {
	conn, err := amqp10.Dial(ctx, "amqp://"+loopback(n.Ports().AMQP),
		&amqp10.ConnOptions{HostName: "vhost:" + v.Name, SASLType: amqp10.SASLTypePlain(a.user, a.password)})
	if err != nil {
		return nil, nil, err
	}
	session, err := conn.NewSession(ctx, nil)
	return conn, session, err
}

// disconnect ends every client. Publishers connect again with their next message.
func (a *twinApp) disconnect() {
	a.stopConsumer()
	a.disconnectPublishers()
}

func (a *twinApp) disconnectPublishers() {
	if a.conn != nil {
		hangUp(a.conn)
	}
	if a.conn10 != nil {
		_ = a.conn10.Close()
	}
	if a.sensor != nil {
		_ = a.sensor.Disconnect(&paho.Disconnect{})
	}
	a.conn, a.conn10, a.sensor = nil, nil, nil
}

// publish waits for the broker's answer, and notes it.
func (a *twinApp) publish(m twinMessage) {
	if err := a.publishWithin(waitLimit, m); err != nil {
		a.t.Fatalf("message %d to %s: %v", m.n, a.home.Name, err)
	}
}

func (a *twinApp) publishWithin(limit time.Duration, m twinMessage) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	publish := a.publishPlain
	if m.amqp10 != nil {
		publish = a.publish10
	} else if m.mqtt != nil {
		publish = a.publishMQTT
	}
	a.view.answers[m.n], err = publish(ctx, m)
	return err
}

// publishAll is for plain messages. It does not wait for one answer before the next message.
func (a *twinApp) publishAll(messages []twinMessage) {
	ctx := waitContext(a.t)
	confirms := mapSlice(messages, func(m twinMessage) *amqp091.DeferredConfirmation {
		confirm, err := a.sendPlain(ctx, m)
		noError(a.t, err)
		return confirm
	})
	for i, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			a.t.Fatalf("message %d to %s was refused: %v", messages[i].n, a.home.Name, err)
		}
		a.view.answers[messages[i].n] = "confirmed"
	}
	for len(a.returns) > 0 {
		returned := <-a.returns
		a.view.answers[twinNumber(returned.Body)] = "returned as " + returned.ReplyText
	}
}

func (a *twinApp) sendPlain(ctx context.Context, m twinMessage) (*amqp091.DeferredConfirmation, error) {
	if a.conn == nil {
		conn, ch, err := a.dial()
		if err != nil {
			return nil, err
		}
		a.conn, a.ch, a.returns = conn, ch, ch.NotifyReturn(make(chan amqp091.Return, 1+a.bulk))
		if err := ch.Confirm(false); err != nil {
			return nil, err
		}
	}
	message := *m.plain
	if !a.route.fences { // a fence needs a user for each twin
		message.UserId = a.user
	}
	return a.ch.PublishWithDeferredConfirmWithContext(ctx, m.exchange, m.key, true, false, message)
}

func (a *twinApp) publishPlain(ctx context.Context, m twinMessage) (string, error) {
	confirm, err := a.sendPlain(ctx, m)
	if err != nil {
		return "", err
	}
	switch acked, err := confirm.WaitContext(ctx); {
	case a.ch.IsClosed():
		hangUp(a.conn)
		a.conn = nil
		return "answered by closing the channel", nil
	case len(a.returns) > 0: // a return comes before its confirm
		return "returned as " + (<-a.returns).ReplyText, err
	case acked:
		return "confirmed", nil
	default:
		return "refused", err
	}
}

func (a *twinApp) publish10(ctx context.Context, m twinMessage) (answer string, err error) {
	if a.conn10 == nil {
		if a.conn10, a.session, err = a.dial10(ctx, a.home, a.home.c.Nodes[0]); err != nil {
			return "", err
		}
		a.senders = map[string]*amqp10.Sender{}
	}
	address := a.home.exchangeAddress(m.exchange, m.key)
	if a.senders[address] == nil {
		a.senders[address], err = a.session.NewSender(ctx, address,
			&amqp10.SenderOptions{SettlementMode: amqp10.SenderSettleModeUnsettled.Ptr()})
		if err != nil {
			return "", err
		}
	}
	receipt, err := a.senders[address].SendWithReceipt(ctx, m.amqp10, nil)
	if err != nil {
		return "", err
	}
	state, err := receipt.Wait(ctx)
	return fmt.Sprintf("settled as %T", state), err
}

func (a *twinApp) publishMQTT(ctx context.Context, m twinMessage) (string, error) {
	if a.sensor == nil {
		a.sensor = a.home.connectMQTT5("sensor")
	}
	answer, err := a.sensor.Publish(ctx, m.mqtt)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("acknowledged with code ", answer.ReasonCode), nil
}

// saw notes a delivery, and reports whether the application rejects it.
func (a *twinApp) saw(queue string, body []byte, message any) (rejects bool) {
	n, fields := twinNumber(body), a.fieldsOf(message)
	a.mu.Lock()
	defer a.mu.Unlock()
	if again := (twinCopy{queue, n}); a.repeats[again] > 0 && len(a.view.copies[queue][n]) > 0 {
		a.repeats[again]--
		return false
	}
	if a.view.copies[queue] == nil {
		a.view.copies[queue] = map[int][]twinFields{}
	}
	a.view.copies[queue][n], a.view.order[queue] = append(a.view.copies[queue][n], fields), append(a.view.order[queue], n)
	return queue == twinQueue && a.has(withDeadLetters) && n%5 < 2
}

func (a *twinApp) handle(queue string, d amqp091.Delivery) error {
	message := d
	// These are the channel's.
	message.Acknowledger, message.ConsumerTag, message.DeliveryTag, message.MessageCount = nil, "", 0, 0
	if a.saw(queue, d.Body, message) {
		return d.Reject(false)
	}
	return d.Ack(false)
}

func (a *twinApp) hold(d amqp091.Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.view.held[twinNumber(d.Body)] = true
}

// startConsumer attaches the scenario's consumer or poller to "orders", if it has one.
func (a *twinApp) startConsumer() {
	if !a.has(twinConsumers...) || a.endConsumer != nil {
		return
	}
	conn, ch, err := a.dial()
	noError(a.t, err)
	a.endConsumer = func() { hangUp(conn) }
	if a.has(withPoller) {
		for i := range 6 {
			d, ok, err := ch.Get(a.orders, false)
			if noError(a.t, err); ok {
				if a.hold(d); i < 3 {
					noError(a.t, a.handle(twinQueue, d))
				}
			}
		}
		return
	}
	if a.has(withHolder) {
		noError(a.t, ch.Qos(3, 0, false))
	}
	deliveries, err := ch.Consume(a.orders, "app", false, false, false, false, nil)
	noError(a.t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for d := range deliveries {
			if a.hold(d); a.has(withWorker) {
				_ = a.handle(twinQueue, d) // one that fails comes again, and shows as a repeat
			}
		}
	}()
	queue := a.orders
	a.endConsumer = func() {
		before := consumersOf(ch, queue)
		_ = ch.Cancel("app", false)
		if <-done; a.has(withWorker) {
			awaitSettled(ch, queue, before)
		}
		_ = ch.Close()
		hangUp(conn)
	}
}

func consumersOf(ch *amqp091.Channel, queue string) int {
	q, _ := ch.QueueDeclarePassive(queue, true, false, false, false, nil) // one that has gone has none
	return q.Consumers
}

// awaitSettled waits until a quorum queue no longer counts a cancelled consumer among those that it had. A channel
// holds acknowledgements back while the queue is 32 behind, and drops them as it closes.
func awaitSettled(ch *amqp091.Channel, queue string, had int) {
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	// Another consumer may have come, so this has an end.
	for began := time.Now(); had > 0 && consumersOf(ch, queue) >= had && time.Since(began) < 5*time.Second; {
		<-pace.C
	}
}

// stopConsumer gives back what it held.
func (a *twinApp) stopConsumer() {
	if a.endConsumer != nil {
		a.endConsumer()
		a.endConsumer = nil
	}
}

func (a *twinApp) atHome(queue string) twinPlace {
	if queue == twinQueue {
		return twinPlace{a.home, a.orders}
	}
	return twinPlace{a.home, queue}
}

// readAll takes what is ready in every queue, and reports whether there was nothing.
func (a *twinApp) readAll() (empty bool) {
	queues := a.queues()
	if a.late {
		queues = slices.Insert(queues, 1, "late")
	}
	empty = true
	for _, queue := range queues {
		places := append(slices.Clone(a.also[queue]), a.atHome(queue))
		a.view.settings[queue] = a.settingsOf(places[0])
		for _, p := range places {
			if a.view.settings[queue]["exists"] == "" || p.v.depth(p.name) == 0 {
				continue
			}
			switch empty = false; {
			case queue == twinQueue && a.has(twinDelays...): // nobody reads a delay queue
			case a.readsAMQP10:
				a.read10(queue, p)
			default:
				p.takeAll(func(d amqp091.Delivery) error { return a.handle(queue, d) })
			}
		}
	}
	return a.readDevice() && empty
}

// takeAll settles the messages that are ready. It subscribes, since a single active consumer's queue refuses polling.
func (p twinPlace) takeAll(settle func(amqp091.Delivery) error) (taken int) {
	p.v.withChannel(func(ch *amqp091.Channel) error {
		q, err := ch.QueueDeclarePassive(p.name, true, false, false, false, nil)
		if err != nil || q.Messages == 0 {
			return err
		}
		ctx := waitContext(p.v.c.t)
		deliveries, err := ch.ConsumeWithContext(ctx, p.name, "reader", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for d := range deliveries {
			if err := settle(d); err != nil {
				return err
			}
			if taken++; taken == q.Messages {
				_ = ch.Cancel("reader", false)
			}
		}
		if taken < q.Messages {
			return fmt.Errorf("%s of %s gave %d of its %d messages", p.name, p.v.Name, taken, q.Messages)
		}
		awaitSettled(ch, p.name, q.Consumers+1)
		// The queue answers this after the acknowledgements, which on another node a channel's end can overtake.
		if _, err := ch.QueueDeclarePassive(p.name, true, false, false, false, nil); err != nil {
			return err
		}
		return ch.Close()
	})
	return taken
}

func (a *twinApp) read10(queue string, p twinPlace) {
	ctx, count := waitContext(a.t), p.v.depth(p.name)
	// From another node than a classic queue's, the session's end can overtake its last settlements.
	node := p.v.queue(p.name).Node
	conn, session, err := a.dial10(ctx, p.v,
		p.v.c.Nodes[slices.IndexFunc(p.v.c.Nodes, func(n *lab.Node) bool { return n.Name == node })])
	noError(a.t, err)
	defer conn.Close()
	receiver, err := session.NewReceiver(ctx, p.v.queueAddress(p.name), &amqp10.ReceiverOptions{Credit: -1})
	noError(a.t, err)
	noError(a.t, receiver.IssueCredit(uint32(count)))
	for range count {
		m, err := receiver.Receive(ctx, nil)
		noError(a.t, err)
		message := *m
		if message.DeliveryTag = nil; a.saw(queue, m.GetData(), message) {
			noError(a.t, receiver.RejectMessage(ctx, m, nil))
		} else {
			noError(a.t, receiver.AcceptMessage(ctx, m))
		}
	}
	noError(a.t, receiver.Close(ctx))
}

// readDevice resumes the offline session, without subscribing again, and stays connected.
func (a *twinApp) readDevice() (empty bool) {
	if !a.has(withMQTTSession) {
		return true
	}
	first := a.device == nil
	if first {
		a.device = a.home.connectMQTT5("device")
	}
	got := a.device.receive(len(a.device.messages))
	for _, m := range got {
		message := *m
		message.PacketID = 0
		a.saw("the MQTT session", m.Payload, message)
	}
	return !first && len(got) == 0
}

// settingsOf asks the broker for what would take hours to see: TTLs, limits and expiry, by argument or by policy.
func (a *twinApp) settingsOf(p twinPlace) twinFields {
	var q struct {
		Arguments object
		Policy    any `json:"effective_policy_definition"`
	}
	err := p.v.c.call(http.MethodGet, apiPath("queues", p.v.Name, p.name), nil, &q)
	if isNotFound(err) {
		return twinFields{}
	}
	noError(a.t, err)
	policy, _ := q.Policy.(object)
	settings := twinFields{"exists": "true"}
	keys := "message-ttl expires max-length overflow dead-letter-exchange dead-letter-routing-key dead-letter-strategy " +
		"single-active-consumer"
	if !a.route.converts {
		keys += " max-priority"
	}
	for key := range strings.FieldsSeq(keys) {
		for _, value := range []any{policy[key], q.Arguments["x-"+key]} {
			if value != nil && value != "drop-head" {
				settings[key] = fmt.Sprint(value)
			}
		}
	}
	return settings
}
