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
