package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func (a *app) runbookCommand() *cobra.Command {
	return parent("runbook", groupJobs, "Run maintenance that checks itself and can be resumed",
		&cobra.Command{
			Use: "list", Args: takes(0, 0), Short: "List the built-in runbooks and your own",
			RunE: func(*cobra.Command, []string) error { return a.listRunbooks() },
		},
		&cobra.Command{
			Use: "show NAME|FILE", Args: takes(1, 1), Short: "Print a runbook's file, to read or to start your own from", ValidArgsFunction: a.completeRunbooks,
			RunE: func(_ *cobra.Command, args []string) error { return a.showRunbook(args[0]) },
		},
		&cobra.Command{
			Use: "check [NAME|FILE]...", Short: "Find the mistakes in runbooks, by default in all; needs no cluster", ValidArgsFunction: a.completeRunbooks,
			RunE: func(_ *cobra.Command, args []string) error { return a.checkRunbooks(args) },
		},
		a.runbookRunCommand(),
	)
}

func (a *app) library() (runbook.Library, error) {
	file, err := a.config()
	return runbook.Beside(file), err
}

func (a *app) openRunbook(name string) (*runbook.Book, error) {
	library, err := a.library()
	if err != nil {
		return nil, err
	}
	return library.Open(name)
}

func (a *app) completeRunbooks(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	library, _ := a.library()
	entries, _ := library.List()
	for _, entry := range entries {
		names = append(names, text.Safe(entry.Name))
	}
	return names, cobra.ShellCompDirectiveDefault
}

type runbookDocument struct {
	Name    string          `json:"name"`
	Summary string          `json:"summary"`
	Path    string          `json:"path,omitempty"`
	Params  []paramDocument `json:"params"`
	Error   string          `json:"error,omitempty"`
	Source  string          `json:"source,omitempty"`
}

type paramDocument struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Help     string `json:"help"`
	Required bool   `json:"required"`
	Default  string `json:"default,omitempty"`
}

func documentRunbook(entry runbook.Entry) runbookDocument {
	document := runbookDocument{Name: entry.Name, Path: entry.Path, Params: []paramDocument{}, Error: text.Error(entry.Err)}
	if entry.Book != nil {
		document.Summary = entry.Book.Summary
		for _, p := range entry.Book.Params {
			document.Params = append(document.Params, paramDocument{p.Name, string(p.Kind), p.Help, p.Required, text.Redact(p.Default)})
		}
	}
	return document
}

func (a *app) listRunbooks() error {
	library, err := a.library()
	if err != nil {
		return err
	}
	entries, err := library.List()
	if err != nil {
		return err
	}
	documents := make([]runbookDocument, len(entries))
	for i, entry := range entries {
		documents[i] = documentRunbook(entry)
	}
	list := views.NewRunbooks()
	list.SetRows(entries)
	return a.show(documents, func(width int) []views.Line {
		return views.Stack(list.Print(width), views.Dim.Text("Your own go in "+library.Dir).Wrap(width))
	})
}

func (a *app) showRunbook(name string) error {
	book, err := a.openRunbook(name)
	if err != nil {
		return err
	}
	document := documentRunbook(runbook.Entry{Name: book.Name, Path: book.Path, Book: book})
	if document.Source = text.Redact(book.Source); a.json {
		return a.printJSON(document)
	}
	_, err = fmt.Fprintln(a.out, text.SafeLines(strings.TrimRight(document.Source, "\r\n")))
	return err
}

func (a *app) checkRunbooks(names []string) error {
	library, err := a.library()
	var entries []runbook.Entry
	if err == nil && len(names) == 0 {
		entries, err = library.List()
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		book, err := library.Open(name)
		entries = append(entries, runbook.Entry{Name: name, Book: book, Err: err})
	}
	document := struct {
		OK       bool             `json:"ok"`
		Mistakes runbook.Mistakes `json:"mistakes"`
	}{Mistakes: runbook.Mistakes{}}
	for _, entry := range entries {
		mistakes, ok := errors.AsType[runbook.Mistakes](entry.Err)
		if !ok && entry.Err != nil {
			return entry.Err
		}
		document.Mistakes = append(document.Mistakes, mistakes...)
	}
	document.OK = len(document.Mistakes) == 0
	err = a.show(document, func(int) []views.Line {
		if document.OK {
			return []views.Line{views.Good.Text("No mistakes in " + text.Count(len(entries), "runbook"))}
		}
		return views.RunbookProblem(document.Mistakes, views.Unbounded) // one line each, as editors expect
	})
	if err == nil && !document.OK {
		return exitUsage
	}
	return err
}

func (a *app) runbookRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run NAME|FILE", Args: takes(1, 1), Short: "Run a runbook", ValidArgsFunction: a.completeRunbooks,
		Long: "Run a runbook. Each step is checked against the cluster when it is reached. A block pauses the run:\n" +
			"on a terminal warren asks what to do, and otherwise it exits 3 and `warren resume` carries on.",
		Example: "  warren runbook run rolling-restart --set restart='ssh {host} sudo systemctl restart rabbitmq-server'\n" +
			"  warren runbook run decommission-node --set node=mq4 --dry-run",
	}
	settings := cmd.Flags().StringArray("set", nil, "a parameter, as `KEY=VALUE`; warren runbook show lists them")
	consent := addConsentFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		book, err := a.openRunbook(words[0])
		if err != nil {
			return err
		}
		args, err := runbook.ParseSettings(*settings)
		if err != nil {
			return err
		}
		session, err := a.session()
		var p plan.Plan
		if err == nil {
			p, err = runbook.Plan(cmd.Context(), session, book, args)
		}
		if err != nil {
			return err
		}
		return a.carryOut(cmd.Context(), session, p, consent)
	}
	return cmd
}
