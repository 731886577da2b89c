package runbook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	spec := func(name, summary string) command.Spec {
		return command.Spec{Name: name, Summary: summary, Offline: func(command.Args) bool { return true }}
	}
	catalogue.Family("runbook", "Run maintenance that checks itself and can be resumed", "")
	catalogue.Report[listRequest](spec("runbook list", "List the built-in runbooks and your own"))
	catalogue.Report[showRequest](spec("runbook show", "Print a runbook's file, to read or to start your own from"))
	catalogue.Report[checkRequest](spec("runbook check",
		"Find the mistakes in runbooks, by default in all; needs no cluster"))
}

func nameArg(into any, required bool) command.Param {
	return command.Param{
		Name: "runbook", Into: into, Positional: true, Required: required, ListedBy: "runbook list",
		Help: "a runbook's name, or its file",
	}
}

type document struct {
	Name    string          `json:"name"`
	Summary string          `json:"summary"`
	Path    string          `json:"path,omitempty"`
	Params  []paramDocument `json:"params"`
	Error   string          `json:"error,omitempty"`
	Source  string          `json:"source,omitempty"`
}

type paramDocument struct {
	Name     string       `json:"name"`
	Kind     command.Kind `json:"kind"`
	Help     string       `json:"help"`
	Required bool         `json:"required"`
	Default  string       `json:"default,omitempty"`
}

func (e Entry) document() document {
	b := cmp.Or(e.Book, &Book{})
	params := slice.Map(b.Params, func(p command.Param) paramDocument {
		return paramDocument{p.Name, p.Kind, p.Help, p.Required, text.Redact(p.Default)}
	})
	return document{Name: e.Name, Summary: b.Summary, Path: e.Path, Params: params, Error: text.Error(e.Err)}
}

type listRequest struct{}

func (*listRequest) Params() []command.Param { return nil }

func (*listRequest) Read(_ context.Context, env *catalogue.Env) (*resource.Report, error) {
	library := libraryOf(env.Config())
	entries, err := library.List()
	name := resource.Name("RUNBOOK", func(e Entry) string { return e.Name })
	name.Legend = text.Dim.If(library.Dir != "", "Your own go in "+library.Dir)
	list := resource.Table[Entry]{
		Ref:     func(e Entry) resource.Ref { return resource.Ref{Name: e.Name, Row: e.Path} },
		Details: Entry.details, Links: Entry.links,
		Columns: []resource.Column[Entry]{
			name,
			{Title: "WHAT IT DOES", Shrink: 50, Cell: func(e Entry) text.Line {
				if e.Err != nil {
					return text.Bad.Text("✕ " + text.Error(e.Err))
				}
				return text.Plain(e.Book.Summary)
			}},
			resource.Text("FROM", text.Dim, func(e Entry) string { return cmp.Or(e.Path, "built in") }).Drops(1),
		},
	}.Of(entries)
	return &resource.Report{List: list, JSON: slice.Map(entries, Entry.document), Every: 5 * time.Second}, err
}

// details say what a runbook does and takes, or else why it cannot be read.
func (e Entry) details() *resource.Report {
	r := &resource.Report{Title: e.Name}
	if mistakes, ok := errors.AsType[Mistakes](e.Err); ok {
		return r.Add(mistakes.block())
	} else if e.Err != nil {
		return r.Problem(e.Err)
	}
	for paragraph := range strings.SplitSeq(cmp.Or(e.Book.Help, e.Book.Summary), "\n\n") {
		r.Say(text.Plain(strings.Join(strings.Fields(paragraph), " "))).Section("")
	}
	for _, p := range e.Book.Params {
		terms := text.Dim.If(p.Default != "", "(default: "+p.Default+")")
		terms = text.Join(terms, text.Warn.If(p.Required && p.Default == "", "(required)"))
		r.Add(resource.Field{Label: text.Accent.Text(p.Name), Value: text.JoinWith(" ", text.Plain(p.Help), terms)})
	}
	return r
}

func (e Entry) links() []resource.Link {
	if e.Err != nil {
		return []resource.Link{{Key: resource.Open, Label: "its mistakes", Report: e.details}}
	}
	request := func(name string) plan.Request { return command.Request(name, "runbook", cmp.Or(e.Path, e.Name)) }
	return []resource.Link{
		{Key: resource.Open, Label: "set up a run", Request: request(plan.RunbookAction), Ask: len(e.Book.Params) > 0},
		{Key: "runbook-source", Label: "read it", Request: request("runbook show")},
	}
}

// block has a line for each mistake, unbroken as editors expect.
func (m Mistakes) block() resource.Block {
	return resource.PlainCode("", slice.Map(m, Mistake.String)...)
}

type showRequest struct{ name string }

func (r *showRequest) Params() []command.Param { return []command.Param{nameArg(&r.name, true)} }

func (r *showRequest) Read(_ context.Context, env *catalogue.Env) (*resource.Report, error) {
	b, err := libraryOf(env.Config()).Open(r.name)
	if err != nil {
		return nil, err
	}
	shown := Entry{Name: b.Name, Path: b.Path, Book: b}.document()
	shown.Source = text.Redact(b.Source)
	report, source := &resource.Report{Title: b.Name, JSON: shown}, text.SafeLines(strings.TrimRight(shown.Source, "\r\n"))
	if env.Format != resource.AsText {
		return report.Add(resource.PlainCode("yaml", strings.Split(source, "\n")...)), nil
	}
	report.Raw = func(w io.Writer) error {
		_, err := fmt.Fprintln(w, source)
		return err
	}
	return report, nil
}

type checkRequest struct{ names []string }

func (r *checkRequest) Params() []command.Param { return []command.Param{nameArg(&r.names, false)} }

func (r *checkRequest) Read(_ context.Context, env *catalogue.Env) (_ *resource.Report, err error) {
	library := libraryOf(env.Config())
	entries := slice.Map(r.names, func(name string) (e Entry) {
		e.Book, e.Err = library.Open(name)
		return e
	})
	if len(entries) == 0 {
		entries, err = library.List()
	}
	all := Mistakes{}
	for _, entry := range entries {
		if mistakes, ok := errors.AsType[Mistakes](entry.Err); ok || entry.Err == nil {
			all = append(all, mistakes...)
		} else {
			return nil, entry.Err
		}
	}
	report := &resource.Report{JSON: struct {
		OK       bool     `json:"ok"`
		Mistakes Mistakes `json:"mistakes"`
	}{len(all) == 0, all}}
	if len(all) == 0 {
		return report.Say(text.Good.Text("No mistakes in " + text.Count(len(entries), "runbook"))), err
	}
	report.Answer = resource.Faulty
	return report.Add(all.block()), err
}
