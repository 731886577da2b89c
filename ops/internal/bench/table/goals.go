package main

import "fmt"

type goal struct {
	work, measure, benchmark, unit string
	// bound is "≤ N" or "≥ N", or empty for a figure that is only reported.
	bound string
}

func (g goal) verdict(value float64) string {
	var sign string
	var limit float64
	switch _, err := fmt.Sscan(g.bound, &sign, &limit); {
	case err != nil:
		return ""
	case sign == "≤" && value > limit, sign == "≥" && value < limit:
		return "**no**"
	}
	return "yes"
}

const (
	listing  = "`queues --json`, 10,000 queues"
	console  = "The console, 10,000 queues"
	busy     = "10,000 queues, a tenth busy"
	history  = "48 hours of their history, simulated"
	huge     = "The console, 100,000 queues"
	lists    = "Other lists, 100,000 rows"
	idle     = "The console, idle"
	growing  = "`grow`, `shrink` of 300 queues"
	moving   = "`move`, 100,000 × 1 KiB"
	looking  = "`messages`, the first 100 of 1,000,000"
	choosing = "Replay half, save and restore 100,000 messages of 1 KiB"
	bridging = "`kafka bridge`, 100,000 × 1 KiB"
	auditing = "`audit`, 100,000 queues"
	convert  = "`convert`, 100,000 queues"
	planning = "`kafka plan`, 100,000 queues"
	failover = "`dr failover`, 100 queues, 500 messages a second"
)

var goals = []goal{
	{listing, "time ÷ a plain `/api/queues`", "LargeCluster/listing", "x-plain-listing", "≤ 0.6"},
	{listing, "time ÷ `rabbitmqadmin` v2", "LargeCluster/listing", "x-rabbitmqadmin", ""},
	{listing, "seconds", "LargeCluster/listing", "seconds", ""},
	{console, "added broker CPU ÷ that of polling `/api/queues` every 5 s",
		"LargeCluster/load", "x-polling", "≤ 0.15"},
	{console, "the same for `warren record`", "LargeCluster/load", "record-x-polling", "≤ 0.15"},
	{console, "seconds between readings of the selected queue", "LargeCluster/load", "s-between-readings", "≤ 2"},
	{busy, "MB of history a day, on a real broker", "BusyCluster", "MB/day", "≤ 100"},
	{history, "MB a day", "TwoDaysOfHistory", "MB/day", "≤ 100"},
	{history, "seconds to open the slowest moment", "TwoDaysOfHistory", "open-seconds", "≤ 1"},
	{history, "seconds for a chart of 48 hours", "TwoDaysOfHistory", "chart-seconds", ""},
	{history, "seconds for `history`", "TwoDaysOfHistory", "history-seconds", ""},
	{history, "seconds for `report --since 48h`", "TwoDaysOfHistory", "report-seconds", ""},
	{history, "the recorder's heap after 48 hours ÷ after one", "TwoDaysOfHistory", "x-heap-after-an-hour", "≤ 1.1"},
	{huge, "key to frame ÷ that at 100 queues", "KeyToFrame", "x-100-queues", "≤ 2"},
	{huge, "slowest filter key, ms", "FilterAndSort/filter-ms", "filter-ms", "≤ 100"},
	{huge, "slowest sort, ms", "FilterAndSort/sort-ms", "sort-ms", "≤ 100"},
	{huge, "peak resident MB", "ReplayedCluster", "peak-MB", "≤ 250"},
	{lists, "consumers: key to frame, ms", "ClientLists/consumers", "key-ms", ""},
	{lists, "consumers: slowest filter key, ms", "ClientLists/consumers", "filter-ms", "≤ 100"},
	{lists, "consumers: slowest sort, ms", "ClientLists/consumers", "sort-ms", "≤ 100"},
	{lists, "a queue's path: slowest sort, ms", "Routing/path_reports_--all", "sort-ms", "≤ 100"},
	{idle, "first frame, ms", "ConsoleFirstFrame", "ms/frame", "≤ 100"},
	{idle, "% of a core", "ConsoleIdle", "cpu-%", "≤ 2"},
	{idle, "terminal output, bytes a second", "ConsoleIdle", "output-B/s", "≤ 1000"},
	{idle, "heap after a day of polls ÷ after an hour", "ADayOfPolls", "x-heap-after-an-hour", "≤ 1.1"},
	{growing, "grow, time ÷ `rabbitmq-queues`", "GrowAndShrink", "x-tool-grow", "≤ 0.7"},
	{growing, "shrink, time ÷ `rabbitmq-queues`", "GrowAndShrink", "x-tool-shrink", "≤ 0.7"},
	{moving, "rate ÷ the shovel's", "MoveAgainstShovel/shared", "warren/shovel", "≥ 1"},
	{moving, "the same, the broker on a core of its own", "MoveAgainstShovel/apart", "warren/shovel", "≥ 1"},
	{moving, "messages a second", "MoveAgainstShovel/shared", "warren-msg/s", ""},
	{moving, "peak resident MB", "MoveMemory", "peak-MB", ""},
	{moving, "peak with 1,000,000 ÷ that", "MoveMemory", "x-peak-at-10x", "≤ 1.2"},
	{moving, "peak MB with 10 MB messages", "MoveMemory", "MB-with-10MB", ""},
	{moving, "peak MB with 10 MB messages behind small ones", "MoveMemory", "MB-with-both", ""},
	{looking, "time ÷ an empty `rabbitmqctl eval`", "Look", "x-empty-eval", "≤ 1.5"},
	{looking, "seconds", "Look", "seconds", ""},
	{choosing, "`replay --where`, classic: rate ÷ `move`'s", "ChooseSaveAndRestore", "replay-classic/move", "≥ 0.5"},
	{choosing, "the same, quorum", "ChooseSaveAndRestore", "replay-quorum/move", "≥ 0.5"},
	{choosing, "`save`: rate ÷ `move`'s", "ChooseSaveAndRestore", "copy/move", "≥ 0.5"},
	{choosing, "`save --remove`: rate ÷ `move`'s", "ChooseSaveAndRestore", "save/move", "≥ 0.5"},
	{choosing, "`restore`: rate ÷ `move`'s", "ChooseSaveAndRestore", "restore/move", "≥ 0.5"},
	{choosing, "the highest peak, resident MB", "ChooseSaveAndRestore", "most-peak-MB", ""},
	{choosing, "the most that a peak grows from 25,000", "ChooseSaveAndRestore", "most-x-peak-at-4x", "≤ 1.2"},
	{bridging, "rate ÷ consuming alone", "KafkaBridge/shared", "bridge/alone", "≥ 0.8"},
	{bridging, "the same, RabbitMQ on a core of its own", "KafkaBridge/apart", "bridge/alone", "≥ 0.8"},
	{bridging, "messages a second", "KafkaBridge/shared", "bridge-msg/s", ""},
	{bridging, "peak memory with 500,000 ÷ that with 100,000", "KafkaBridge/shared", "x-peak-at-5x", "≤ 1.2"},
	{auditing, "seconds", "Audit", "seconds", "≤ 5"},
	{auditing, "time ÷ a tenth of the input", "Audit", "x-time-of-a-tenth", "≤ 12"},
	{auditing, "memory ÷ a tenth of the input", "Audit", "x-memory-of-a-tenth", "≤ 12"},
	{convert, "seconds", "Convert", "seconds", "≤ 5"},
	{convert, "time ÷ a tenth of the input", "Convert", "x-time-of-a-tenth", "≤ 12"},
	{convert, "memory ÷ a tenth of the input", "Convert", "x-memory-of-a-tenth", "≤ 12"},
	{planning, "seconds", "KafkaPlan", "seconds", "≤ 5"},
	{planning, "time ÷ a tenth of the input", "KafkaPlan", "x-time-of-a-tenth", "≤ 12"},
	{planning, "memory ÷ a tenth of the input", "KafkaPlan", "x-memory-of-a-tenth", "≤ 12"},
	{failover, "seconds to promote", "DRFailover/node-command", "seconds", "≤ 5"},
	{failover, "time ÷ only deleting the shovels", "DRFailover/node-command", "x-by-hand", ""},
	{failover, "messages lost", "DRFailover/node-command", "lost", ""},
	{failover, "messages repeated", "DRFailover/node-command", "repeated", ""},
	{failover, "the same, in seconds' worth", "DRFailover/node-command", "repeated-seconds", "≤ 15"},
	{failover, "no node command: seconds to promote", "DRFailover/http-only", "seconds", "≤ 5"},
	{failover, "no node command: messages lost", "DRFailover/http-only", "lost", ""},
	{failover, "no node command: seconds' worth repeated", "DRFailover/http-only", "repeated-seconds", ""},
	{failover, "no watcher: seconds to promote", "DRFailover/no-watcher", "seconds", "≤ 5"},
	{failover, "no watcher: messages lost", "DRFailover/no-watcher", "lost", ""},
	{failover, "no watcher: seconds' worth repeated", "DRFailover/no-watcher", "repeated-seconds", ""},
}
