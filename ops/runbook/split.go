package runbook

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/text"
)

// quoted matches what a shell takes literally.
var quoted = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"`)

func splitCommand(line string) ([]string, error) {
	words, err := text.Words(line)
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words (%w); close its quotes", err)
	}
	// After ssh's destination these reach a shell on the far side, as they were meant to.
	for _, word := range words[:remoteFrom(words)] {
		if slices.Contains([]string{"|", "||", "&&", "&", ">", ">>", "<", "2>&1"}, word) {
			return nil, fmt.Errorf("no shell runs the command, so %s would be an argument; "+
				"put it in a script, or in sh -c '...'", word)
		}
	}
	if strings.Contains(quoted.ReplaceAllString(strings.TrimSpace(line), ""), "\n") {
		return nil, errors.New("the command has several lines, and no shell runs them; write a step for each, or a script")
	}
	return words, nil
}

// remoteFrom is the index of the first word that ssh hands to a shell on the far side, or len(words).
func remoteFrom(words []string) int {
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
