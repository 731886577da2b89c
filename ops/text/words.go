package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"github.com/warren/warren/ops/slice"
)

// Number groups digits: 12,408.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count is a number with its noun: "1 queue", "3 policies".
func Count[N int | int64](n N, noun string) string {
	return Number(n) + " " + english.PluralWord(int(n), noun, "")
}

// Agree picks the wording that agrees with n: Agree(n, "has", "have").
func Agree[N int | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// CountVerb is Count with the verb that agrees: "1 queue has", "3 queues have".
func CountVerb[N int | int64](n N, noun, one, many string) string {
	return Count(n, noun) + " " + Agree(n, one, many)
}

// LowerFirst makes a sentence fit inside another.
func LowerFirst(s string) string {
	if s != "" && s[0] >= 'A' && s[0] <= 'Z' {
		return string(s[0]-'A'+'a') + s[1:]
	}
	return s
}

// Bytes is a size in binary units: "1.5 GiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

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

// List joins at most limit items: "a, b and c", or "a, b and 7 more".
func List(items []string, limit int) string {
	if len(items) > limit {
		return strings.Join(items[:limit], ", ") + " and " + Number(len(items)-limit) + " more"
	}
	return english.WordSeries(items, "and")
}

// Command joins words so that a POSIX shell reads them back as the same words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.IndexFunc(word, needsQuotes) >= 0 {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// needsQuotes allows a short list, because shellquote.Join leaves a leading # bare.
func needsQuotes(r rune) bool {
	plain := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
	return !plain && !strings.ContainsRune("@%_+=:,./-", r)
}

// ErlangBinary writes bytes as numbers, so that no name is ever read as source text.
func ErlangBinary(s string) string {
	return "<<" + strings.Join(slice.Map([]byte(s), func(b byte) string { return strconv.Itoa(int(b)) }), ",") + ">>"
}

// Words splits a command as a POSIX shell would, and expands nothing.
func Words(command string) ([]string, error) { return shellquote.Split(command) }

// PerSecond words a rate: "0.4/s", "1,250/s".
func PerSecond(rate float64) string {
	if size := math.Abs(rate); size < 9.95 && size >= 0.05 {
		return humanize.FtoaWithDigits(math.Round(rate*10)/10, 1) + "/s"
	}
	return Number(int64(math.Round(rate))) + "/s"
}

// Ago is "3m20s ago".
func Ago(then, now time.Time) string { return Duration(now.Sub(then).Truncate(time.Second)) + " ago" }
