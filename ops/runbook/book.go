// Package runbook reads runbooks and runs them: sequences of catalogue actions,
// waits, commands and manual instructions, with live checks between them.
package runbook

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const formatVersion = 1

// commandParam is the kind of a parameter that is split into words, where all others stay one argument.
const commandParam command.Kind = "command"

// hostParam is the kind of a parameter that names hosts. With --kube, which knows them, it is never required.
const hostParam command.Kind = "host"

// Every runbook has these, unless it declares its own.
const (
	// kubeSwitch is set for a cluster that is reached through Kubernetes.
	kubeSwitch = "kube"
	// kubectlWords is kubectl, with that cluster's context and namespace.
	kubectlWords = "kubectl"
)

// Book is a runbook without mistakes.
type Book struct {
	// Spec has its name, summary, help and parameters.
	command.Spec
	// Path is the file, and empty for a built-in runbook.
	Path   string
	Source string

	steps []step
}

// kind is what a step does. Each is the key that introduces it in a file.
type kind string

const (
	actionKind kind = "action"
	waitKind   kind = "wait"
	runKind    kind = "run"
	eachKind   kind = "each"
	manualKind kind = "manual"
	checkKind  kind = "check"
	// undoKind rolls an action's own run back; no file holds it.
	undoKind kind = "undo"
)

// step is a step as its file has it, with placeholders.
type step struct {
	// task is what the step does. A loop's Subject is what it repeats over, and its Command lists a host's brokers.
	task
	name, when, unless string

	// undo is nil unless the file says how to undo the step, and empty if that takes nothing.
	undo  []step
	final bool

	// A loop has these.
	in     []string
	beyond string
	steps  []step
}

func paramNames(params []command.Param) []string {
	return slice.Map(params, func(p command.Param) string { return p.Name })
}

// offers reports whether a switch settles an offer, so that leaving it unset differs from turning it off.
func (b *Book) offers(param string) bool {
	offers := func(s step) bool { return s.Offer == param }
	return slices.ContainsFunc(b.steps, func(s step) bool { return offers(s) || slices.ContainsFunc(s.steps, offers) })
}

// Mistake is one thing wrong with a runbook. Line and Column count from 1, and are 0 when not known.
type Mistake struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (m Mistake) String() string {
	place := m.File
	for _, n := range []int{m.Line, m.Column} {
		if n > 0 {
			place += fmt.Sprintf(":%d", n)
		}
	}
	return place + ": " + m.Message
}

// Mistakes is the error for a runbook that cannot be run.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	if len(m) == 1 {
		return m[0].String()
	}
	return fmt.Sprintf("%s (and %d more; `warren runbook check` lists them)", m[0], len(m)-1)
}

func (Mistakes) Is(target error) bool { return target == plan.ErrBadInput }
