package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration reads "90s", "2h30m" or "7d".
func ParseDuration(s string) (time.Duration, error) {
	days, rest := 0, s
	if match := leadingDays.FindStringSubmatch(s); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = "0s" + match[2]
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration; write it with a unit, as 90s, 2h or 7d", s)
	}
	return d + time.Duration(days)*24*time.Hour, nil
}

// ParseTime reads a moment of the past: RFC 3339, a local date and time, the last time that the clock
// showed 03:12, or a duration ago. One that names a second stands for the end of that second, so that
// the time that is printed beside an event leads to a moment that has it.
func ParseTime(s string, now time.Time) (time.Time, error) {
	typed := strings.ToUpper(strings.TrimSpace(s))
	if typed == "NOW" {
		return now, nil
	}
	if ago, err := ParseDuration(strings.Trim(strings.ToLower(strings.TrimSuffix(typed, "AGO")), "- ")); err == nil {
		return now.Add(-ago), nil
	}
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "15:04:05", "15:04",
	}
	for _, layout := range layouts {
		at, err := time.ParseInLocation(layout, strings.Replace(typed, " ", "T", 1), now.Location())
		if err != nil {
			continue
		}
		for back := 0; !strings.HasPrefix(layout, "2006") && (back == 0 || at.After(now)); back++ {
			at = time.Date(now.Year(), now.Month(), now.Day()-back, at.Hour(), at.Minute(), at.Second(), at.Nanosecond(),
				now.Location())
		}
		if at.After(now.Add(time.Second)) {
			return time.Time{}, fmt.Errorf("%q is in the future: it is %s here; check the date and the time zone",
				s, now.Format(time.RFC3339))
		}
		if strings.Contains(layout, ":05") && !strings.ContainsAny(typed, ".,") {
			at = at.Add(time.Second - time.Millisecond)
		}
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write 03:12, 2026-01-31T03:12:00Z, or how long ago, as 20m", s)
}

// Clock is a time of day here, to the second, with its date unless that is now's.
func Clock(at, now time.Time) string {
	if at = at.Local(); at.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("Jan 2 15:04:05")
}

// Minute is Clock to the minute, with the day of the week for a time that is not within the last 20 hours.
func Minute(at, now time.Time) string {
	if now.Sub(at) < 20*time.Hour {
		return at.Local().Format("15:04")
	}
	return at.Local().Format("Mon 15:04")
}

// Duration is d in its two largest units: "40s", "3m20s", "2h5m", "3d4h".
func Duration(d time.Duration) string {
	if d > 0 && d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	s := int64(max(d, 0).Round(time.Second) / time.Second)
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return twoUnits(s/60, "m", s%60, "s")
	case s < 86400:
		return twoUnits(s/3600, "h", s%3600/60, "m")
	}
	return twoUnits(s/86400, "d", s%86400/3600, "h")
}

func twoUnits(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
}

// Ago is "3m20s ago".
func Ago(then, now time.Time) string { return Duration(now.Sub(then).Truncate(time.Second)) + " ago" }
