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
	lists    = "Every list, 100,000 rows"
	idle     = "The console, idle"
	history  = "History of 10,000 queues"
	growing  = "300 queues"
	frozen   = "Beside a frozen node"
	moving   = "`move`, rate ÷ the shovel's"
	memory   = "`move` through warren"
	many     = "50 queues, warren 50 ms away"
	looking  = "`messages`, 100 of a million"
	choosing = "Rate ÷ `move`'s through warren"
	bridging = "`kafka bridge`"
	auditing = "`audit`, 100,000 queues"
	convert  = "`convert`"
	planning = "`kafka plan`"
	failover = "`dr failover`, 100 queues"
)

// goals leave out the further figures that the benchmarks print.
var goals = []goal{
	{listing, "time ÷ a plain `/api/queues`", "LargeCluster/listing", "x-plain-listing", "≤ 0.4"},
	{console, "added broker CPU ÷ that of polling", "LargeCluster/load", "x-polling", "≤ 0.15"},
	{console, "seconds between readings of the selected queue", "LargeCluster/load", "s-between-readings", "≤ 2"},
	{lists, "key to frame ÷ that at 100 rows", "LongLists/worst", "x-100-rows", "≤ 2"},
	{lists, "slowest filter key, ms", "LongLists/worst", "filter-ms", "≤ 100"},
	{lists, "slowest sort, ms", "LongLists/worst", "sort-ms", "≤ 100"},
	{lists, "peak resident MB, with 100,000 queues", "ReplayedCluster", "peak-MB", "≤ 250"},
	{lists, "the same, after four more tabs", "ReplayedCluster", "peak-MB-after-tabs", "≤ 250"},
	{idle, "first frame, ms", "ConsoleFirstFrame", "ms/frame", "≤ 100"},
	{idle, "% of a core", "ConsoleIdle", "cpu-%", "≤ 2"},
	{idle, "terminal output, bytes a second", "ConsoleIdle", "output-B/s", "≤ 1000"},
	{history, "MB a day", "TwoDaysOfHistory", "MB/day", "≤ 100"},
	{history, "the same, on a real broker", "BusyCluster", "MB/day", "≤ 100"},
	{history, "seconds to open the slowest moment", "TwoDaysOfHistory", "open-seconds", "≤ 1"},
	{growing, "`grow`, time ÷ `rabbitmq-queues`", "GrowAndShrink", "x-tool-grow", "≤ 0.6"},
	{growing, "`shrink`, the same", "GrowAndShrink", "x-tool-shrink", "≤ 0.6"},
	{frozen, "seconds until `drain` refuses", "FrozenRefusal", "seconds", "≤ 15"},
	{moving, "within a 4.2 cluster", "MoveAgainstShovel/within-4.2", "warren/shovel", "≥ 1.15"},
	{moving, "between two of 4.2", "MoveAgainstShovel/between", "warren/shovel", "≥ 1"},
	{moving, "from 3.13 to 4.2", "MoveAgainstShovel/from-3.13", "warren/shovel", "≥ 1"},
	{moving, "within a 3.13 cluster", "MoveAgainstShovel/within-3.13", "warren/shovel", "≥ 1"},
	{memory, "peak resident MB", "MoveMemory", "peak-MB", ""},
	{memory, "peak with 1,000,000 messages ÷ that", "MoveMemory", "x-peak-at-10x", "≤ 1.2"},
	{memory, "peak MB, 10 MB messages behind small ones", "MoveMemory", "MB-with-both", ""},
	{many, "time ÷ that with warren close by", "MoveManyQueues", "far/near", ""},
	{many, "rate ÷ that of 50 shovels", "MoveManyQueues", "far-rate/shovels", ""},
	{many, "bytes that warren reads, % of the backlog", "MoveManyQueues", "link-%", ""},
	{looking, "time ÷ an empty `rabbitmqctl eval`", "Look", "x-empty-eval", "≤ 1.5"},
	{choosing, "`replay --where`, classic", "ChooseSaveAndRestore", "replay-classic/move", "≥ 0.5"},
	{choosing, "the same, quorum", "ChooseSaveAndRestore", "replay-quorum/move", "≥ 0.5"},
	{choosing, "`save`", "ChooseSaveAndRestore", "copy/move", "≥ 0.5"},
	{choosing, "`restore`", "ChooseSaveAndRestore", "restore/move", "≥ 0.5"},
	{choosing, "their peak memory ÷ that with a quarter", "ChooseSaveAndRestore", "most-x-peak-at-4x", "≤ 1.2"},
	{bridging, "rate ÷ consuming alone", "KafkaBridge/shared", "bridge/alone", "≥ 0.8"},
	{auditing, "seconds", "Audit", "seconds", "≤ 5"},
	{auditing, "time ÷ a tenth of the input", "Audit", "x-time-of-a-tenth", "≤ 12"},
	{convert, "seconds", "Convert", "seconds", "≤ 5"},
	{convert, "time ÷ a tenth", "Convert", "x-time-of-a-tenth", "≤ 12"},
	{planning, "seconds", "KafkaPlan", "seconds", "≤ 5"},
	{planning, "time ÷ a tenth", "KafkaPlan", "x-time-of-a-tenth", "≤ 12"},
	{failover, "seconds to promote", "DRFailover/node-command", "seconds", "≤ 5"},
	{failover, "messages lost", "DRFailover/node-command", "lost", ""},
	{failover, "seconds' worth of messages repeated", "DRFailover/node-command", "repeated-seconds", "≤ 15"},
	{failover, "the same, without a node command", "DRFailover/http-only", "repeated-seconds", ""},
}
