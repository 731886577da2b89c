package main

import "fmt"

type goal struct {
	work, measure string
	figure        figure
	bound         bound
}

// bound is a goal's limit. The zero bound is for a figure that is only reported.
type bound struct {
	sign  string
	limit float64
}

func atMost(limit float64) bound  { return bound{"≤", limit} }
func atLeast(limit float64) bound { return bound{"≥", limit} }

func (b bound) String() string {
	if b.sign == "" {
		return ""
	}
	return fmt.Sprint(b.sign, " ", b.limit)
}

func (b bound) verdict(value float64) string {
	switch {
	case b.sign == "":
		return ""
	case b == atMost(b.limit) && value > b.limit, b == atLeast(b.limit) && value < b.limit:
		return "**no**"
	}
	return "yes"
}

const (
	listing  = "`queues --json`, 10,000 queues"
	console  = "The console, 10,000 queues"
	huge     = "The console, 100,000 queues"
	idle     = "The console, idle"
	growing  = "`grow`, `shrink` of 300 queues"
	moving   = "`move`, 100,000 × 1 KiB"
	bridging = "`kafka bridge`, 100,000 × 1 KiB"
	auditing = "`audit`, 100,000 queues"
	convert  = "`convert`, 100,000 queues"
	planning = "`kafka plan`, 100,000 queues"
	failover = "`dr failover`, 100 queues"
)

var goals = []goal{
	{listing, "time ÷ a plain `/api/queues`", figure{"LargeCluster/listing", "x-plain-listing"}, atMost(0.6)},
	{listing, "time ÷ `rabbitmqadmin` v2", figure{"LargeCluster/listing", "x-rabbitmqadmin"}, bound{}},
	{listing, "seconds", figure{"LargeCluster/listing", "seconds"}, bound{}},
	{console, "added broker CPU ÷ that of polling `/api/queues` every 5 s", figure{"LargeCluster/load", "x-polling"}, atMost(0.25)},
	{console, "seconds between readings of the selected queue", figure{"LargeCluster/load", "s-between-readings"}, atMost(2)},
	{huge, "key to frame ÷ that at 100 queues", figure{"KeyToFrame", "x-100-queues"}, atMost(2)},
	{huge, "slowest filter key, ms", figure{"FilterAndSort/filter-ms", "filter-ms"}, atMost(100)},
	{huge, "slowest sort, ms", figure{"FilterAndSort/sort-ms", "sort-ms"}, atMost(100)},
	{huge, "peak resident MB", figure{"ReplayedCluster", "peak-MB"}, atMost(250)},
	{idle, "first frame, ms", figure{"ConsoleFirstFrame", "ms/frame"}, atMost(100)},
	{idle, "% of a core", figure{"ConsoleIdle", "cpu-%"}, atMost(2)},
	{idle, "terminal output, bytes a second", figure{"ConsoleIdle", "output-B/s"}, atMost(1000)},
	{idle, "heap after a day of polls ÷ after an hour", figure{"ADayOfPolls", "x-heap-after-an-hour"}, atMost(1.1)},
	{growing, "grow, time ÷ `rabbitmq-queues`", figure{"GrowAndShrink", "x-tool-grow"}, atMost(0.7)},
	{growing, "shrink, time ÷ `rabbitmq-queues`", figure{"GrowAndShrink", "x-tool-shrink"}, atMost(0.7)},
	{moving, "rate ÷ the shovel's", figure{"MoveAgainstShovel/shared", "warren/shovel"}, atLeast(1)},
	{moving, "the same, the broker on a core of its own", figure{"MoveAgainstShovel/apart", "warren/shovel"}, atLeast(1)},
	{moving, "messages a second", figure{"MoveAgainstShovel/shared", "warren-msg/s"}, bound{}},
	{moving, "peak resident MB", figure{"MoveMemory", "peak-MB"}, bound{}},
	{moving, "peak with 1,000,000 ÷ that", figure{"MoveMemory", "x-peak-at-10x"}, atMost(1.2)},
	{moving, "peak MB with 10 MB messages", figure{"MoveMemory", "MB-with-10MB"}, bound{}},
	{moving, "peak MB with 10 MB messages behind small ones", figure{"MoveMemory", "MB-with-both"}, bound{}},
	{bridging, "rate ÷ consuming alone", figure{"KafkaBridge/shared", "bridge/alone"}, atLeast(0.8)},
	{bridging, "the same, RabbitMQ on a core of its own", figure{"KafkaBridge/apart", "bridge/alone"}, atLeast(0.8)},
	{bridging, "messages a second", figure{"KafkaBridge/shared", "bridge-msg/s"}, bound{}},
	{bridging, "peak memory with 500,000 ÷ that with 100,000", figure{"KafkaBridge/shared", "x-peak-at-5x"}, atMost(1.2)},
	{auditing, "seconds", figure{"Audit", "seconds"}, atMost(5)},
	{auditing, "time ÷ a tenth of the input", figure{"Audit", "x-time-of-a-tenth"}, atMost(12)},
	{auditing, "memory ÷ a tenth of the input", figure{"Audit", "x-memory-of-a-tenth"}, atMost(12)},
	{convert, "seconds", figure{"Convert", "seconds"}, atMost(5)},
	{convert, "time ÷ a tenth of the input", figure{"Convert", "x-time-of-a-tenth"}, atMost(12)},
	{convert, "memory ÷ a tenth of the input", figure{"Convert", "x-memory-of-a-tenth"}, atMost(12)},
	{planning, "seconds", figure{"KafkaPlan", "seconds"}, atMost(5)},
	{planning, "time ÷ a tenth of the input", figure{"KafkaPlan", "x-time-of-a-tenth"}, atMost(12)},
	{planning, "memory ÷ a tenth of the input", figure{"KafkaPlan", "x-memory-of-a-tenth"}, atMost(12)},
	{failover, "seconds", figure{"DRFailover", "seconds"}, bound{}},
	{failover, "time ÷ only deleting the shovels", figure{"DRFailover", "x-by-hand"}, bound{}},
	{failover, "confirmed messages lost at 500 a second", figure{"DRFailover", "lost"}, bound{}},
}
