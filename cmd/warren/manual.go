package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// manualCommand is for packagers.
func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual DIR", Hidden: true, Args: takes(1, 1), Short: "Write the man pages and shell completions into DIR",
		RunE: func(cmd *cobra.Command, args []string) error {
			root, man, completions := cmd.Root(), filepath.Join(args[0], "man"), filepath.Join(args[0], "completions")
			root.DisableAutoGenTag = true
			return errors.Join(
				os.MkdirAll(man, 0o755),
				os.MkdirAll(completions, 0o755),
				doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "warren"}, man),
				root.GenBashCompletionFileV2(filepath.Join(completions, "warren.bash"), true),
				root.GenZshCompletionFile(filepath.Join(completions, "warren.zsh")),
				root.GenFishCompletionFile(filepath.Join(completions, "warren.fish"), true),
			)
		},
	}
}
