package clients

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// limitsOf looks up those of vhosts or of users. They are nil if they were not read.
func limitsOf(s *cluster.Snapshot, kind string) func(name string) cluster.Limits {
	byName := slice.GroupBy(slice.Filter(s.LimitUses, func(u cluster.LimitUse) bool { return u.Kind == kind }),
		func(u cluster.LimitUse) string { return u.Name })
	return func(name string) cluster.Limits {
		if !s.Has(cluster.PartLimitUse) {
			return nil
		}
		limits := cluster.Limits{}
		for _, u := range byName[name] {
			limits[u.Limit] = u.Most
		}
		return limits
	}
}

// countConnections looks up counts, which are unknown to a user who sees only its own connections.
func countConnections(s *cluster.Snapshot, by func(*cluster.Connection) string) func(string) cluster.Opt[int64] {
	counts, known := map[string]int64{}, s.Has(cluster.PartConnections) && !s.SeesOnlyOwn()
	for i := range s.Connections {
		counts[by(&s.Connections[i])]++
	}
	return func(key string) cluster.Opt[int64] { return cluster.Opt[int64]{Value: counts[key], Known: known} }
}

// useOf is "3 of 10", which stands out once it is reached.
func useOf(used cluster.Opt[int64], most int64) text.Line {
	line := text.Join(resource.Figure(used, text.Number), text.Dim.Text(" of "+text.Number(most)))
	if used.Value >= most {
		return line.In(text.Warn)
	}
	return line
}

// limited is a column of counts, each with its limit if it has one.
func limited[R any](title, limit string, of func(R) (cluster.Opt[int64], cluster.Limits)) resource.Column[R] {
	column := resource.Figures(title, text.Number, func(row R) cluster.Opt[int64] { used, _ := of(row); return used })
	return column.Shows(func(row R) text.Line {
		used, limits := of(row)
		if most, set := limits[limit]; set {
			return useOf(used, most)
		}
		return column.Cell(row)
	})
}

func limitFacts(limits cluster.Limits, used map[string]cluster.Opt[int64]) (line text.Line) {
	if limits == nil {
		return text.Dim.Text("not known")
	}
	for _, limit := range slice.Keys(limits) {
		noun := cluster.LimitUse{Limit: limit}.Noun()
		switch most := limits[limit]; {
		case most == 0:
			line = text.Facts(line, text.Warn.Text("every new "+noun+" is refused"))
		case used[limit].Known:
			line = text.Facts(line, text.Join(useOf(used[limit], most), text.Plain(" "+noun+"s")))
		default:
			line = text.Facts(line, text.Plain("at most "+text.Count(most, noun)))
		}
	}
	return line.Or("none")
}
