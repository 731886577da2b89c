package usercommand

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

var (
	// plain values mean the same to a shell, however often it reads them.
	plain = regexp.MustCompile(`^[\w./][\w.:@/=+,%-]*$`)
	shell = regexp.MustCompile(`^(a|ba|da|k|z)?sh$`)
	// scriptFlag makes a shell take a word for its script.
	scriptFlag = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	// After a joiner or an interpreter, words are known or likely to be read as code.
	joiner      = regexp.MustCompile(`^(.*/)?(eval|su|watch|xargs|parallel|mosh|trap)$`)
	interpreter = regexp.MustCompile(
		`^(-[a-zA-Z]*[ceE]|--(command|eval|execute)(=.*)?|(.*/)?(ssh|(a|ba|da|k|z|c|tc|fi)?sh|[gm]?awk|sed))$`)
	// intricate is shell syntax within which quotes alone do not say how a value is read.
	intricate = regexp.MustCompile("[`#\\\\]|\\$[({'\"[]|<<|\\(\\(|\\[\\[")
	separator = regexp.MustCompile(`[\s;&|()'"]+`)
)

// fill puts values into a command's words so that each stays text within its word. Where a shell will read the
// word, after ssh's destination or as the script of sh -c, the value is quoted for it. Where warren cannot tell
// how a word is read, any value but a plain one blocks p.
func fill(p *plan.Plan, words []string, values map[string]string) []string {
	f := filler{plan: p, values: values}
	remote, script := text.RemoteFrom(words), scriptAt(words)
	// A program such as watch joins the words that follow it, and has a shell read them once more.
	wrapped := slices.ContainsFunc(words[:min(remote, script)], joiner.MatchString)
	filled := make([]string, len(words))
	for i, word := range words {
		switch {
		case script < remote && i > script: // the script's $0, $1 and so on
			f.quoted, f.opaque = false, wrapped || interprets(words[script])
		case script < remote && i == script:
			f.quoted, f.opaque = true, wrapped || intricate.MatchString(word) || interprets(word)
		case i == remote:
			far := strings.Join(words[i:], " ")
			f.quoted, f.opaque = true, wrapped || intricate.MatchString(far) || interprets(far)
		case i < remote: // a shell without -c runs a file, whose arguments are text
			f.opaque = f.opaque || joiner.MatchString(word) ||
				!shell.MatchString(filepath.Base(word)) && interpreter.MatchString(word)
		}
		filled[i] = f.word(word)
	}
	return filled
}

// scriptAt is the index of the script of a local `sh -c`, or len(words).
func scriptAt(words []string) int {
	at := slices.IndexFunc(words, func(word string) bool { return shell.MatchString(filepath.Base(word)) })
	if at >= 0 && at+2 < len(words) && scriptFlag.MatchString(words[at+1]) && !strings.HasPrefix(words[at+2], "-") {
		return at + 2
	}
	return len(words)
}

// interprets reports whether a script has a word after which others may be read as code.
func interprets(script string) bool {
	return slices.ContainsFunc(separator.Split(script, -1), func(word string) bool {
		return joiner.MatchString(word) || interpreter.MatchString(word)
	})
}

type filler struct {
	plan   *plan.Plan
	values map[string]string
	// quoted is true while a shell reads the words, and opaque while warren cannot tell what does.
	quoted, opaque bool
	// within is the quote that is open in the shell's text, or 0.
	within rune
}

func (f *filler) word(template string) string {
	var out strings.Builder
	// No word of a config has a NUL, so every second piece is a placeholder.
	pieces := strings.Split(text.Substitute(template, func(name string) string { return "\x00" + name + "\x00" }), "\x00")
	for i, piece := range pieces {
		if i%2 == 1 {
			out.WriteString(f.value(piece, pieces[i-1]))
			continue
		}
		out.WriteString(piece)
		for _, r := range piece {
			if f.quoted && f.within == 0 && (r == '\'' || r == '"') {
				f.within = r
			} else if r == f.within {
				f.within = 0
			}
		}
	}
	return out.String()
}

// midWord is text after which a value cannot start an option.
var midWord = regexp.MustCompile(`[\w=:/.]$`)

func (f *filler) value(name, before string) string {
	switch value := f.values[name]; {
	case f.plan.Blocked():
	case plain.MatchString(value):
		return value
	case strings.HasPrefix(value, "-") && !midWord.MatchString(before):
		f.plan.Refuse("unsafe-name", "in the command, join it to its flag, as in --name={"+name+"}",
			"%q would be taken for an option", value)
	case f.opaque || strings.ContainsRune(value, 0):
		f.plan.Refuse("unsafe-name", "pass it to a script of yours as an argument",
			"%q could be read as code where the command has {%s}", value, name)
	case !f.quoted:
		return value
	case f.within != 0:
		return string(f.within) + text.Command(value) + string(f.within)
	default:
		return text.Command(value)
	}
	return ""
}
