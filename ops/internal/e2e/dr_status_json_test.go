package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// drStatus is what `dr status --json` says of a pair with one vhost.
type drStatus struct {
	Links  []drStatusLink
	Checks []struct{ ID string }

	printed warrenResult
}

type drStatusLink struct {
	Queue       string
	Missing     *int
	WouldReplay *int   `json:"would_replay"`
	ProcessedBy string `json:"processed_by"`
}

func drReadStatus(w *testWarren, flags ...string) drStatus {
	w.t.Helper()
	var document struct{ Vhosts []drStatus }
	printed := w.run(append([]string{"dr", "status", "--json"}, flags...)...)
	if printed.decode(&document); len(document.Vhosts) != 1 {
		w.t.Fatalf("want one vhost from %s", printed)
	}
	document.Vhosts[0].printed = printed
	return document.Vhosts[0]
}

// link is zero for a queue that has none.
func (s drStatus) link(queue string) drStatusLink {
	if i := slices.IndexFunc(s.Links, func(l drStatusLink) bool { return l.Queue == queue }); i >= 0 {
		return s.Links[i]
	}
	return drStatusLink{}
}

func (s drStatus) has(checks ...string) bool {
	return slices.ContainsFunc(s.Checks, func(c struct{ ID string }) bool { return slices.Contains(checks, c.ID) })
}

func (s drStatus) String() string {
	return fmt.Sprint("exit ", s.printed.Code, " with ", strings.Join(strings.Fields(s.printed.Stdout), " "))
}
