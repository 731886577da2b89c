package tui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/kafka"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// kafkaWatch polls both sides of the moves to Kafka, with the flags that the operator has given in this console.
type kafkaWatch struct {
	loader[*kafka.Status]
	flags actions.Args
}

func (w *kafkaWatch) refresh(c *console) {
	// Each poll reads every binding, so a large cluster is asked less often.
	every := 3*time.Second + time.Duration(len(c.cluster.Queues))*5*time.Millisecond
	session, flags := c.session, maps.Clone(w.flags)
	w.poll(c, every, func(ctx context.Context) (*kafka.Status, error) { return session.KafkaStatus(ctx, flags) })
}

// items offers the actions for an exchange, or for one of its queues.
func (w *kafkaWatch) items(c *console, x kafka.ExchangeStatus, queue string) (items []item) {
	for _, action := range c.catalogue {
		byQueue := slices.ContainsFunc(action.Params, func(p actions.Param) bool { return p.Name == "queue" })
		if !slices.Contains(action.Takes, actions.OnKafkaMove) || queue != "" && !byQueue {
			continue
		}
		args := actions.Args{"exchange": {cmp.Or(x.Name, kafka.DefaultExchange)}, "vhost": {x.Vhost}}
		if maps.Copy(args, w.flags); queue != "" {
			args["queue"] = []string{queue}
		}
		items = append(items, item{label: action.Name, help: action.Summary, do: func() { c.oldPlan(plan.Request{Action: action.Name, Args: args}) }})
	}
	return items
}

// kafkaScreen is the Kafka part of Cutover.
type kafkaScreen struct {
	basic
	watch kafkaWatch
	list  *views.KafkaMoves
}

func newKafkaScreen() *kafkaScreen { return &kafkaScreen{list: views.NewKafkaMoves()} }

func (*kafkaScreen) title() string    { return "Kafka" }
func (s *kafkaScreen) cursor() cursor { return s.list }

func (s *kafkaScreen) refresh(c *console) {
	if s.watch.refresh(c); s.watch.arrived() {
		s.list.SetRows(s.watch.value.Exchanges)
	}
}

func (s *kafkaScreen) view(_ *console, size views.Size) []views.Line {
	lines := s.watch.status("Reading RabbitMQ and Kafka", size.Width)
	if !s.watch.loaded {
		return lines
	}
	return append(lines, s.list.View(s.watch.value, views.Size{Width: size.Width, Height: size.Height - len(lines)})...)
}

func (s *kafkaScreen) keys(c *console) []key {
	connect := key{keymap.KafkaSettings, "settings", func() {
		c.oldParams("Kafka", "Where Kafka and the map file are", actions.KafkaParams(), s.watch.flags, func(args actions.Args) error {
			s.watch.stop()
			s.watch.flags, s.watch.ended = args, time.Time{}
			return nil
		})
	}}
	x, ok := s.list.Selected()
	if !ok {
		return []key{connect}
	}
	return []key{{keymap.Open, "its queues", func() {
		c.push(&kafkaQueuesScreen{watch: &s.watch, exchange: x, list: views.NewKafkaQueues()})
	}}, {keymap.KafkaPlan, "plan", func() { c.push(&kafkaPlanScreen{flags: s.watch.flags}) }}, connect}
}

func (s *kafkaScreen) selection(c *console) selection {
	if x, ok := s.list.Selected(); ok {
		return selection{oldSelection: oldSelection{items: s.watch.items(c, x, ""), about: x.Label(), only: true}}
	}
	return selection{oldSelection: oldSelection{only: true}}
}

// kafkaQueuesScreen is one exchange's queues, to cut or roll back one at a time.
type kafkaQueuesScreen struct {
	basic
	watch    *kafkaWatch
	exchange kafka.ExchangeStatus
	list     *views.Table[kafka.QueueStatus, string]
}

func (s *kafkaQueuesScreen) title() string  { return s.exchange.Label() }
func (s *kafkaQueuesScreen) cursor() cursor { return s.list }

func (s *kafkaQueuesScreen) refresh(c *console) {
	s.watch.refresh(c)
	for _, x := range s.watch.value.Exchanges {
		if x.Vhost == s.exchange.Vhost && x.Name == s.exchange.Name {
			s.exchange = x
		}
	}
	s.list.SetRows(s.exchange.Queues)
}

func (s *kafkaQueuesScreen) view(_ *console, size views.Size) []views.Line {
	about := s.exchange
	about.Queues = nil
	head := append(s.watch.status("", size.Width), views.KafkaMove(about, size.Width)...)
	return views.Stack(head, s.list.View(views.Size{Width: size.Width, Height: size.Height - len(head) - 1}))
}

func (s *kafkaQueuesScreen) selection(c *console) selection {
	if q, ok := s.list.Selected(); ok {
		return selection{oldSelection: oldSelection{items: s.watch.items(c, s.exchange, q.Queue), about: q.Queue, only: true}}
	}
	return selection{oldSelection: oldSelection{only: true}}
}

// kafkaPlanScreen is what `warren kafka plan` prints.
type kafkaPlanScreen struct {
	basic
	flags  actions.Args
	layout loader[*kafka.Layout]
	page   views.Page
}

func (*kafkaPlanScreen) title() string    { return "Plan for Kafka" }
func (s *kafkaPlanScreen) cursor() cursor { return &s.page }

func (s *kafkaPlanScreen) refresh(c *console) {
	session, flags := c.session, maps.Clone(s.flags)
	s.layout.poll(c, 0, func(ctx context.Context) (*kafka.Layout, error) { return session.KafkaLayout(ctx, flags) })
}

func (s *kafkaPlanScreen) view(_ *console, size views.Size) []views.Line {
	if status := s.layout.status("Reading the topology", size.Width); status != nil {
		return status
	}
	return s.page.View(views.KafkaPlan(s.layout.value, size.Width, false), size.Height)
}

func init() { oldScreens["kafka status"] = func() screen { return newKafkaScreen() } }
