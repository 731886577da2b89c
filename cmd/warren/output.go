package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// output is stdout or stderr with what it can show.
type output struct {
	io.Writer
	terminal bool
	width    int
	theme    views.Theme
}

func outputTo(w io.Writer) output {
	o := output{Writer: w, terminal: isTerminal(w), width: views.Unbounded}
	if file, ok := w.(*os.File); ok && o.terminal {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			o.width = width
		}
	}
	o.theme = views.DetectTheme(os.Getenv, o.terminal)
	return o
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) stdout() output { return outputTo(a.out) }
func (a *app) stderr() output { return outputTo(a.err) }

// narration is where a command that changes things talks: stdout, unless that is kept for JSON.
func (a *app) narration() output {
	if a.json {
		return a.stderr()
	}
	return a.stdout()
}

func (o output) print(lines ...views.Line) { fmt.Fprint(o, o.theme.Print(lines)) }

// show prints a command's answer: document with --json, else the lines that render makes for a width.
func (a *app) show(document any, render func(width int) []views.Line) error {
	if a.json {
		return a.printJSON(document)
	}
	out := a.stdout()
	_, err := io.WriteString(out, out.theme.Print(render(out.width)))
	return err
}

func (a *app) printJSON(document any) error {
	encoded, err := indentedJSON(document)
	if err != nil {
		return err
	}
	a.printedJSON = true
	_, err = a.out.Write(text.ShownJSON(encoded))
	return err
}

func indentedJSON(document any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(document)
	return encoded.Bytes(), err
}

// prompt asks on stderr and reads one line. The end of input is an empty answer.
func (a *app) prompt(ctx context.Context, question string) (string, error) {
	if a.lines == nil {
		a.lines = bufio.NewScanner(a.in)
	}
	// It reads only while a question is open, or it would take the keys of whatever uses the terminal next.
	if a.answer == nil {
		answer := make(chan string, 1)
		a.answer = answer
		go func() {
			a.lines.Scan()
			answer <- strings.TrimSpace(a.lines.Text())
		}()
	}
	fmt.Fprint(a.err, text.Safe(text.Redact(question)), " ")
	select {
	case answer := <-a.answer:
		a.answer = nil
		return answer, nil
	case <-ctx.Done():
		fmt.Fprintln(a.err)
		return "", ctx.Err()
	}
}
