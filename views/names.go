package views

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/ops/slice"
)

// shortestName is the width below which a name is not cut for the sake of other columns.
const shortestName = 12

var (
	// nameParts are words, each with the separators before it.
	nameParts = regexp.MustCompile(`[-._:/@ ]*[^-._:/@ ]*`)
	afterGap  = regexp.MustCompile(`…[-._:/@ ]`)
)

// shortNames fits names into width. Of each it keeps the words in which it parts from the others,
// and cuts what they share.
func shortNames(names []string, width int) []string {
	long := slice.Filter(names, func(name string) bool { return widthOf(name) > width })
	short := slices.Clone(names)
	for i, name := range names {
		if widthOf(name) > width {
			short[i] = shortName(name, forks(long, name), width)
		}
	}
	return short
}

// forks are the offsets at which name first differs from each of the others.
func forks(names []string, name string) map[int]bool {
	at := map[int]bool{}
	for _, other := range names {
		n := 0
		for n < min(len(name), len(other)) && name[n] == other[n] {
			n++
		}
		if other != name {
			at[min(n, len(name)-1)] = true
		}
	}
	return at
}

// shortName hides letters until the name fits: first the words without a fork, from the front;
// then, in the words that have one, the letters far from it.
func shortName(name string, forks map[int]bool, width int) string {
	hidden := make([]bool, len(name))
	var plain, forked [][]int
	for _, part := range nameParts.FindAllStringIndex(name, -1) {
		kept := false
		for i := part[0]; i < part[1]; i++ {
			kept = kept || forks[i]
		}
		if kept {
			forked = append(forked, part)
		} else {
			plain = append(plain, part)
		}
	}
	fits := func() bool { return widthOf(elide(name, hidden)) <= width }
	for _, part := range plain {
		if len(forked) == 0 || fits() {
			break
		}
		for i := part[0]; i < part[1]; i++ {
			hidden[i] = true
		}
	}
	for reach := 12; reach >= 0 && len(forked) > 0; reach-- {
		for _, part := range forked {
			if !fits() {
				hideFarFrom(forks, reach, name, part, hidden)
			}
		}
	}
	// Names that differ in nothing else, or in too much, keep both their ends.
	short := elide(name, hidden)
	if over := widthOf(short) - width; over > 0 {
		head := ansi.Truncate(short, width/2, "…")
		return head + ansi.TruncateLeft(short, over+widthOf(head)+1, "")
	}
	return short
}

func hideFarFrom(forks map[int]bool, reach int, name string, part []int, hidden []bool) {
	for offset, r := range name[part[0]:part[1]] {
		at, near := part[0]+offset, false
		for i := at - reach - 1; i < at+len(string(r))+reach; i++ {
			near = near || forks[i]
		}
		hidden[at] = !near
	}
}

// elide puts one ellipsis for each run of hidden letters.
func elide(name string, hidden []bool) string {
	var out strings.Builder
	gone := false
	for i, r := range name {
		if !hidden[i] {
			out.WriteRune(r)
		} else if !gone {
			out.WriteRune('…')
		}
		gone = hidden[i]
	}
	return afterGap.ReplaceAllString(out.String(), "…")
}
