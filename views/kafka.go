package views

import (
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/kafka"
	"github.com/warren/warren/ops/text"
)

// KafkaMoves is the list of exchanges on their way to Kafka.
type KafkaMoves struct {
	Table[kafka.ExchangeStatus, [2]string]
}

// NewKafkaMoves makes an empty list.
func NewKafkaMoves() *KafkaMoves {
	type row = kafka.ExchangeStatus
	total := func(of func(kafka.QueueStatus) cluster.Opt[int64]) func(row) Line {
		return func(x row) Line {
			var sum cluster.Opt[int64]
			for _, q := range x.Queues {
				sum = cluster.Opt[int64]{Value: sum.Value + of(q).Value, Known: sum.Known || of(q).Known}
			}
			return countOrDash(sum)
		}
	}
	return &KafkaMoves{Table[row, [2]string]{
		Key: func(x row) [2]string { return [2]string{x.Vhost, x.Name} }, Empty: "No exchange has a binding, so there is nothing to move.",
		Columns: []Column[row]{
			{Title: "EXCHANGE", Shrink: 16, Name: true, Cell: func(x row) Line { return Text(x.Label()) }},
			{Title: "WAVE", Right: true, Drop: 3, Cell: func(x row) Line { return countOrDash(cluster.Opt[int64]{Value: int64(x.Wave), Known: x.Wave > 0}) }},
			{Title: "PHASE", Cell: kafkaPhase},
			{Title: "IN", Right: true, Cell: func(x row) Line { return rateOrDash(x.Rate) }},
			{Title: "CUT", Right: true, Cell: cutCount},
			{Title: "BACKLOG", Right: true, Cell: total(func(q kafka.QueueStatus) cluster.Opt[int64] { return q.Backlog })},
			{Title: "CONSUMERS", Right: true, Drop: 2, Cell: total(func(q kafka.QueueStatus) cluster.Opt[int64] { return q.Consumers })},
			{Title: "MEMBERS", Right: true, Drop: 1, Cell: total(func(q kafka.QueueStatus) cluster.Opt[int64] { return q.Members })},
			{Title: "LAG", Right: true, Cell: total(func(q kafka.QueueStatus) cluster.Opt[int64] { return q.Lag })},
			{Title: "NEXT", Shrink: 30, Drop: 4, Cell: func(x row) Line { return Text(x.Next) }},
		},
	}}
}

func countOrDash(n cluster.Opt[int64]) Line {
	if !n.Known {
		return Dim.Text("-")
	}
	return backlog(n)
}

func rateOrDash(rate cluster.Opt[float64]) Line {
	if !rate.Known {
		return Dim.Text("-")
	}
	return Text(PerSecond(rate.Value))
}

func kafkaPhase(x kafka.ExchangeStatus) Line {
	switch {
	case len(x.Problems) > 0:
		return Bad.Textf("%s !", x.Phase)
	case x.Phase == kafka.Planned, x.Phase == kafka.Retired:
		return Dim.Text(string(x.Phase))
	}
	return Good.Text(string(x.Phase))
}

func cutCount(x kafka.ExchangeStatus) Line {
	cut := 0
	for _, q := range x.Queues {
		if q.Cut {
			cut++
		}
	}
	return Text(strconv.Itoa(cut) + "/" + strconv.Itoa(len(x.Queues)))
}

// View draws the list, and under it the selected exchange's two sides.
func (v *KafkaMoves) View(status *kafka.Status, size Size) []Line {
	head := kafkaHead(status, size.Width)
	x, ok := v.Selected()
	if !ok {
		return append(head, v.Table.View(Size{size.Width, size.Height - len(head)})...)
	}
	rows := min(v.Len()+1, max(3, (size.Height-len(head))/3))
	return Stack(append(head, v.Table.View(Size{size.Width, rows})...), Section(x.Label(), size.Width, KafkaMove(x, size.Width)...))
}

func kafkaHead(status *kafka.Status, width int) []Line {
	if status.KafkaError != "" {
		return Warn.Text("Kafka's side is unknown: " + status.KafkaError).Wrap(width)
	}
	return []Line{Dim.Text("Kafka at " + text.List(status.Brokers, 3))}
}

// KafkaStatus is the list, then both sides of each move that is under way, or of the only exchange.
func KafkaStatus(status *kafka.Status, width int) []Line {
	list := NewKafkaMoves()
	list.SetRows(status.Exchanges)
	blocks := [][]Line{append(kafkaHead(status, width), list.Print(width)...)}
	for _, x := range status.Exchanges {
		if len(status.Exchanges) == 1 || x.Phase != kafka.Planned && x.Phase != kafka.Applied && x.Phase != kafka.Retired {
			blocks = append(blocks, Section(x.Label(), width, KafkaMove(x, width)...))
		}
	}
	return Stack(blocks...)
}

// KafkaMove sets one exchange's queues beside their groups.
func KafkaMove(x kafka.ExchangeStatus, width int) []Line {
	var fields []Field
	for _, problem := range x.Problems {
		fields = append(fields, Field{"Problem", Bad.Text(problem)})
	}
	var topics []string
	for _, topic := range x.Topics {
		if topic.Offset.Known {
			topics = append(topics, topic.Name+" "+text.Number(topic.Offset.Value))
		}
	}
	var inflow Line
	if x.Phase != kafka.Retired {
		inflow = Join(Figure(x.Rate, PerSecond), Text(" · publishers: "+kafka.Clients(x.Publishers, 3)))
	}
	fields = append(fields, Field{"Next", Accent.Text(x.Next)}, Field{"With", Text(text.List(x.With, 5))},
		Field{"In", inflow}, Field{"Tap", kafkaTap(x.Tap)}, Field{"Offsets", Text(text.List(topics, 6))})
	if len(x.Queues) == 0 {
		return Fields(width, fields...)
	}
	queues := NewKafkaQueues()
	queues.SetRows(x.Queues)
	return Stack(Fields(width, fields...), queues.Print(width))
}

func kafkaTap(tap *kafka.TapStatus) Line {
	if tap == nil {
		return nil
	}
	bridges, full := Good.Text("bridge running"), Line(nil)
	if tap.Bridges.Value == 0 {
		bridges = Warn.Text("no bridge")
	}
	switch left := text.Duration(time.Duration(min(tap.FullIn.Value, 1<<31)) * time.Second); {
	case tap.Filling:
		full = Warn.Text("full in " + left)
	case tap.FullIn.Known:
		full = Text("full " + left + " after a stop")
	}
	return JoinWith(" · ", Join(Figure(tap.Messages, text.Number), Text(" of "+text.Number(tap.Limit))), bridges, full)
}

// NewKafkaQueues makes the list of an exchange's queues, each beside its group.
func NewKafkaQueues() *Table[kafka.QueueStatus, string] {
	type row = kafka.QueueStatus
	return &Table[row, string]{
		Key: func(q row) string { return q.Queue }, Empty: "No queue is bound to it.",
		Columns: []Column[row]{
			{Title: "QUEUE", Shrink: 12, Name: true, Cell: func(q row) Line { return Text(q.Queue) }},
			{Title: "STATE", Cell: func(q row) Line {
				if q.Cut {
					return Good.Text("cut")
				}
				return Text("bound")
			}},
			{Title: "BACKLOG", Right: true, Cell: func(q row) Line { return countOrDash(q.Backlog) }},
			{Title: "OUT", Right: true, Drop: 1, Cell: func(q row) Line { return rateOrDash(q.Rate) }},
			{Title: "CONSUMERS", Right: true, Cell: func(q row) Line { return countOrDash(q.Consumers) }},
			{Title: "GROUP", Shrink: 12, Name: true, Cell: func(q row) Line { return Accent.Text(q.Group) }},
			{Title: "MEMBERS", Right: true, Cell: func(q row) Line { return countOrDash(q.Members) }},
			{Title: "LAG", Right: true, Cell: func(q row) Line { return countOrDash(q.Lag) }},
		},
	}
}
