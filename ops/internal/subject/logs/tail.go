package logs

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/internal/adapter/kube"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
)

//go:embed tail.erl
var tailFunction string

const (
	// followTime is how long one command follows. Whatever becomes of warren or its link, nothing outlives it on the node.
	followTime = time.Minute
	// slack is for the start of the tool, and for a backlog over a slow link.
	slack = 30 * time.Second
	// maxLine is where a line is cut. A crash report can put a whole queue on one.
	maxLine = 8 << 10
)

var errNoFile = errors.New("it writes no log file, as is usual in a container; " +
	"on Kubernetes connect with --kube; elsewhere use journalctl -u rabbitmq-server or the like, or set log.file")

// tail reads a node's log from near its end on. Each command goes on where the last one stopped.
type tail struct {
	tools nodecmd.Runner
	node  string
	// back is how many bytes before the end to begin.
	back int
	// pods, if set, gives the log of the pod in output, in place of the node's file.
	pods   *kube.Cluster
	output kube.Log

	file          string
	inode, offset uint64
	// partly is set if the file has more before the beginning, and skipping until the first whole line.
	partly, skipping bool
	line             []byte
	parser           parser
}

// piece is one answer of tail.erl.
type piece struct {
	File         string
	Inode, Start uint64
	Data         []byte
	More         bool
}

// read runs one command, which follows for so long. caughtUp tells take that these lines were the last for now.
func (t *tail) read(ctx context.Context, follow time.Duration, take func(lines []line, caughtUp bool)) error {
	if t.pods != nil {
		return t.readPod(ctx, follow, take)
	}
	from := fmt.Sprintf("{last, %d}", t.back)
	if t.file != "" {
		from = fmt.Sprintf("{%d, %d}", t.inode, t.offset)
	}
	return t.tools.Stream(ctx, follow+slack, t.node, func(answer []byte) error {
		var p piece
		if err := json.Unmarshal(answer, &p); err != nil {
			return err
		} else if p.File == "" {
			return errNoFile
		}
		take(t.lines(p), !p.More)
		return nil
	}, tailFunction, from, fmt.Sprint(int(follow.Seconds())))
}

// lines are those that a piece completes.
func (t *tail) lines(p piece) (whole []line) {
	if t.file == "" {
		t.partly, t.skipping = p.Start > 0, p.Start > 0
	} else if p.Inode != t.inode || p.Start != t.offset { // it was rotated
		t.line, t.skipping = t.line[:0], false
	}
	t.file, t.inode, t.offset = p.File, p.Inode, p.Start+uint64(len(p.Data))
	for part := range bytes.Lines(p.Data) {
		t.line = append(t.line, part[:min(len(part), maxLine+1-len(t.line))]...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			continue
		}
		if raw := trimmed(t.line); !t.skipping && len(raw) > 0 {
			whole = append(whole, t.parser.parse(string(raw)))
		}
		t.line, t.skipping = t.line[:0], false
	}
	return whole
}

// trimmed cuts a long line at a space, since half of a secret is not known for one.
func trimmed(line []byte) []byte {
	if len(line) > maxLine {
		line = append(line[:max(bytes.LastIndexByte(line[:maxLine], ' '), 0)], " …"...)
	}
	return bytes.TrimRight(line, "\r\n")
}
