package text

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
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

// UpperFirst makes a sentence of what would fit inside another.
func UpperFirst(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:size]) + s[size:]
}

// Bytes is a size in binary units: "1.5 GiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// List joins at most limit items: "a, b and c", or "a, b and 7 more".
func List(items []string, limit int) string {
	if len(items) > limit {
		return strings.Join(items[:limit], ", ") + " and " + Number(len(items)-limit) + " more"
	}
	return english.WordSeries(items, "and")
}

// PerSecond words a rate: "0.4/s", "1,250/s".
func PerSecond(rate float64) string {
	if size := math.Abs(rate); size < 9.95 && size >= 0.05 {
		return humanize.FtoaWithDigits(math.Round(rate*10)/10, 1) + "/s"
	}
	return Number(int64(math.Round(rate))) + "/s"
}
