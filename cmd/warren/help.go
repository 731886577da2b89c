package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// helpWidth fits the smallest terminal that the console supports.
const helpWidth = 80

// wrapHelp makes the descriptions and flags of all commands fit helpWidth.
func wrapHelp(root *cobra.Command) {
	wrapped := ".FlagUsagesWrapped " + strconv.Itoa(helpWidth) + " "
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", wrapped))
	var wrap func(*cobra.Command)
	wrap = func(cmd *cobra.Command) {
		cmd.Long = reflow(cmd.Long)
		for _, child := range cmd.Commands() {
			wrap(child)
		}
	}
	wrap(root)
}

// reflow fills each paragraph, but for those that have indented lines.
func reflow(prose string) string {
	paragraphs := strings.Split(prose, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, " ") || strings.Contains(paragraph, "\n ") {
			continue
		}
		var lines []string
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) < helpWidth {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}
