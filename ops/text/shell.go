package text

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// quoted matches what a shell takes literally.
var quoted = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"`)

// SplitCommand splits a command that no local shell will run, and refuses what only a shell could.
func SplitCommand(line string) ([]string, error) {
	words, err := Words(line)
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words (%w); close its quotes", err)
	}
	// After ssh's destination these reach a shell on the far side, as they were meant to.
	for _, word := range words[:RemoteFrom(words)] {
		if slices.Contains([]string{"|", "||", "&&", "&", ">", ">>", "<", "2>&1"}, word) {
			return nil, fmt.Errorf("no shell runs the command, so %s would be an argument; "+
				"put it in a script, or in sh -c '...'", word)
		}
	}
	if strings.Contains(quoted.ReplaceAllString(strings.TrimSpace(line), ""), "\n") {
		return nil, errors.New("the command has several lines, and no shell runs them; run each by itself, or write a script")
	}
	return words, nil
}

// RemoteFrom is the index of the first word that ssh hands to a shell on the far side, or len(words).
func RemoteFrom(words []string) int {
	const takeValues = "BbcDEeFIiJLlmOoPpQRSWw"
	at := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == "ssh" })
	if at < 0 {
		return len(words)
	}
	for destination, i := false, at+1; i < len(words); i++ {
		switch word := words[i]; {
		case len(word) > 1 && word[0] == '-':
			if strings.IndexAny(word, takeValues) == len(word)-1 {
				i++
			}
		case destination:
			return i
		default:
			destination = true
		}
	}
	return len(words)
}

// placeholder matches {name}, and the two forms that are not one: {{name}} and a shell's ${name}.
var placeholder = regexp.MustCompile(`\{\{[a-z][a-z0-9_-]*\}\}|\$?\{[a-z][a-z0-9_-]*\}`)

// Substitute fills in the placeholders of a template.
func Substitute(template string, value func(name string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		switch inner := match[1 : len(match)-1]; {
		case match[0] == '$':
			return match
		case inner[0] == '{':
			return inner
		default:
			return value(inner)
		}
	})
}

func Placeholders(template string) (names []string) {
	Substitute(template, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// Command joins words so that a POSIX shell reads them back as the same words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.IndexFunc(word, needsQuotes) >= 0 {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// needsQuotes allows a short list, because shellquote.Join leaves a leading # bare.
func needsQuotes(r rune) bool {
	plain := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
	return !plain && !strings.ContainsRune("@%_+=:,./-", r)
}

// Words splits a command as a POSIX shell would, and expands nothing.
func Words(command string) ([]string, error) { return shellquote.Split(command) }
