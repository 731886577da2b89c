package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// series are the release series, oldest first.
var series = []cluster.Version{
	release(3, 6, 0), release(3, 7, 0), release(3, 8, 0), release(3, 9, 0), release(3, 10, 0), release(3, 11, 0),
	release(3, 12, 0), release(3, 13, 0), release(4, 0, 0), release(4, 1, 0), release(4, 2, 0), release(4, 3, 0),
}

func seriesOf(v cluster.Version) cluster.Version { return release(v.Major, v.Minor, 0) }

func release(major, minor, patch int) cluster.Version {
	return cluster.Version{Major: major, Minor: minor, Patch: patch}
}

func versions(words string) []cluster.Version {
	return slice.Map(strings.Fields(words), func(word string) cluster.Version {
		v, _ := cluster.ParseVersion(word)
		return v
	})
}

// Series words a target as it was meant: 4.2 for 4.2.0, which is how "4.2" is read.
func Series(v cluster.Version) string { return strings.TrimSuffix(v.String(), ".0") }

// targets are the series that the rules know as targets, oldest first.
var targets = series[2:]

// defaultTarget is 4.2, the furthest that 3.13 can go in one hop, or the running version if that is later.
func defaultTarget(running cluster.Version) cluster.Version {
	if running.AtLeast(4, 2, 0) {
		return running
	}
	return cluster.Version{Major: 4, Minor: 2}
}

// ParseTarget reads the version being moved to. A bare "4" is 4.2, and "3" is 3.13.
func ParseTarget(s string) (cluster.Version, error) {
	switch s {
	case "3", "3.x":
		s = "3.13"
	case "4", "4.x":
		s = "4.2"
	}
	v, err := cluster.ParseVersion(s)
	if err != nil {
		return v, err
	}
	if !slices.Contains(targets, seriesOf(v)) {
		return v, fmt.Errorf("warren has no rules for RabbitMQ %s; choose a target from %s to %s",
			s, Series(targets[0]), Series(targets[len(targets)-1]))
	}
	return v, nil
}
