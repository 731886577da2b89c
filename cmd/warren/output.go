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

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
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

func (a *app) outputTo(w io.Writer) output {
	o := output{Writer: w, terminal: isTerminal(w), width: views.Unbounded}
	if file, ok := w.(*os.File); ok && o.terminal {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			o.width = width
		}
	}
	o.theme = views.DetectTheme(os.Getenv, o.terminal)
	if a.opened != nil {
		o.theme.Light, o.theme.CommandLine = a.opened.Config().Theme == "light", a.opened.CommandLine
		o.theme.Reach.Until = a.opened.Moment().Value
	}
	return o
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) stdout() output { return a.outputTo(a.out) }
func (a *app) stderr() output { return a.outputTo(a.err) }

// narration is where a command that changes things talks: stdout, unless that is kept for a document.
func (a *app) narration() output {
	if a.json || a.markdown {
		return a.stderr()
	}
	return a.stdout()
}

// say prints lines unbroken.
func (o output) say(lines ...text.Line) {
	fmt.Fprint(o, o.theme.Text(slice.Map(lines, o.theme.Line)...))
}

func (o output) wrap(line text.Line) { fmt.Fprint(o, o.theme.Text(o.theme.Wrap(line, o.width)...)) }

// present prints a report in the format that the flags ask for, and returns its exit code as an error.
func (a *app) present(r *resource.Report) (err error) {
	out := a.stdout()
	switch document, streams := r.JSON.(io.WriterTo); {
	case r.Raw != nil:
		a.printedJSON, err, out = true, r.Raw(a.out), a.stderr()
		fmt.Fprint(out, out.theme.ReportText(r, out.width))
	case a.json && streams:
		a.printedJSON = true
		_, err = document.WriteTo(a.out)
	case a.json && r.JSON != nil:
		err = a.printJSON(r.JSON)
	case a.json:
	case a.markdown, r.Markdown:
		_, err = io.WriteString(out, out.theme.Markdown(r))
	default:
		_, err = io.WriteString(out, out.theme.ReportText(r, out.width))
	}
	if err == nil && r.Answer != resource.Yes {
		return exit(r.Answer)
	}
	return err
}

// wholeRows is a table of which nothing is cut, since it holds addresses to copy.
func wholeRows(rows [][]string, titles ...string) []resource.Block {
	cells := slice.Map(rows, func(row []string) []text.Line { return slice.Map(row, text.Plain) })
	blocks := resource.Rows(titles, cells)
	for _, block := range blocks {
		for i := range titles {
			block.(resource.Grid).Columns[i].Shrink = 0
		}
	}
	return blocks
}

func (a *app) emit(document any, line text.Line) {
	if !a.json {
		a.stdout().say(line)
		return
	}
	encoded, _ := json.Marshal(document) // plain data
	fmt.Fprintf(a.out, "%s\n", text.ShownJSON(encoded))
}

func (a *app) printJSON(document any) error {
	var encoded, indented bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	// Indenting last leaves less to search for secrets.
	if err := json.Indent(&indented, text.ShownJSON(encoded.Bytes()), "", "  "); err != nil {
		return err
	}
	a.printedJSON = true
	_, err := indented.WriteTo(a.out)
	return err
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
