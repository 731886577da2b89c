package cluster

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is a RabbitMQ release. The zero Version is unknown.
type Version struct{ Major, Minor, Patch int }

var versionSyntax = regexp.MustCompile(`^[vV]?(\d{1,4})(?:\.(\d{1,4})(?:\.(\d{1,4}))?)?(?:[-+~.].*)?$`)

// ParseVersion reads "4", "4.2", "4.2.5" or "4.2.5-rc.1".
func ParseVersion(s string) (Version, error) {
	match := versionSyntax.FindStringSubmatch(strings.TrimSpace(s))
	if match == nil {
		return Version{}, fmt.Errorf("%q is not a RabbitMQ version; write it as 4.2 or 4.2.5", s)
	}
	var parts [3]int
	for i := range parts {
		parts[i], _ = strconv.Atoi(match[i+1]) // an absent part is 0
	}
	return Version{parts[0], parts[1], parts[2]}, nil
}

func (v Version) Known() bool { return v != Version{} }

func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

func (v Version) AtLeast(major, minor, patch int) bool {
	return v.Compare(Version{major, minor, patch}) >= 0
}

// before reports whether v is known and older than a series. An unknown version counts as the newest.
func (v Version) before(major, minor int) bool { return v.Known() && !v.AtLeast(major, minor, 0) }

func (v Version) String() string {
	if !v.Known() {
		return "unknown"
	}
	return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// MarshalJSON writes "4.2.5", or null when unknown.
func (v Version) MarshalJSON() ([]byte, error) {
	return Opt[string]{v.String(), v.Known()}.MarshalJSON()
}

// UnmarshalJSON reads anything but a version as unknown.
func (v *Version) UnmarshalJSON(data []byte) error {
	*v, _ = ParseVersion(strings.Trim(string(data), `"`))
	return nil
}

// CountNeedsConfigure reports whether a passive declare takes the configure permission. Later releases take any.
func (v Version) CountNeedsConfigure() bool { return v == Version{4, 2, 6} || v == Version{4, 3, 0} }

// Support is how far warren can be relied on with a release.
type Support int

const (
	// Limited brokers lack what some of warren's features need.
	Limited Support = iota
	// Full is for a series that the test suite runs on, or that lies between two such.
	Full
	// Untested is for a series whose changes warren handles, but that the test suite does not run on.
	Untested
	// Unknown is for a series that is newer than warren, or a broker that names none.
	Unknown
)

// support holds from each version up to the next. The README and docs/connecting.md say the same.
var support = []struct {
	from Version
	Support
}{
	{Version{3, 0, 0}, Limited},
	{Version{3, 13, 7}, Full},
	{Version{4, 3, 0}, Untested},
	{Version{4, 4, 0}, Unknown},
}

// NewestKnown is the last release whose source warren has been checked against.
var NewestKnown = Version{4, 3, 5}

func (v Version) Support() Support {
	found := Unknown
	for _, row := range support {
		if v.Compare(row.from) >= 0 {
			found = row.Support
		}
	}
	return found
}

// NewestVersion is the latest release that any node is known to run.
func (s *Snapshot) NewestVersion() Version {
	newest := s.Overview.Version
	for _, n := range s.Nodes {
		if n.Version.Compare(newest) > 0 {
			newest = n.Version
		}
	}
	return newest
}

// ReportsPartitions is false where a node that is cut off only reads as down: on Khepri, and so always from 4.3.
func (s *Snapshot) ReportsPartitions() bool {
	return !s.Overview.StatisticsOff && !s.OnKhepri()
}

// OnKhepri goes by the version's default where the feature flags were not read.
func (s *Snapshot) OnKhepri() bool {
	v := s.Overview.Version
	return v.AtLeast(4, 3, 0) || s.FlagEnabled("khepri_db").Or(v.AtLeast(4, 2, 0))
}
