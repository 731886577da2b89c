// Package definitions reads RabbitMQ definitions exports, and converts
// mirrored queues and their policies for a later version.
package definitions

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// The limits on a file. An export of 100,000 queues is some 50 MiB, and nests 6 deep.
const (
	maxBytes = 512 << 20
	maxDepth = 100
)

// File is a definitions export, of a cluster or of one vhost.
type File struct {
	// Snapshot holds the queues, policies, vhosts, exchanges, bindings and the
	// version. Objects that name no vhost are in the file's only one, or else in "/".
	Snapshot *cluster.Snapshot
	// Warnings are oddities that did not stop the reading, each with its line.
	Warnings []string
	// Flaws are in the order of the file.
	Flaws []Flaw

	text       string // with the flaws mended, once it has been read
	vhost      string // of objects that name none
	whole      bool   // it is to be imported into a cluster, and not into one vhost
	parameters []Need
}

// open reads the file at path, or stdin for "-". Every error is the user's to correct.
func open(path string, stdin io.Reader) (*File, error) {
	from, name := stdin, "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w; name a definitions export, such as `rabbitmqctl export_definitions FILE` writes", err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > maxBytes {
			return nil, tooLarge(path)
		}
		from, name = file, path
	}
	data, err := io.ReadAll(io.LimitReader(from, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return Parse(data, name)
}

// Parse uses name only in messages.
func Parse(data []byte, name string) (*File, error) {
	if len(data) > maxBytes {
		return nil, tooLarge(name)
	}
	data, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not text (%w); save it as UTF-8", name, err)
	}
	f := &File{text: string(data)}
	problem := checkSyntax(data)
	if problem == nil {
		problem = f.read(name)
	}
	if problem != nil {
		return nil, fmt.Errorf("%s: %s: %s", name, f.position(problem.offset), problem.text)
	}
	return f, nil
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than %s, the limit for definitions; export one vhost at a time",
		name, text.Bytes(maxBytes))
}

type fault struct {
	offset int
	text   string
}

// position words an offset as editors count: from 1, in characters.
func (f *File) position(offset int) string {
	at := []Flaw{{offset: min(max(offset, 0), len(f.text))}}
	place(f.text, at)
	return at[0].Place
}

func checkSyntax(data []byte) *fault {
	if at := tooDeep(data); at >= 0 {
		const advice = "check that this is an export"
		return &fault{at, fmt.Sprintf("nested more than %d deep, the limit for definitions; %s", maxDepth, advice)}
	}
	if !utf8.Valid(data) {
		return &fault{firstInvalid(data), "this is not UTF-8 text; unpack the file, or save it as UTF-8"}
	}
	if json.Valid(data) {
		return nil
	}
	var syntax *json.SyntaxError
	err := json.Unmarshal(data, new(json.RawMessage))
	if !errors.As(err, &syntax) || strings.Contains(err.Error(), "unexpected end") {
		return &fault{len(data), "the file ends before its JSON does: it is empty or was cut short; export it again"}
	}
	at := int(syntax.Offset) - 1
	return &fault{at, syntaxAdvice(syntax, data[at:])}
}

func syntaxAdvice(err error, rest []byte) string {
	r, _ := utf8.DecodeRune(rest)
	expectsMore := strings.Contains(err.Error(), "looking for beginning")
	switch {
	case r == 0:
		return "a zero byte, as in UTF-16 without a byte-order mark; save the file as UTF-8"
	case r >= utf8.RuneSelf:
		return fmt.Sprintf("JSON does not allow %#U here; retype it as a plain quote or space", r)
	case (r == '}' || r == ']') && expectsMore:
		return fmt.Sprintf("JSON needs a value before this %c; remove a trailing comma, or add the value", r)
	case r == '/' || r == '#':
		return "JSON has no comments, and the broker would refuse this one; remove it"
	}
	return fmt.Sprintf("%v; correct the JSON there", err)
}

// tooDeep finds where nesting first passes maxDepth, or returns -1.
func tooDeep(data []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return i
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return -1
}

func firstInvalid(data []byte) (offset int) {
	for {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

// Load reads the export that a command names, "-" being standard input, and passes its warnings on.
func Load(path string, to resource.Audience) (*File, error) {
	if path == "-" && to.Stdin == nil {
		return nil, plan.BadInput("- reads definitions from a pipe, and standard input is a terminal; name the file instead")
	}
	file, err := open(path, to.Stdin)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	for _, warning := range file.Warnings {
		to.Tell(text.Warn.Textf("warren: %s: %s", file.Snapshot.Context, warning))
	}
	return file, nil
}
