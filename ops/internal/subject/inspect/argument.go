package inspect

import (
	"io"
	"os"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// largestBody is the most that a broker can be set to take.
const largestBody = 512 << 20

// ReadBody reads the argument of --body: TEXT, @FILE, or @@TEXT for a text that begins with @. Its error is bad input.
func ReadBody(argument string) ([]byte, error) {
	path, named := strings.CutPrefix(argument, "@")
	if !named || strings.HasPrefix(path, "@") {
		return []byte(path), nil
	}
	unreadable := func(err error) error {
		return plan.BadInput("--body: %w; correct the path, or write @@ for a text that begins with @", err)
	}
	// A plan and its run each read the file, so a pipe would be empty the second time.
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, unreadable(err)
	case !info.Mode().IsRegular():
		return nil, plan.BadInput("--body: %s is not a regular file; put the body in one", path)
	case info.Size() > largestBody:
		return nil, plan.BadInput("--body: %s has %s, and no broker takes more than %s; send a smaller body",
			path, text.Bytes(info.Size()), text.Bytes(largestBody))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	body, err := io.ReadAll(io.LimitReader(file, largestBody))
	if err != nil {
		return nil, unreadable(err)
	}
	return body, nil
}
