package e2e

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	mqtt3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/warren/warren/ops/lab"
)

// These clients are for a vhost of mixedCluster or secondMixedCluster.

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// waitContext ends after waitLimit.
func waitContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

// queueAddress is a queue that exists, as an AMQP 1.0 source or target.
func (v *testVhost) queueAddress(queue string) string {
	if strings.HasPrefix(v.c.Nodes[0].Version(), "3.") {
		return "/amq/queue/" + strings.ReplaceAll(queue, "/", "%2F")
	}
	return "/queues/" + url.PathEscape(queue)
}

// exchangeAddress is an AMQP 1.0 target. On 3.x a message's subject replaces the key.
func (v *testVhost) exchangeAddress(exchange, key string) string {
	if strings.HasPrefix(v.c.Nodes[0].Version(), "3.") {
		return "/exchange/" + strings.ReplaceAll(exchange, "/", "%2F") + "/" + strings.ReplaceAll(key, "/", "%2F")
	}
	return "/exchanges/" + url.PathEscape(exchange) + "/" + url.PathEscape(key)
}

// withAMQP10 leaves no connection open.
func (v *testVhost) withAMQP10(use func(context.Context, *amqp10.Session) error) {
	t := v.c.t
	t.Helper()
	ctx := waitContext(t)
	conn, err := amqp10.Dial(ctx, "amqp://"+loopback(v.c.Nodes[0].Ports().AMQP),
		&amqp10.ConnOptions{HostName: "vhost:" + v.Name, SASLType: amqp10.SASLTypePlain(lab.User, lab.Password)})
	noError(t, err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	noError(t, err)
	noError(t, use(ctx, session))
}

// sendAMQP10 returns when the broker has accepted every message.
func (v *testVhost) sendAMQP10(address string, messages ...*amqp10.Message) {
	v.c.t.Helper()
	v.withAMQP10(func(ctx context.Context, session *amqp10.Session) error {
		sender, err := session.NewSender(ctx, address,
			&amqp10.SenderOptions{SettlementMode: amqp10.SenderSettleModeUnsettled.Ptr()})
		for i := 0; err == nil && i < len(messages); i++ {
			err = sender.Send(ctx, messages[i], nil)
		}
		return err
	})
}

// receiveAMQP10 takes and accepts exactly count messages of a queue. It is for 4.x: a busy
// 3.13 loses its answer to a session's end, and at times fails a session as a link attaches.
func (v *testVhost) receiveAMQP10(queue string, count int) (messages []*amqp10.Message) {
	v.c.t.Helper()
	if count == 0 {
		return nil
	}
	v.withAMQP10(func(ctx context.Context, session *amqp10.Session) error {
		receiver, err := session.NewReceiver(ctx, v.queueAddress(queue), &amqp10.ReceiverOptions{Credit: -1})
		if err != nil {
			return err
		}
		if err := receiver.IssueCredit(uint32(count)); err != nil {
			return err
		}
		for range count {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return fmt.Errorf("after %d of %d messages: %w", len(messages), count, err)
			}
			if err := receiver.AcceptMessage(ctx, m); err != nil {
				return err
			}
			messages = append(messages, m)
		}
		return session.Close(ctx)
	})
	return messages
}

// inbox holds what an MQTT client was sent.
type inbox[T any] struct {
	t        testing.TB
	messages chan T
}

func newInbox[T any](t testing.TB) inbox[T] { return inbox[T]{t, make(chan T, 10_000)} }

// receive waits for the next count messages.
func (in inbox[T]) receive(count int) (messages []T) {
	in.t.Helper()
	ctx := waitContext(in.t)
	for len(messages) < count {
		select {
		case m := <-in.messages:
			messages = append(messages, m)
		case <-ctx.Done():
			in.t.Fatalf("got %d MQTT messages, want %d", len(messages), count)
		}
	}
	return messages
}

type mqtt5Client struct {
	*paho.Client
	inbox[*paho.Publish]
}

// connectMQTT5 begins or resumes the session of that client id, which outlives
// the connection by an hour.
func (v *testVhost) connectMQTT5(clientID string) *mqtt5Client {
	t := v.c.t
	t.Helper()
	conn, err := net.Dial("tcp", loopback(v.c.Nodes[0].Ports().MQTT))
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := &mqtt5Client{inbox: newInbox[*paho.Publish](t)}
	c.Client = paho.NewClient(paho.ClientConfig{Conn: conn, PacketTimeout: waitLimit,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){
			func(r paho.PublishReceived) (bool, error) {
				c.messages <- r.Packet
				return true, nil
			},
		}})
	_, err = c.Connect(waitContext(t), &paho.Connect{
		ClientID: clientID, KeepAlive: 600, Username: v.Name + ":" + lab.User, UsernameFlag: true,
		Password: []byte(lab.Password), PasswordFlag: true,
		Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600)), RequestProblemInfo: true},
	})
	noError(t, err)
	return c
}

// subscribe asks for QoS 1.
func (c *mqtt5Client) subscribe(filter string) {
	c.t.Helper()
	_, err := c.Subscribe(waitContext(c.t),
		&paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}})
	noError(c.t, err)
}

// publish waits for the broker's answer if the message has QoS 1.
func (c *mqtt5Client) publish(m *paho.Publish) {
	c.t.Helper()
	_, err := c.Publish(waitContext(c.t), m)
	noError(c.t, err)
}

// disconnect leaves the session offline.
func (c *mqtt5Client) disconnect() {
	c.t.Helper()
	noError(c.t, c.Disconnect(&paho.Disconnect{}))
}

type mqtt3Client struct {
	mqtt3.Client
	inbox[mqtt3.Message]
}

// connectMQTT3 is connectMQTT5 for MQTT 3.1.1.
func (v *testVhost) connectMQTT3(clientID string) *mqtt3Client {
	t := v.c.t
	t.Helper()
	c := &mqtt3Client{inbox: newInbox[mqtt3.Message](t)}
	c.Client = mqtt3.NewClient(mqtt3.NewClientOptions().AddBroker("tcp://" + loopback(v.c.Nodes[0].Ports().MQTT)).
		SetProtocolVersion(4).SetClientID(clientID).SetUsername(v.Name + ":" + lab.User).SetPassword(lab.Password).
		SetCleanSession(false).SetAutoReconnect(false).
		SetDefaultPublishHandler(func(_ mqtt3.Client, m mqtt3.Message) { c.messages <- m }))
	c.await(c.Connect())
	t.Cleanup(c.disconnect)
	return c
}

func (c *mqtt3Client) await(token mqtt3.Token) {
	c.t.Helper()
	if !token.WaitTimeout(waitLimit) {
		c.t.Fatalf("no answer over MQTT within %s", waitLimit)
	}
	noError(c.t, token.Error())
}

// subscribe and publish use QoS 1.
func (c *mqtt3Client) subscribe(filter string) {
	c.t.Helper()
	c.await(c.Subscribe(filter, 1, nil))
}

func (c *mqtt3Client) publish(topic, body string, retain bool) {
	c.t.Helper()
	c.await(c.Publish(topic, 1, retain, body))
}

func (c *mqtt3Client) disconnect() { c.Disconnect(1000) }
