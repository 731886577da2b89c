package lab

import (
	"os"
	"regexp"
	"strings"

	"github.com/warren/warren/ops/slice"
)

var loggedError = regexp.MustCompile(`(?m)\[error\] <[0-9.]+>[ -]+(\w.*?)\r?$`)

// complaint picks the cause out of a failed server's output. RabbitMQ logs it
// first, and follows it with pages of stack traces.
func complaint(output string) string {
	lines := slice.Map(loggedError.FindAllStringSubmatch(output, 4), func(match []string) string { return match[1] })
	if len(lines) == 0 {
		return lastLines(output, 10)
	}
	return strings.Join(lines, "\n")
}

// tail returns the last lines of a log, or nothing if there is no log yet.
func tail(path string, lines int) string {
	const window = 256 << 10
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	buf := make([]byte, min(info.Size(), window))
	n, _ := f.ReadAt(buf, info.Size()-int64(len(buf)))
	return lastLines(string(buf[:n]), lines)
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
